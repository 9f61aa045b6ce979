"""Seeing the protocol: recordings, their explanation, a tap on any host's pipes, and the tour."""

from .recording import Recorder

__all__ = ["Recorder"]
