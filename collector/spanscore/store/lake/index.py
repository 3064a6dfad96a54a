"""Finding a trace without reading the whole history, by way of `arrivals`."""

import threading
from collections.abc import Collection
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spanscore.store.lake.files import File
from spanscore.store.lake.log import Version
from spanscore.store.lake.reading import Reader
from spanscore.store.membership import is_among
from spanscore.store.revisions import Revisions, ranges_of


class Index:
    """Merged files of arrivals are in the order of trace ids, so one trace takes a piece of each.

    Many traces would take all of each. For those, it keeps eight bytes of memory a stored trace.
    """

    def __init__(self, reader: Reader) -> None:
        self._reader, self._lock = reader, threading.Lock()
        self._digests = WeakKeyDictionary[File, NDArray[np.int64]]()

    def find(self, version: Version, trace_ids: Collection[str]) -> list[Revisions]:
        files, column = version.files("arrivals"), pc.field("trace_id")
        if len(trace_ids) == 1:
            wanted = column == next(iter(trace_ids))
        else:
            digests, wanted = _digests(trace_ids), column.isin(pa.array(trace_ids, pa.string()))
            files = [file for file in files if is_among(digests, self._digests_of(file)).any()]
        return ranges_of(np.unique(self._reader.numbers(files, "revision", wanted)).tolist())

    def _digests_of(self, file: File) -> NDArray[np.int64]:
        with self._lock:
            if file not in self._digests:
                pieces = self._reader.scan([file], ["trace_id"])
                self._digests[file] = _digests([id_ for p in pieces for id_ in p[0].to_pylist()])
            return self._digests[file]


def _digests(trace_ids: Collection[str]) -> NDArray[np.int64]:
    return np.sort(np.fromiter(map(hash, trace_ids), np.int64))
