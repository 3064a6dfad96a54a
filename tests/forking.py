"""`python -m spanscore` as a real process, forked from one that has done the imports.

They are most of what a short command costs, and the tests run hundreds of commands.
"""

import atexit
import gc
import importlib
import json
import os
import runpy
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import cache

PRELOADED = (
    "spanscore.cli",
    "spanscore.cli.running",
    "spanscore.cli.summary",
    "spanscore.web.server",
    "spanscore_scorers",
    "genai_prices",
    "pandas",  # pyarrow imports it if it is installed
)
READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ")

_asking = threading.Lock()


class Forked:
    """As much of `subprocess.Popen` as the tests use. Its output is added to these files."""

    def __init__(self, words, stdout, stderr):
        self._parent = _parent(
            tuple(e for e in os.environ.items() if e[0].startswith(READ_AT_START))
        )
        files = [os.devnull, str(stdout), str(stderr)]
        self.returncode, self._words = None, list(map(str, words))
        self.pid = self._ask([self._words, os.getcwd(), dict(os.environ), files])  # noqa: PTH109

    def poll(self):
        if self.returncode is None:
            self.returncode = self._ask(self.pid)
        return self.returncode

    def wait(self, timeout=120):
        deadline = time.monotonic() + timeout
        while self.poll() is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(self._words, timeout)
            time.sleep(0.01)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def _ask(self, request):
        with _asking:
            print(json.dumps(request), file=self._parent.stdin, flush=True)
            return json.loads(self._parent.stdout.readline())


@cache
def _parent(_settings):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    parent = subprocess.Popen([sys.executable, __file__], **pipes, text=True)
    atexit.register(parent.communicate)
    return parent


def _answer_until_forked():
    """A request is a command to start, or the id of one whose exit code is wanted."""
    for request in map(json.loads, sys.stdin):
        if isinstance(request, int):
            ended, status = os.waitpid(request, os.WNOHANG)
            reply = os.waitstatus_to_exitcode(status) if ended else None
        elif not (reply := os.fork()):
            return request
        print(json.dumps(reply), flush=True)
    os._exit(0)


def _become(words, folder, environment, files):
    for number, file in enumerate(files):
        opened = os.open(file, os.O_RDWR | os.O_CREAT | os.O_APPEND)
        os.dup2(opened, number)
        os.close(opened)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[1:] = words
    sys.path.insert(0, folder)
    runpy.run_module("spanscore", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    del sys.path[0]
    for module in PRELOADED:
        with suppress(ModuleNotFoundError):
            importlib.import_module(module)
    gc.freeze()
    _become(*_answer_until_forked())
