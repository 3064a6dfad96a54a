"""spanscore beside MLflow, Phoenix, agentevals and the bare loop: one run, on the standard load.

The peers are installed in environments of their own, once, and run with their telemetry off. All
is measured in a network namespace that has only loopback. A clock stops when every span can be read
back or, where spanscore scores, every score. The slower a peer, the shorter its share of the load.
"""

import argparse
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import httpx
import load
import psutil
import rivals
from harness import (
    Failure,
    Report,
)
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from rivals import AGENTEVALS, MLFLOW, PHOENIX, RIVALS, Rival
from standard_load import (
    Load,
    Measured,
    Subject,
    judge_memory,
    measure_bare_loop,
    measure_spanscore,
    show,
    show_header,
    timed,
    warm_up_load,
)

SCORED, UNSCORED, BARE = "spanscore, scored", "spanscore, scoring off", "The bare loop"
ISOLATED = (
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "-",
)


def measure_rival(rival: Rival, environments: Path, warm_up: Load, payloads: Load) -> Measured:
    if rival is AGENTEVALS:
        warm_up, payloads = as_sessions(warm_up), as_sessions(payloads)
    with (
        tempfile.TemporaryDirectory() as folder,
        rivals.running(rival, environments, Path(folder)) as peer,
    ):
        empty = peer.disk_bytes()
        theirs = Subject(peer.url, peer.process, peer.memory, peer.stored, rival.headers)
        measured = timed(theirs, warm_up, payloads)
        return measured._replace(disk_bytes=(peer.disk_bytes() - empty) / peer.stored())


def as_sessions(payloads: Load) -> Load:
    """agentevals would make a session of each trace, and forget all but the last hundred."""
    requests = [ExportTraceServiceRequest.FromString(payload.body) for payload in payloads]
    for group in (request.resource_spans[0] for request in requests):
        name = group.resource.attributes.add(key="agentevals.session_name")
        name.value.string_value = group.scope_spans[0].spans[0].trace_id.hex()
    return load.serialise(requests)


def judge(found: Mapping[str, Measured], report: Report) -> None:
    def ratio(name: str, ours: str, theirs: str, figure: str, **target: float) -> None:
        if ours in found and theirs in found:
            value = getattr(found[ours], figure) / getattr(found[theirs], figure)
            report.figure(name, value, "", **target)

    report.heading("Targets")
    for rival, least in ((MLFLOW, 15), (PHOENIX, 100), (AGENTEVALS, 1)):
        name = f"Stored and scored, over {rival.name}'s storing"
        ratio(name, SCORED, rival.name, "spans_per_second", least=least)
    ratio("Scoring off, over the bare loop", UNSCORED, BARE, "spans_per_second", least=0.8)
    ratio("Disk with scores, over Phoenix's", SCORED, PHOENIX.name, "disk_bytes", most=0.2)
    if SCORED in found:
        judge_memory(found[SCORED], report)


def compare(peers: Sequence[Rival], asked: argparse.Namespace) -> int:
    report, taken = Report(), defaultdict[str, list[Measured]](list)
    warm_up = warm_up_load()
    payloads = load.serialise(load.generate_requests(int(asked.spans * asked.share)))

    def take(name: str, measure: Callable[..., Measured], *given: object) -> None:
        try:
            taken[name].append(measure(*given))
        except (Failure, httpx.HTTPError, sqlite3.Error) as problem:
            report.failure(name, problem)
        else:
            show(name, taken[name][-1])

    show_header()
    for number in range(asked.rounds):  # in turns, since a machine's speed drifts
        take(BARE, measure_bare_loop, warm_up, payloads)
        take(UNSCORED, measure_spanscore, warm_up, payloads, "--no-scoring")
        take(SCORED, measure_spanscore, warm_up, payloads)
        for peer in peers[number :: asked.rounds]:
            requests = max(1, int(peer.spans * asked.share) // load.SPANS_PER_REQUEST)
            take(peer.name, measure_rival, peer, asked.folder, warm_up, payloads[:requests])

    report.heading(", ".join(["Medians", *(f"{peer.name} {peer.version}" for peer in peers)]))
    found = {
        name: Measured(*map(statistics.median, zip(*rounds, strict=True)))
        for name, rounds in taken.items()
        if rounds
    }
    for name, measured in found.items():
        show(name, measured)
    judge(found, report)
    return report.exit_code


def is_isolated() -> bool:
    return all(name == "lo" or not up.isup for name, up in psutil.net_if_stats().items())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    keys, default = [rival.key for rival in RIVALS], Path(__file__).parents[1] / ".peers"
    parser.add_argument("--folder", type=Path, default=default, help="for the peers' environments")
    parser.add_argument("--peers", nargs="*", choices=keys, default=keys, help="only these")
    parser.add_argument("--spans", type=int, default=200_000, help="for spanscore and the loop")
    parser.add_argument("--rounds", type=int, default=3, help="of spanscore and the loop")
    parser.add_argument("--share", type=float, default=1, help="of every load, for a short run")
    parser.add_argument(
        "--no-namespace",
        action="store_true",
        help="where there are none. Phoenix then listens for gRPC on every interface",
    )
    asked = parser.parse_args()
    if asked.rounds < 1 or asked.spans < 1 or not 0 < asked.share <= 1:
        parser.error("--rounds and --spans are at least 1, and --share is over 0 and at most 1")
    asked.folder = asked.folder.resolve()
    peers = [rival for rival in RIVALS if rival.key in asked.peers]
    enters = not (asked.no_namespace or is_isolated())
    if enters and (not shutil.which("unshare") or subprocess.call([*ISOLATED, "true"])):
        parser.error("a network namespace takes Linux, `unshare` and `ip`. See --no-namespace")
    try:
        for peer in peers:
            rivals.install(peer, asked.folder)
    except Failure as problem:
        raise SystemExit(str(problem)) from None
    if enters:
        return subprocess.call([*ISOLATED, sys.executable, *sys.argv])
    return compare(peers, asked)


if __name__ == "__main__":
    raise SystemExit(main())
