"""`runs`, `history`, `diagnose` and `dataset` on large stores.

python benchmarks/history.py
"""

import json
import random
import tempfile
from pathlib import Path

from comparison import WORDS, write_rows
from harness import command

from spanscore import Item, evaluate

RUNS, ITEMS_A_RUN, TRACES = 200, 500, 100_000


def write_traces(path: Path) -> Path:
    """An agent's span and a tool's, which fails one time in ten."""
    chance = random.Random(0)

    def span(trace: int, number: int, kind: str, **attributes: str) -> dict[str, object]:
        named = {key.replace("_", "."): value for key, value in attributes.items()}
        named["openinference.span.kind"] = kind
        failed = kind == "TOOL" and chance.random() < 0.1
        return {
            "traceId": f"{trace:032x}",
            "spanId": f"{number:016x}",
            "parentSpanId": f"{1:016x}" if number > 1 else "",
            "name": kind.lower(),
            "startTimeUnixNano": 10**18 + trace * 10**9 + number,
            "endTimeUnixNano": 10**18 + trace * 10**9 + 100 - number,
            "status": {"code": 2, "message": f"no order {trace}"} if failed else {},
            "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in named.items()],
        }

    with path.open("w") as file:
        for trace in range(1, TRACES + 1):
            spans = [
                span(trace, 1, "AGENT", input_value=f"Order {trace}?", output_value="Shipped."),
                span(trace, 2, "TOOL", tool_name=f"tool_{trace % 20}", input_value="{}"),
            ]
            print(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}), file=file)
    return path


def measure(what: str, db: Path, *words: object) -> None:
    done = command(*words, "--db", db)
    print(f"{what}: {words[0]} {done.seconds:.1f} s, {done.peak_megabytes:.0f} MB", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, chance = Path(name), random.Random(0)
        stages = [{"name": word, "scorer": "regex", "config": {"pattern": word}} for word in WORDS]
        pack = folder / "pack.yaml"
        pack.write_text(json.dumps({"name": "words", "pipeline": stages}))

        db = folder / "many.duckdb"
        for _ in range(RUNS):
            outputs = (" ".join(chance.choices(WORDS, k=8)) for _ in range(ITEMS_A_RUN))
            evaluate(pack, [Item(input=f"{n}?", output=o) for n, o in enumerate(outputs)], db=db)
        measure(f"{RUNS} runs", db, "runs", "--limit", RUNS)
        measure(f"{RUNS} runs", db, "history", pack, "--by", "scoring")

        db = folder / "large.duckdb"
        for seed in (1, 2):
            command("run", pack, write_rows(folder / f"{seed}.csv", seed), "--db", db)
        measure("2 large runs", db, "history", pack)
        measure("2 large runs", db, "diagnose", "latest", "latest~1")

        db = folder / "traces.duckdb"
        command("run", "--scorer", "no_errors", write_traces(folder / "traces.jsonl"), "--db", db)
        measure("traces", db, "diagnose", "latest")
        measure("failed traces", db, "dataset", "--failed", "-o", folder / "failed.jsonl")
        measure("good traces", db, "dataset", "--expect", "-o", folder / "good.jsonl")


if __name__ == "__main__":
    main()
