"""The command line within the test's own process, which is far quicker to start."""

import json
from typing import NamedTuple

from typer.testing import CliRunner

from spanscore.cli import app
from spanscore.errors import SpanscoreError


class Done(NamedTuple):
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


def command(*words, expect=0):
    done = CliRunner().invoke(app, list(map(str, words)))
    code, stderr = done.exit_code, done.stderr
    if isinstance(done.exception, SpanscoreError):
        code, stderr = 2, f"{stderr}{done.exception}"
    elif done.exception and not isinstance(done.exception, SystemExit):
        raise done.exception
    assert code == expect, done.stdout + stderr
    return Done(done.stdout, stderr)
