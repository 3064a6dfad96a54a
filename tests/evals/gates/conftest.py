import json

import pytest

from tests.agents import write_pack
from tests.command import command

CHECKS = """
    from spanscore import Score

    def as_told(item, *, stage: int):
        tries = item.output.split("/")
        told = tries[item.repeat % len(tries)][stage]
        if told == "e":
            raise ValueError("broken")
        if told.isdigit():
            return Score(True, score=int(told) / 10)
        return Score.skip("no evidence") if told == "s" else told == "p"
"""


class Suite:
    """Items are written `id=pf/pp`: a letter for each stage, and after a slash the next try."""

    def __init__(self, folder):
        self.folder = folder

    def pack(self, stages=1, **keys):
        names = ["first", "second", "third"][:stages]
        pipeline = [
            {"name": name, "scorer": "checks.py:as_told", "config": {"stage": number}}
            for number, name in enumerate(names)
        ]
        write_pack(self.folder, json.dumps({"name": "told", "pipeline": pipeline, **keys}), CHECKS)
        return self

    def run(self, items, *options, expect=0):
        return self.attempt(items, *options, "--json", expect=expect).json

    def attempt(self, items, *options, expect=0):
        if isinstance(items, str):
            words = (word.rpartition("=") for word in items.split())
            items = [
                {"id": id_ or str(n), "output": told} for n, (id_, _, told) in enumerate(words)
            ]
        rows = [{"input": f"question {row.get('id')}", **row} for row in items]
        (self.folder / "data.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return command("run", "pack.yaml", "data.jsonl", *options, expect=expect)


@pytest.fixture
def suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Suite(tmp_path).pack()
