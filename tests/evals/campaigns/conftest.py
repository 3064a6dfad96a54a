import json
import sys
from typing import NamedTuple

import pytest

from spanscore import cli
from spanscore.errors import SpanscoreError


class Ended(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def command(db, capsys, monkeypatch):
    """Runs a command in this process, and checks its exit code."""

    def run(*words, expect=0):
        monkeypatch.setattr(sys, "stdin", None)
        try:
            cli.app([*map(str, words), "--db", str(db)])
        except SystemExit as ending:
            code, said = ending.code, ""
        except SpanscoreError as error:
            code, said = 2, str(error)
        out, err = capsys.readouterr()
        assert code == expect, out + err + said
        return Ended(code, out, err + said)

    return run
