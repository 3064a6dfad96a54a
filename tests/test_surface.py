import re

from tests import surface
from tests.support import ROOT


def test_all_that_was_promised_is_still_there(tmp_path):
    promised, current = surface.promised(), surface.current(tmp_path)
    assert {line.split()[0] for line in promised} >= {"python", "command", "http", "pack", "sql"}
    assert sorted(promised - current) == []


def test_every_public_python_name_is_documented():
    pages = ("python", "plugins", "traces", "commands")
    manual = "".join((ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8") for page in pages)
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`+([^`]+)`+", manual))))
    names = {
        name for line in surface.python() if "(" not in line for name in re.findall(r"\w+", line)
    }
    assert sorted(names - words - {"python"}) == []
