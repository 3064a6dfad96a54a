"""A pack whose target is right on as many rows as its model's name says."""

import json

BOT = """
from pathlib import Path

HERE = Path(__file__).parent

def answer(question, model):
    with (HERE / "calls").open("a") as calls:
        print(model, question, file=calls)
    right, _, fault = model.partition("-")
    if int(question) < int(right):
        return "yes"
    if fault and not (HERE / "mended").exists():
        raise ValueError(fault)
    return "no"
"""


def write_suite(path, rows):
    path.write_text("input,expected_output\n" + "".join(f"{n},yes\n" for n in range(rows)))
    return path


def write_campaign(folder, matrix, rows=4, **keys):
    (folder / "bot.py").write_text(BOT)
    write_suite(folder / "a.csv", rows)
    pack = {
        "name": "p",
        "target": {"function": "bot.py:answer"},
        "pipeline": [{"name": "right", "scorer": "exact_match"}],
        "matrix": {"suite": ["a.csv"], **matrix},
        **keys,
    }
    (folder / "pack.yaml").write_text(json.dumps(pack))
    return folder / "pack.yaml"


def calls(folder):
    """The model of each call since this was last asked."""
    file = folder / "calls"
    lines = file.read_text().splitlines() if file.exists() else []
    file.write_text("")
    return [line.split()[0] for line in lines]


def column(report, key):
    return [cell[key] for cell in report["cells"]]
