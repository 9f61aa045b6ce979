"""Recordings of conversations: the file format, and the tap that records another host's traffic."""

from .format import Recorder

__all__ = ["Recorder"]
