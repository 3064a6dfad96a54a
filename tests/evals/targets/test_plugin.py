"""The pytest plug-in, in runs of pytest of its own."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.evals.targets.agents import FUNCTION, WORK, write

TESTS = """
import pytest

@pytest.mark.spanscore("pack.yaml", expected_tools=["look"], expected_output="did look")
def test_passes():
    work("look")

@pytest.mark.spanscore("pack.yaml", expected_tools=["look"], expected_output="did refund")
def test_wrong_tool():
    work("refund")

@pytest.mark.spanscore("agent-health")
def test_no_spans():
    pass

@pytest.mark.spanscore("agent-health")
def test_own_fault():
    assert work("look") == "mine"

@pytest.mark.spanscore("pack.yaml", expected_tools=["look"])
def test_scorer_errs():
    work("look")

@pytest.mark.spanscore("rules.yaml")
def test_nothing_scored():
    work("look")

@pytest.mark.spanscore("pack.yaml", expected_tool=["refund"], expected_output="did look")
def test_misspelt():
    work("look")

@pytest.mark.spanscore("absent.yaml")
def test_no_pack():
    work("look")

@pytest.mark.spanscore(expected_tools=[])
def test_unnamed_pack():
    pass

@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"], ids=[""])
@pytest.mark.spanscore("rules.yaml", expected_tools=["look"])
async def test_async(anyio_backend):
    await asyncio.to_thread(work, "look")

def test_fixture(score_spans):
    for text in ("a", "b c"):
        said = work(text).upper()
        row = {"expected_tools": text.split(), "output": said, "expected_output": said}
        run = score_spans("pack.yaml", **row)
        assert run.scored[0].item.input == text

def test_fixture_fails(score_spans):
    work("refund")
    score_spans("rules.yaml", expected_tools=["look"])

def test_no_provider_is_left_behind():
    assert isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
"""
UNRELATED = """
import sys

ours = [name for name in sys.modules if name.startswith(("spanscore", "opentelemetry"))]

def test_nothing_is_loaded():
    assert sorted(ours) == ["spanscore", "spanscore.pytest_plugin"]
"""


@pytest.fixture(scope="module")
def failures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (tests := folder / "tests").mkdir()
    write(tests, FUNCTION, "raise OSError('It was imported.')")
    (folder / "rules.yaml").write_text("name: rules\npipeline: [{name: t, scorer: trajectory}]")
    (tests / "test_a.py").write_text(UNRELATED)
    (tests / "test_b.py").write_text(WORK + TESTS)
    command = [sys.executable, "-m", "pytest", "--strict-markers", "--junitxml=out.xml"]
    assert subprocess.run(command, cwd=folder, capture_output=True, timeout=120).stderr == b""
    return {
        case.get("name").removesuffix("[]"): "".join(fault.text for fault in case)
        for case in ElementTree.parse(folder / "out.xml").iter("testcase")
    }


def test_each_test_passes_or_fails_with_its_reason(failures):
    told = {
        "test_wrong_tool": "tools failed at the span 'refund' (",
        "test_no_spans": "The test made no spans. Make its spans with",
        "test_own_fault": "AssertionError",
        "test_scorer_errs": "says erred: There is no expected output",
        "test_nothing_scored": "t skipped: There are no expected calls",
        "test_misspelt": "did you mean expected_tools?",
        "test_no_pack": "absent.yaml",
        "test_unnamed_pack": "Name one pack",
        "test_fixture_fails": "At call 1, expected 'look' and got 'refund'.",
    }
    assert {name: text for name, text in failures.items() if text and name not in told} == {}
    assert {name: failures[name] for name in told if told[name] not in failures[name]} == {}
    assert len(failures) == 14
