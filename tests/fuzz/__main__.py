"""python -m tests.fuzz TARGET FOLDER [libFuzzer's options]

The folder keeps the corpus, and an input and a traceback for each place that an error escaped.
"""

import sys
import traceback
from pathlib import Path
from random import Random

import atheris

from tests.fuzz.mutation import mutated

# Never left, since the product imports much of itself on first use.
atheris.instrument_imports(include=["spanscore", "spanscore_scorers"]).__enter__()
from tests.fuzz.targets import TARGETS  # noqa: E402

name, folder, *options = sys.argv[1:]
target, folder = TARGETS[name], Path(folder, name)
corpus = folder / "corpus"
corpus.mkdir(parents=True, exist_ok=True)
for number, sample in enumerate(target.samples(folder)):
    (corpus / f"sample-{number}").write_bytes(sample)


def run(data):
    try:
        target.run(data, folder)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        place = [frame for frame in frames if ".venv" not in frame.filename][-1]
        finding = folder / f"finding-{type(error).__name__}-{place.name}-{place.lineno}"
        if not finding.exists():
            finding.write_bytes(data)
            finding.with_suffix(".txt").write_text(traceback.format_exc(), errors="replace")
            print("Found", finding)


def mutate(data, most, seed):
    return mutated(data, Random(seed), lambda part: atheris.Mutate(part, most))[:most]


defaults = ["-max_total_time=60", "-timeout=20", "-max_len=100000", f"-artifact_prefix={folder}/"]
atheris.Setup([name, str(corpus), *defaults, *options], run, custom_mutator=mutate)
atheris.Fuzz()
