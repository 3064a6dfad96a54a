from contextlib import closing

import pytest

from spanscore.store.location import Lake
from spanscore.store.sharing import hold


@pytest.fixture(params=["file", "lake"])
def store(request, db, tmp_path):
    """Each test here that takes it runs on both kinds."""
    with closing(hold(db if request.param == "file" else Lake(str(tmp_path / "lake")))) as opened:
        yield opened
