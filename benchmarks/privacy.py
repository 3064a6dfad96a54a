"""What privacy rules cost on the standard load, in CPU time, which other work disturbs least.

python benchmarks/privacy.py [SPANS]
"""

import sys
import time
from collections.abc import Callable

import load
from harness import Report

from spanscore.otlp.from_protobuf import decode_protobuf
from spanscore.otlp.signals import TRACES
from spanscore.trace.privacy import NO_RULES, Privacy
from spanscore.trace.records import Batch

KEYS = ("password", "authorization", "api_key")
PATTERNS = (r"sk-\w{16,}", r"[\w.+-]+@[\w-]+\.[\w.]+", r"\b(\d[ -]?){15}\d\b")
RULES = {
    "no rules": NO_RULES,
    "three keys and three patterns": Privacy(KEYS, PATTERNS),
    "the key user.id": Privacy(["user.id"]),
    "the first, and a pattern that is in most texts": Privacy(KEYS, (*PATTERNS, r"\b\w{8}\b")),
    "no content": Privacy(keeps_content=False),
}


def main(count: int) -> None:
    payloads = load.serialise(load.generate_requests(count))
    spans = sum(payload.spans for payload in payloads)

    def microseconds(work: Callable[[], object]) -> float:
        """For a span, in the best of three runs."""
        times = []
        for _ in range(3):
            started = time.process_time()
            work()
            times.append(time.process_time() - started)
        return min(times) / spans * 1e6

    def decoded() -> list[Batch]:
        return [decode_protobuf(TRACES, payload.body).batch for payload in payloads]

    report, batches = Report(), decoded()
    report.figure("decoding, for scale", microseconds(decoded), "µs a span")
    for name, rules in RULES.items():
        cost = microseconds(lambda: list(map(rules.applied_to, batches)))  # noqa: B023
        kept = Batch.joined(map(rules.applied_to, batches)).spans
        changed = len(set(kept) - set(Batch.joined(batches).spans))
        report.figure(name, cost, f"µs a span, {changed / spans:.0%} changed")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
