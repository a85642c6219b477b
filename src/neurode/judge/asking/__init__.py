"""Collecting a chatbot's answers to a panel of questions."""

from neurode.judge.asking.run import ask

__all__ = ["ask"]
