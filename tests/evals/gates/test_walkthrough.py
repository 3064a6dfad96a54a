"""The docs' walkthrough and the sample workflow, as they are written, in a real shell."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from tests.support import ROOT


@pytest.fixture
def shell(tmp_path):
    shutil.copytree(ROOT / "examples" / "gate", tmp_path, dirs_exist_ok=True)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = {"PATH": path, "GITHUB_STEP_SUMMARY": "summary.md", "COLUMNS": "200"}

    def run(line):
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(line, shell=True, cwd=tmp_path, env=variables, **output)

    return run


def test_the_walkthrough_prints_what_the_docs_show(shell):
    blocks = re.findall(r"```console\n(.*?)```", (ROOT / "docs/gates.md").read_text(), re.DOTALL)
    steps = [step.splitlines() for step in re.split(r"^\$ ", "".join(blocks), flags=re.M)[1:]]
    assert len(steps) == 4
    for line, *shown in steps:
        printed = " ".join(shell(line).stdout.split())
        for expected in shown:
            pattern = re.escape(" ".join(expected.split())).replace("…", "[0-9a-f]{16}")
            assert re.search(pattern, printed), printed


def test_the_workflow_passes_until_the_prompt_is_broken(shell, tmp_path):
    steps = yaml.safe_load((tmp_path / "workflow.yml").read_text())["jobs"]["gate"]["steps"]
    [line] = [step["run"] for step in steps if "working-directory" in step]
    assert (done := shell(line)).returncode == 0, done.stdout

    prompt = tmp_path / "prompt.md"
    prompt.write_text(prompt.read_text().replace("call hand_over", "say no"))
    assert shell(line).returncode == 1
    assert "wants-a-person" in (tmp_path / "summary.md").read_text()
    failed = ElementTree.parse(tmp_path / "results/junit.xml").findall(".//testcase[failure]")
    assert "wants-the-manager" in [case.get("name") for case in failed]
