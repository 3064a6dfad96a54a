"""What tests in every folder share: sample files, outside programs and hand-made spans."""

import json
import os
import shutil
from pathlib import Path

import pytest

from spanscore.trace.dialects import kind_of
from spanscore.trace.records import SpanRecord

ROOT = Path(__file__).parent.parent
RECORDED = ROOT / "tests" / "data" / "recorded"
START_NS = 1_790_000_000 * 10**9


def missing(what):
    """Skip for want of an outside program, but fail in CI, which has to install it."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def program(name):
    return shutil.which(name) or missing(f"{name} on the PATH")


def chromium():
    """Its headless shell is the same engine, and takes less time."""
    return shutil.which("chromium-headless-shell") or program("chromium")


def third_party(relative):
    """A file of someone else's, which is read in place and is no part of this repository."""
    folder = Path(os.environ.get("SPANSCORE_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not (folder / relative).exists():
        pytest.skip(f"needs the third-party sample {relative}: set SPANSCORE_TEST_DATA")
    return folder / relative


def span(number, parent=None, attributes=None, *, trace=1, name=None, start=0, end=None, **fields):
    """A span record with ids made from small numbers, and times in milliseconds."""
    name = name or f"span {number}"
    attributes = attributes or {}
    record = SpanRecord(
        trace_id=f"{trace:032x}",
        span_id=f"{number:016x}",
        parent_span_id=f"{parent:016x}" if parent else None,
        name=name,
        kind=kind_of(name, attributes),
        otel_kind="INTERNAL",
        service="shop",
        start_ns=START_NS + start * 10**6,
        end_ns=START_NS + (start + 10 if end is None else end) * 10**6,
        status="UNSET",
        status_message=None,
        attributes=json.dumps(attributes, ensure_ascii=False, separators=(",", ":")),
        events="[]",
        links="[]",
        resource='{"service.name":"shop"}',
        scope='{"name":"test"}',
    )
    return record._replace(**fields)
