import pytest

import tests.command


@pytest.fixture
def command(db):
    """On the test's own store."""
    return lambda *words, **options: tests.command.command(*words, "--db", db, **options)
