"""Settings of the whole process that suit a server. Users' code runs in other processes."""

import ctypes
import platform
import sys
import warnings

import pyarrow as pa
from pydantic.warnings import UnsupportedFieldAttributeWarning

# DuckDB lets go of the interpreter for each statement, and must then wait this long to get it back
# from a thread that is decoding. At the usual 5 ms, a commit is mostly waiting.
_SWITCH_SECONDS = 0.0001
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # of glibc's mallopt


def tune_for_serving() -> None:
    _keep_memory_together()
    sys.setswitchinterval(_SWITCH_SECONDS)
    # FastAPI hides this one with `catch_warnings`, which another thread's use of it can undo.
    warnings.simplefilter("ignore", UnsupportedFieldAttributeWarning)
    # pyarrow looks for pandas once, and would import it: 50 MB and a second, for nothing.
    sys.meta_path.insert(0, hiding := _HidingPandas())
    pa.array([])
    sys.meta_path.remove(hiding)


def _keep_memory_together() -> None:
    """With a heap for each thread, what one has freed is of no use to the rest, and is kept."""
    pa.set_memory_pool(pa.system_memory_pool())
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 2)
        mallopt(_M_MMAP_THRESHOLD, 4 << 20)
        mallopt(_M_TRIM_THRESHOLD, 32 << 20)


class _HidingPandas:
    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)
