"""The standard load, stored and scored by agent-health, beside the bare loop in the same run.

peers.py measures other tools in the same way.
"""

import argparse
import json
import socket
import statistics
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import bare_loop
import load
import psutil
from harness import (
    Failure,
    PeakMemory,
    Report,
    command,
    cpu_seconds,
    scores_a_trace,
    serving,
    wait_until,
)

WARM_UP_SPANS = 100  # so that no clock counts what is loaded at the first request

Load = Sequence[load.Payload]


class Measured(NamedTuple):
    spans: float
    spans_per_second: float
    cpu_microseconds: float  # for each span
    idle_mb: float = 0
    peak_mb: float = 0
    disk_bytes: float = 0  # for each span


class Subject(NamedTuple):
    url: str
    process: psutil.Process
    memory: PeakMemory
    done: Callable[[], float]  # how many spans it has finished with
    headers: Mapping[str, str]


def warm_up_load() -> Load:
    return load.serialise(load.generate_requests(WARM_UP_SPANS, seed=2))


def is_idle(process: psutil.Process) -> bool:
    """Some go on starting helper processes long after they answer."""
    before = cpu_seconds(process)
    time.sleep(2)
    return cpu_seconds(process) - before < 0.2


def timed(subject: Subject, warm_up: Load, payloads: Load) -> Measured:
    def deliver(payloads: Load, total: int) -> None:
        sent = load.send(f"{subject.url}/v1/traces", payloads, headers=subject.headers, timeout=300)
        if sent.spans_acknowledged < sent.spans_offered:
            raise Failure(f"not every request was taken: {sent.statuses}")
        wait_until(lambda: subject.done() >= total, "all to be read back", pause=0.1)

    wait_until(lambda: is_idle(subject.process), "it to finish starting")
    idle, spans = subject.memory.now(), sum(payload.spans for payload in payloads)
    deliver(warm_up, WARM_UP_SPANS)
    started, cpu = time.perf_counter(), cpu_seconds(subject.process)
    deliver(payloads, WARM_UP_SPANS + spans)
    seconds, cpu = time.perf_counter() - started, cpu_seconds(subject.process) - cpu
    return Measured(spans, spans / seconds, cpu / spans * 1e6, idle, subject.memory.take())


def measure_bare_loop(warm_up: Load, payloads: Load) -> Measured:
    bare_loop.spans_per_second(warm_up)
    spans, cpu = sum(payload.spans for payload in payloads), time.process_time()
    rate = bare_loop.spans_per_second(payloads)
    return Measured(spans, rate, (time.process_time() - cpu) / spans * 1e6)


def measure_spanscore(warm_up: Load, payloads: Load, *options: str) -> Measured:
    scores = "count(*) FILTER (pack = 'agent-health')"
    done = f"select {scores} * {load.SPANS_PER_TRACE} // {scores_a_trace()} from scores"
    if "--no-scoring" in options:
        done = "select count(*) from spans"
    with tempfile.TemporaryDirectory() as folder:
        with serving(Path(folder, "s.duckdb"), *options) as server:
            ours = Subject(
                server.url, server.process, server.memory, lambda: server.value(done), {}
            )
            measured = timed(ours, warm_up, payloads)
            spans = server.value("select count(*) from spans")
            errors = server.value("select count(*) from scores where outcome = 'error'")
        if errors or spans != measured.spans + WARM_UP_SPANS:
            raise Failure(f"it has {spans:,} spans, and {errors:,} scores that are errors")
        disk = sum(file.stat().st_size for file in Path(folder).iterdir() if file.is_file())
    return measured._replace(disk_bytes=disk / spans)


def row(name: str, cells: Sequence[object]) -> None:
    print(f"  {name:<24}" + "".join(f"{cell:>13}" for cell in cells), flush=True)


def show_header() -> None:
    row("", ["Spans", "Spans/s", "CPU µs/span", "Idle MB", "Peak MB", "Disk B/span"])


def show(name: str, measured: Measured) -> None:
    row(name, [f"{value:,.0f}" if value else "-" for value in measured])


def judge_memory(measured: Measured, report: Report) -> None:
    report.figure("Memory when idle", measured.idle_mb, "MB", most=250)
    report.figure("Memory at full load", measured.peak_mb, "MB", most=1000)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spans", type=int, nargs="?", default=200_000)
    parser.add_argument(
        "--judge-down", action="store_true", help="add a judge pack whose model never answers"
    )
    asked, report = parser.parse_args(), Report()
    warm_up, payloads = warm_up_load(), load.serialise(load.generate_requests(asked.spans))

    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as mute:
        judged = Path(folder, "judged.yaml")
        judge = {"model": "openai/judge", "api_base": f"http://127.0.0.1:{mute.getsockname()[1]}"}
        judged.write_text(json.dumps({"name": "j", "extends": "task-completion", "judge": judge}))
        packs = ("--pack", "agent-health", "--pack", str(judged)) if asked.judge_down else ()
        show_header()
        show("The bare loop", bare := measure_bare_loop(warm_up, payloads))
        show("spanscore, scored", ours := measure_spanscore(warm_up, payloads, *packs))
        with serving(Path(folder, "empty.duckdb")) as server:
            ready = server.seconds_to_ready

    report.heading("Figures")
    report.figure("Over the bare loop", ours.spans_per_second / bare.spans_per_second)
    report.figure("Until a server is ready", ready, "s")
    report.figure("--help", statistics.median(command("--help").seconds for _ in range(5)), "s")
    if not asked.judge_down:  # a model's client is large, and has no target
        judge_memory(ours, report)
    return report.exit_code


if __name__ == "__main__":
    raise SystemExit(main())
