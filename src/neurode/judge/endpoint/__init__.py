"""Chatbots and judges behind an OpenAI-compatible endpoint."""

from neurode.judge.endpoint.chat import Endpoint
from neurode.judge.endpoint.faults import EndpointError
from neurode.judge.endpoint.judge import EndpointJudge

__all__ = ["Endpoint", "EndpointError", "EndpointJudge"]
