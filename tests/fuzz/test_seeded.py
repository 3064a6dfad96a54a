"""The fuzzer's targets, on a few mutations that are the same each time."""

from random import Random

import pytest

from tests.fuzz.mutation import mutated
from tests.fuzz.targets import TARGETS

SLOW = {"store": 8, "xlsx": 15, "yaml": 25}


@pytest.mark.parametrize("name", TARGETS)
def test_only_our_own_errors_come_out(name, tmp_path):
    target, random = TARGETS[name], Random(name)
    samples = target.samples(tmp_path)
    for _ in range(SLOW.get(name, 60)):
        target.run(mutated(random.choice(samples), random), tmp_path)
