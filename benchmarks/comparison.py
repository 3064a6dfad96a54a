"""Comparing two runs of 100,000 items, of which a tenth change in each of three stages.

python benchmarks/comparison.py
"""

import json
import random
import tempfile
from pathlib import Path

from harness import command

ITEMS = 100_000
WORDS = ("alpha", "beta", "gamma")


def write_rows(path: Path, seed: int) -> Path:
    chance = random.Random(seed)
    with path.open("w") as file:
        file.write("id,input,output\n")
        for number in range(ITEMS):
            output = " ".join(word for word in WORDS if chance.random() > 0.05)
            file.write(f"case-{number},Question {number}?,So: {output}\n")
    return path


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        stages = [{"name": word, "scorer": "regex", "config": {"pattern": word}} for word in WORDS]
        pack, db = folder / "pack.yaml", ("--db", folder / "bench.duckdb")
        pack.write_text(json.dumps({"name": "words", "pipeline": stages}))
        for seed in (1, 2):
            command("run", pack, write_rows(folder / f"{seed}.csv", seed), *db)
        for _ in range(3):
            done = command("compare", "latest~1", "latest", "--json", *db)
            found = json.loads(done.output)
            assert found["matched"] == ITEMS
            print(f"{done.seconds:.1f} s, {done.peak_megabytes:.0f} MB: {found['counts']}")


if __name__ == "__main__":
    main()
