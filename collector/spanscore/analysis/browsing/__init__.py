"""Finding stored traces and sessions: by filters, a page at a time."""

from spanscore.analysis.browsing.choices import Choices
from spanscore.analysis.browsing.filters import TraceFilter
from spanscore.analysis.browsing.listing import ListedTrace, described, matching

__all__ = ["Choices", "ListedTrace", "TraceFilter", "described", "matching"]
