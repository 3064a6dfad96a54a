"""Scoring on a Dask cluster: the same supervised processes, started by its workers.

    command or coordinator      Dask worker      its child process
    remote → connection     →   hosting      →   shipping → partition, or live.worker

Only `connection`, `hosting` and `asking` import Dask.
"""

import re
from typing import TYPE_CHECKING

from spanscore.errors import SpanscoreError, needs_extra

if TYPE_CHECKING:
    from spanscore.evals.cluster.connection import Cluster

_ADDRESS = re.compile(r"(?:(?:tcp|tls)://)?(?:[\w.-]+|\[[\da-f:]+\]):(\d{1,5})/?", re.I | re.ASCII)


def connect(address: str, *, patient: bool) -> "Cluster":
    """It returns at once. A `patient` one waits for as long as the cluster is away."""
    if not ((found := _ADDRESS.fullmatch(address.strip())) and 0 < int(found[1]) < 2**16):
        # It is not repeated, since an address may have a key in it.
        raise SpanscoreError("--cluster takes a Dask scheduler's address, like tcp://HOST:8786.")
    with needs_extra("cluster", "--cluster"):
        from spanscore.evals.cluster.connection import Cluster
    return Cluster(found[0].lower().rstrip("/"), patient=patient)
