"""`python -m spanscore` as a real process, forked from one that has done the imports.

They are most of what a short command costs, and the tests run hundreds of commands.
"""

import atexit
import gc
import importlib
import os
import runpy
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from functools import cache
from itertools import pairwise
from multiprocessing import forkserver, util
from multiprocessing.connection import Client, Connection

PRELOADED = (
    "spanscore.cli",
    "spanscore.cli.running",
    "spanscore.cli.summary",
    "spanscore.llm.provider",
    "spanscore.web.server",
    "spanscore_scorers",
    "genai_prices.data",
    "openai.resources",
    "openpyxl",
    "scipy.special",
    "pandas",  # pyarrow imports it if it is installed
)
START_PROCESSES = ("serve", "demo", "run")
_SHARED = "FORKING_PARENT"  # the variable by which xdist's workers find the one parent

_finding = threading.Lock()


class Forked:
    """As much of `subprocess.Popen` as the tests use. Its output is added to these files."""

    def __init__(self, words, stdout, stderr):
        files = [os.devnull, str(stdout), str(stderr)]
        self.returncode, self._words = None, list(map(str, words))
        self.pid = _ask([self._words, os.getcwd(), dict(os.environ), files])  # noqa: PTH109

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()
        self.wait()

    def poll(self):
        if self.returncode is None:
            self.returncode = _ask(self.pid)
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


@cache
def parent():
    """The socket of the process that forks. It is started if need be, and ends with this one."""
    if _SHARED not in os.environ:
        atexit.register(shutil.rmtree, folder := tempfile.mkdtemp())
        with socket.create_server(f"{folder}/socket", family=socket.AF_UNIX) as listener:
            command = [sys.executable, __file__, str(listener.fileno())]
            started = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()])
            os.environ[_SHARED] = listener.getsockname()
        atexit.register(started.communicate)
    return os.environ[_SHARED]


def _ask(request):
    with _finding:
        address = parent()
    with Client(address) as line:
        line.send(request)
        return line.recv()


def _answer_until_forked(listener):
    """A request is a command to start, or the id of one whose exit code is wanted."""
    while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
        with Connection(listener.accept()[0].detach()) as line, suppress(EOFError, ConnectionError):
            if isinstance(request := line.recv(), int):
                ended, status = os.waitpid(request, os.WNOHANG)
                line.send(os.waitstatus_to_exitcode(status) if ended else None)
            elif pid := os.fork():
                line.send(pid)
            else:
                listener.close()
                return request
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
    if words and words[0] in START_PROCESSES:
        _fork_the_forkserver()
    try:
        runpy.run_module("spanscore", run_name="__main__", alter_sys=True)
    except SystemExit as ending:
        if isinstance(ending.code, int):
            _exit_without_tidying(ending.code)
        raise


def _fork_the_forkserver():
    """Now, while there is one thread, so that the command's own processes have the imports too."""
    spawn = util.spawnv_passfds

    def fork(_python, arguments, kept):
        if pid := os.fork():
            return pid
        try:
            util.spawnv_passfds = spawn
            forkserver._forkserver.__init__()  # its lock was held
            for below, above in pairwise([2, *sorted(set(kept) - {0, 1, 2}), 256]):
                os.closerange(below + 1, above)
            exec(arguments[-1], {})
        finally:
            os._exit(0)

    util.spawnv_passfds = fork
    forkserver.ensure_running()
    util.spawnv_passfds = spawn


def _exit_without_tidying(code):
    """As Python exits, but for freeing each module, which takes longer than most commands."""
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


if __name__ == "__main__":
    del sys.path[0]
    for module in PRELOADED:
        with suppress(ModuleNotFoundError):
            importlib.import_module(module)
    gc.freeze()
    _become(*_answer_until_forked(socket.socket(fileno=int(sys.argv[1]))))
