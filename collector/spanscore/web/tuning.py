"""Settings of the whole process that suit a server. Users' code runs in other processes."""

import sys

# DuckDB lets go of the interpreter for each statement, and must then wait this long to get it back
# from a thread that is decoding. At the usual 5 ms, a commit is mostly waiting.
_SWITCH_SECONDS = 0.0005


def tune_for_serving() -> None:
    sys.setswitchinterval(_SWITCH_SECONDS)
