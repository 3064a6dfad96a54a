"""What the benchmarks share: real servers and commands, their memory, and figures by targets."""

import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import psutil

from spanscore.evals.packs import load_pack

COMMAND = [sys.executable, "-m", "spanscore"]
PATIENCE_SECONDS = 600


class Failure(Exception):
    """A measurement could not be taken."""


def family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


class PeakMemory:
    """The peak of a process and all its descendants, by PSS where there is one, in MB."""

    def __init__(self, pid: int, every: float = 0.25) -> None:
        self._process, self._every = psutil.Process(pid), every
        self.megabytes = 0.0
        self.samples: list[float] = []
        threading.Thread(target=self._watch, daemon=True).start()

    def now(self) -> float:
        total = 0
        for process in family(self._process):
            with suppress(psutil.Error):
                memory = process.memory_full_info()
                total += getattr(memory, "pss", memory.rss)
        return total / 1e6

    def take(self) -> float:
        """The peak since it was last taken."""
        peak, self.megabytes = max(self.now(), self.megabytes), 0.0
        return peak

    def _watch(self) -> None:
        with suppress(psutil.Error):
            while True:
                self.samples.append(self.now())
                self.megabytes = max(self.samples[-1], self.megabytes)
                time.sleep(self._every)


@dataclass(frozen=True)
class Server:
    url: str
    process: psutil.Process
    seconds_to_ready: float
    memory: PeakMemory
    client: httpx.Client

    def rows(self, sql: str) -> list[list[Any]]:
        reply = self.client.post(f"{self.url}/api/sql", json={"sql": sql})
        return list(reply.raise_for_status().json()["rows"])

    def value(self, sql: str) -> Any:
        return self.rows(sql)[0][0]


def cpu_seconds(process: psutil.Process) -> float:
    """With all its descendants."""
    total = 0.0
    for one in family(process):
        with suppress(psutil.NoSuchProcess):
            total += sum(one.cpu_times()[:4])
    return total


def kill(process: psutil.Process) -> None:
    """As `kill -9` on a process and all its descendants."""
    with suppress(psutil.NoSuchProcess):
        for one in family(process):
            with suppress(psutil.NoSuchProcess):
                one.kill()


@contextmanager
def serving(db: Path | str, *options: str) -> Iterator[Server]:
    words = ["serve", "--db", str(db), "--port", "0", "--grpc-port", "0", *options]
    client = httpx.Client(timeout=60, trust_env=False)
    started = time.perf_counter()
    with subprocess.Popen([*COMMAND, *words], stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout
            if not (address := re.search(r"http://\S+", child.stdout.readline())):
                raise Failure("spanscore serve did not start")
            client.get(f"{address[0]}/healthz").raise_for_status()
            seconds = time.perf_counter() - started
            process = psutil.Process(child.pid)
            yield Server(address[0], process, seconds, PeakMemory(child.pid), client)
        finally:
            client.close()
            child.terminate()


def wait_until(done: Callable[[], bool], what: str, pause: float = 0.25) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not done():
        if time.monotonic() > deadline:
            raise Failure(f"waited {PATIENCE_SECONDS} s for {what}")
        time.sleep(pause)


def scores_a_trace() -> int:
    return len(load_pack("agent-health").stages)


def wait_until_scored(server: Server, traces: int) -> None:
    """Until the store has the scores of so many traces in all."""
    scores = traces * scores_a_trace()
    wait_until(lambda: server.value("select count(*) from scores") >= scores, "the scores")


class Finished(NamedTuple):
    seconds: float
    peak_megabytes: float
    output: str


def command(*words: object, weigh_every: float = 0.25) -> Finished:
    started = time.perf_counter()
    with subprocess.Popen([*COMMAND, *map(str, words)], stdout=subprocess.PIPE, text=True) as child:
        memory = PeakMemory(child.pid, weigh_every)
        output = child.communicate()[0]
    if child.returncode:
        raise SystemExit(f"spanscore {words[0]} exited with {child.returncode}")
    return Finished(time.perf_counter() - started, memory.megabytes, output)


class Report:
    """Prints each figure as it comes, beside any target."""

    def __init__(self) -> None:
        self.missed = 0

    def heading(self, text: str) -> None:
        print(f"\n{text}", flush=True)

    def figure(
        self,
        name: str,
        value: float,
        unit: str = "",
        *,
        least: float | None = None,
        most: float | None = None,
    ) -> None:
        whole = isinstance(value, int) or abs(value) >= 100
        line = f"  {name:<54}{value:>11,.{0 if whole else 2}f} {unit:<8}"
        if least is not None:
            line += self._verdict(f"at least {least:,g}", value >= least)
        if most is not None:
            line += self._verdict(f"at most {most:,g}", value <= most)
        print(line.rstrip(), flush=True)

    def failure(self, name: str, problem: object) -> None:
        self.missed += 1
        print(f"  {name} FAILED: {problem}", flush=True)

    @property
    def exit_code(self) -> int:
        return int(self.missed > 0)

    def _verdict(self, target: str, met: bool) -> str:
        self.missed += not met
        return f"target: {target:<16}{'met' if met else 'MISSED'}"
