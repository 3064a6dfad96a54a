"""The code that a run was made with: the commit, and what is installed."""

import platform
import subprocess
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from spanscore.evals.digests import digest
from spanscore.evals.manifest import Git

_NAMED = ("spanscore", "litellm", "opentelemetry-sdk")


def git_state(folder: Path) -> Git | None:
    """None outside a repository, before its first commit, and where git is not installed."""
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "-uno"]
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, timeout=5, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    lines = done.stdout.decode(errors="replace").splitlines()
    said = dict(line[2:].split(" ", 1) for line in lines if line.startswith("# "))
    commit, branch = said["branch.oid"], said["branch.head"]
    if commit == "(initial)":
        return None
    branch = "" if branch == "(detached)" else branch
    return Git(commit=commit, branch=branch or None, dirty=len(lines) > len(said))


def versions() -> dict[str, str]:
    installed = _installed()
    named = {name: installed[name] for name in _NAMED if name in installed}
    return {"python": platform.python_version(), **named}


def environment() -> dict[str, Any]:
    others = {name: version for name, version in _installed().items() if name not in _NAMED}
    return {**versions(), "system": platform.system(), "other packages": digest(others)}


@cache
def _installed() -> dict[str, str]:
    described = [one.metadata for one in distributions()]
    return {str(one["Name"]).lower(): str(one["Version"]) for one in reversed(described)}
