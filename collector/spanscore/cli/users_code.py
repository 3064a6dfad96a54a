"""Agents and scorers run in this process, and must not spoil a command's results or its end."""

import atexit
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager, redirect_stdout
from functools import partial
from typing import NoReturn

from spanscore.cli.terminal import warn

_GRACE_SECONDS = 2.0


@contextmanager
def contained() -> Iterator[None]:
    """What it prints, or its subprocesses do, goes to standard error. Its `chdir` is undone."""
    with chdir("."), redirect_stdout(sys.stderr), ExitStack() as undo:
        if (stdout := sys.__stdout__) and sys.__stderr__:
            stdout.flush()
            undo.callback(os.close, saved := os.dup(1))
            undo.callback(os.dup2, saved, 1)
            undo.callback(stdout.flush)
            os.dup2(2, 1)
        if threading.current_thread() is threading.main_thread():
            # As Ctrl-C does, so that a job which CI stops leaves no process of a target behind.
            before = signal.signal(signal.SIGTERM, signal.default_int_handler)
            undo.callback(signal.signal, signal.SIGTERM, before)
        undo.callback(setattr, os, "_exit", os._exit)
        os._exit = partial(_cut_short, os._exit, os.getpid())
        yield


def _cut_short(exit_now: Callable[[int], NoReturn], pid: int, status: int) -> NoReturn:
    """The agent's own exit code would be taken for the gate's, and 0 for a pass."""
    if os.getpid() != pid:  # a child that it forked
        exit_now(status)
    try:
        warn(f"The agent or a scorer called os._exit({status}). Run such an agent as a command.")
    finally:
        exit_now(2)


def leave_threads_behind(code: int) -> None:
    """Python waits for threads before it exits, so one that hangs would hold up CI for ever."""
    exiting = threading.Event()
    atexit.register(exiting.set)  # the first handler to run, once the threads have ended

    def watch() -> None:
        if exiting.wait(_GRACE_SECONDS):
            return
        try:
            sys.stdout.flush()
            warn("A thread of the agent or of a scorer is still running. It is not waited for.")
            atexit._run_exitfuncs()  # the agent's own exporters flush in these
        finally:
            os._exit(code)

    threading.Thread(target=watch, name="spanscore-exit", daemon=True).start()
