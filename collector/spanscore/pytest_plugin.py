"""Scoring the spans that a test makes. Every run of pytest loads this, so it imports little."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Mapping
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from spanscore.evals.run import Run
    from spanscore.evals.targets.in_test import Recording
    from spanscore.trace.trace import Trace

_RECORDING: pytest.StashKey[Recording] = pytest.StashKey()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "spanscore(pack, **row): score the spans that the test makes with this pack"
    )


@pytest.fixture
def score_spans(request: pytest.FixtureRequest) -> Callable[..., Run]:
    """Score the spans that the test has made, since it began or last called this, with a pack."""

    def score(pack: str | os.PathLike[str], /, **row: Any) -> Run:
        if not (recording := request.node.stash.get(_RECORDING, None)):
            pytest.fail("score_spans works only in the test itself, and not in a fixture.")
        return _passing(request.node, recording.latest(), pack, row)

    return score


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, Any]:
    marks = list(item.iter_markers("spanscore"))
    if not marks and "score_spans" not in getattr(item, "fixturenames", ()):
        return (yield)
    if any(len(mark.args) != 1 for mark in marks):
        pytest.fail('Name one pack, as in @pytest.mark.spanscore("pack.yaml").', pytrace=False)
    from spanscore.evals.targets.in_test import Recording

    item.stash[_RECORDING] = recording = Recording()
    try:
        with recording.running():
            result = yield
            trace = recording.whole()
    finally:
        del item.stash[_RECORDING]
    for mark in marks:
        _passing(item, trace, mark.args[0], mark.kwargs)
    return result


def _passing(
    test: pytest.Item, trace: Trace | None, pack: str | os.PathLike[str], row: Mapping[str, Any]
) -> Run:
    from spanscore.errors import SpanscoreError
    from spanscore.evals.targets.in_test import passing_run

    paths = (folder / pack for folder in (test.path.parent, test.config.rootpath))
    try:
        return passing_run(next((p for p in paths if p.is_file()), pack), trace, test.name, row)
    except SpanscoreError as error:
        reason = str(error)
    pytest.fail(reason, pytrace=False)
