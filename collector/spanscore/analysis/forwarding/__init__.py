"""Passing spans and scores on to other OTLP backends, by following the store."""

from spanscore.analysis.forwarding.destinations import Forwarding
from spanscore.analysis.forwarding.forwarder import Forwarder

__all__ = ["Forwarder", "Forwarding"]
