"""Settings of the whole process that suit a server. Users' code runs in other processes."""

import sys

import pyarrow as pa

# DuckDB lets go of the interpreter for each statement, and must then wait this long to get it back
# from a thread that is decoding. At the usual 5 ms, a commit is mostly waiting.
_SWITCH_SECONDS = 0.0005


def tune_for_serving() -> None:
    sys.setswitchinterval(_SWITCH_SECONDS)
    _keep_pandas_out()


def _keep_pandas_out() -> None:
    """pyarrow looks for it once, and would import it: 50 MB and a second, for nothing."""
    if "pandas" not in sys.modules:
        sys.modules["pandas"] = None  # type: ignore[assignment]
        pa.array([])
        del sys.modules["pandas"]
