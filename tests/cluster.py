"""A real Dask scheduler and workers, as processes on loopback.

Each is told its host, since Dask would otherwise probe a public address to find its own.
"""

import os
import socket
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from tests.server import eventually

ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

# Dask's watch on itself would take a few percent of a core for each process.
UNWATCHED = {
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "500ms",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "5s",
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


class Cluster:
    """`with Cluster(workers=2) as cluster: ...`. A worker has one thread, and this environment."""

    def __init__(self, workers=2, *, port=None):
        self.port = port or free_port()
        self.address = f"tcp://127.0.0.1:{self.port}"
        self.workers, self._started, self._seen = [], [], Counter()
        self._folder = TemporaryDirectory(ignore_cleanup_errors=True)
        self._log = Path(self._folder.name, "log")
        try:
            self.start_scheduler()
            self.add_workers(workers)
        except BaseException:
            self.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()

    @property
    def output(self):
        return self._log.read_text()

    def start_scheduler(self):
        """Again at the same address, once `scheduler` has been killed. Its workers end with it."""
        self.scheduler = self._start("scheduler", "--port", self.port)
        self._wait_for("Scheduler at:", 1)

    def add_workers(self, count=1, *, nanny=False, env=None):
        """With no nanny, one that is killed stays dead."""
        options = ["--nthreads", 1, "--memory-limit", 0, "--local-directory", self._folder.name]
        options.append("--nanny" if nanny else "--no-nanny")
        added = [self._start("worker", self.address, *options, env=env) for _ in range(count)]
        self.workers += added
        self._wait_for("Registered to:", count)
        return added

    def close(self):
        for process in reversed(self._started):
            with suppress(psutil.Error):
                family = (
                    psutil.Process(process.pid).children(True) if process.poll() is None else []
                )
                process.kill()
                for member in family:
                    with suppress(psutil.Error):
                        member.kill()
            process.wait()
        self._folder.cleanup()

    def _start(self, *words, env=None):
        command = [sys.executable, "-m", "dask", *map(str, words), *ON_LOOPBACK]
        with self._log.open("a") as log:
            process = subprocess.Popen(
                command,
                stdout=log,
                stderr=log,
                cwd=self._folder.name,
                env={**UNWATCHED, **(env or os.environ)},
            )
        self._started.append(process)
        return process

    def _wait_for(self, line, more):
        self._seen[line] += more
        try:
            eventually(lambda: self.output.count(line) >= self._seen[line], True)
        except AssertionError:
            raise AssertionError(self.output) from None
