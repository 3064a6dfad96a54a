"""Settings of the whole process that suit a server. Users' code runs in other processes."""

import sys
import warnings

import pyarrow as pa
from pydantic.warnings import UnsupportedFieldAttributeWarning

# DuckDB lets go of the interpreter for each statement, and must then wait this long to get it back
# from a thread that is decoding. At the usual 5 ms, a commit is mostly waiting.
_SWITCH_SECONDS = 0.0001


def tune_for_serving() -> None:
    sys.setswitchinterval(_SWITCH_SECONDS)
    # FastAPI hides this one with `catch_warnings`, which another thread's use of it can undo.
    warnings.simplefilter("ignore", UnsupportedFieldAttributeWarning)
    # pyarrow looks for pandas once, and would import it: 50 MB and a second, for nothing.
    sys.meta_path.insert(0, hiding := _HidingPandas())
    pa.array([])
    sys.meta_path.remove(hiding)


class _HidingPandas:
    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)
