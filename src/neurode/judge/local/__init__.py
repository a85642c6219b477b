"""A judge that needs no URL and no key: a small language model on this computer's processor."""

from neurode.judge.local.judge import DEFAULT_MODEL, LocalJudge

__all__ = ["DEFAULT_MODEL", "LocalJudge"]
