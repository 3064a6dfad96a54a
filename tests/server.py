"""The real command and a real server, as subprocesses."""

import json
import re
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from prometheus_client.parser import text_string_to_metric_families

from spanscore.otlp.send import send
from spanscore.trace.records import Batch
from tests.forking import Forked

COMMAND = [sys.executable, "-m", "spanscore"]


def spanscore(*words, expect=0, **options):
    """Run a command to its end, check its exit code, and check that it showed no traceback."""
    if options:
        command = [*COMMAND, *map(str, words)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    else:
        done = _run_forked(words)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == expect, done.stdout + done.stderr
    return done


def _run_forked(words):
    with TemporaryDirectory() as folder:
        stdout, stderr = Path(folder, "stdout"), Path(folder, "stderr")
        with Forked(words, stdout, stderr) as process:
            code = process.wait()
        return subprocess.CompletedProcess(words, code, stdout.read_text(), stderr.read_text())


def sql(db, query):
    return json.loads(spanscore("sql", query, "--format", "json", "--db", db).stdout)


def eventually(read, expected, seconds=60):
    """Wait until `read()` gives `expected`. A costly one is asked less often."""
    deadline = (asked := time.monotonic()) + seconds
    while (found := read()) != expected and (now := time.monotonic()) < deadline:
        time.sleep(min(0.02 + 4 * (now - asked), 0.25))
        asked = time.monotonic()
    assert found == expected


def figures(server):
    """Its /metrics by name, and then by the labels' values, in the order of the labels' names."""
    found = {}
    for family in text_string_to_metric_families(server.http.get("/metrics").text):
        for name, labels, value, *_ in family.samples:
            found.setdefault(name, {})[tuple(labels[key] for key in sorted(labels))] = value
    return found


class Server:
    """`spanscore serve` on free ports. `with Server(db, "--pack", pack) as server: ...`"""

    def __init__(self, db, *options, command="serve", forked=True):
        self.db = db
        self._log = db.with_name(f"{db.name}.log")
        defaults = ["--grpc-port", "0", "--settle", "0.1s"] if command == "serve" else []
        words = [command, "--db", db, "--port", "0", *defaults, *options]
        self._log.write_text("")
        if forked:
            self.process = Forked(words, self._log, self._log)
        else:
            with self._log.open("a") as log:
                self.process = subprocess.Popen([*COMMAND, *words], stdout=log, stderr=log)
        try:
            eventually(lambda: "Ctrl-C" in self.output or self.process.poll() is not None, True)
            assert self.process.poll() is None, self.output
        except BaseException:
            self.kill()
            raise
        self.url = re.search(r"ready at (\S+)", self.output)[1]
        grpc = re.search(r"gRPC goes to http://(\S+)\.", self.output)
        self.grpc = grpc and grpc[1]
        self.http = httpx.Client(base_url=self.url, verify=False, trust_env=False, timeout=60)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stop()
        self.http.close()

    @property
    def output(self):
        return self._log.read_text()

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(60)
        finally:
            self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def send(self, spans=(), logs=()):
        """Export records over OTLP/HTTP, and wait for the acknowledgement."""
        return sum(send([Batch(list(spans), list(logs))], self.url))

    def rows(self, query):
        reply = self.http.post("/api/sql", json={"sql": query})
        assert reply.status_code == 200, reply.text
        return reply.json()["rows"]

    def wait_for(self, query, rows):
        eventually(lambda: self.rows(query), rows)

    def wait_until_scored(self):
        eventually(lambda: "spanscore_backlog_traces 0.0" in self.http.get("/metrics").text, True)
