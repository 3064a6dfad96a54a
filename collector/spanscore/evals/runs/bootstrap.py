"""From bare inputs to a dataset and a pack that can be edited, and a first scored run."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from spanscore.errors import DataError, SpanscoreError, refuse
from spanscore.evals import lake_merritt
from spanscore.evals.datasets import read_items, write_items
from spanscore.evals.generation import NO_ACTOR
from spanscore.evals.item import Item
from spanscore.evals.packs import Pack, parse_pack
from spanscore.evals.packs.yaml_text import as_yaml
from spanscore.evals.run import Run
from spanscore.evals.runs.job import Job
from spanscore.evals.runs.runner import Runner
from spanscore.llm.budget import Caps
from spanscore.store.api import Store

DATASET, PACK = "dataset.csv", "pack.yaml"

CarryOut = Callable[[Runner], Run]

_NOTICE = f"""\
# A draft, written by `spanscore bootstrap`. The expected outputs in {DATASET} are
# model-generated where its column metadata_expected_output_generated_by says so. Review them.
"""
_CRITERIA = [
    "The output agrees with the expected output in substance. Its wording may differ.",
    "The output does all that the input asks.",
]


def bootstrap(
    inputs: Path,
    folder: Path,
    job: Job,
    store: Store,
    *,
    meta_prompting: bool,
    carry_out: CarryOut,
) -> Run:
    """`job` gives the models, the context and the caps, which cover both of its runs."""
    if taken := [name for name in (DATASET, PACK) if (folder / name).exists()]:
        raise SpanscoreError(
            f"{folder / taken[0]} exists already. Name another folder with --into."
        )
    items = list(read_items(inputs, on_problem=refuse))
    scoring = _scoring_pack(inputs.stem, folder, job, meta_prompting)
    if lack := scoring.stages[0].lacks_model:
        raise SpanscoreError(lack)
    if not (scoring.generation and scoring.generation.data_generator_llm.model):
        raise SpanscoreError(NO_ACTOR)
    if lake_merritt.masker():
        raise SpanscoreError(
            "The dataset would be masked. Unset the OPENINFERENCE_HIDE_ variables."
        )

    # The judge's model writes the expected outputs, so that the actor is not graded by its own.
    expecting = _expecting_pack(scoring, job, meta_prompting)
    lacking = [item for item in items if item.expected_output is None]
    first, written = _run(job, expecting, store, lacking, carry_out)
    if lacking and first.totals.passed < len(lacking):
        return first
    by_id = {item.id: item for item in written}
    items = [by_id.get(item.id, item) for item in items]

    spent = first.spending
    left = Caps(job.caps.usd - spent.cost_usd, job.caps.unpriced_calls - spent.unpriced_calls)
    second, answered = _run(replace(job, caps=left), scoring, store, items, carry_out)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / PACK).write_text(_NOTICE + as_yaml(_editable(scoring)), encoding="utf-8")
    except OSError as error:
        raise DataError(f"{folder}: cannot be written: {error.strerror}.") from None
    write_items(folder / DATASET, answered)
    return second


def _scoring_pack(name: str, folder: Path, job: Job, meta_prompting: bool) -> Pack:
    generation = {"mode": "generate_outputs", "use_meta_prompting": meta_prompting}
    stage = {"name": "as-expected", "scorer": "llm_judge", "config": {"criteria": _CRITERIA}}
    pack = {"name": name, "generation": generation, "pipeline": [stage]}
    return parse_pack(as_yaml(pack), folder / PACK, job.overrides)


def _expecting_pack(scoring: Pack, job: Job, meta_prompting: bool) -> Pack:
    generation = {"mode": "generate_expected_outputs", "use_meta_prompting": meta_prompting}
    pack = {**_editable(scoring), "generation": generation}
    writer = pack["judge"]["model"]
    return parse_pack(as_yaml(pack), None, replace(job.overrides, model=writer))


def _editable(scoring: Pack) -> dict[str, Any]:
    """The pack for the dataset as it is left, with its outputs: it generates nothing."""
    judge = scoring.stages[0].judge
    assert judge
    pack = yaml.safe_load(scoring.text)
    return {"name": pack["name"], "judge": {"model": judge.model[0]}, "pipeline": pack["pipeline"]}


def _run(
    job: Job, pack: Pack, store: Store, items: Sequence[Item], carry_out: CarryOut
) -> tuple[Run, list[Item]]:
    with Runner(job, pack, store, on_problem=refuse, objects=items) as runner:
        run = carry_out(runner)
    return run, [scored.item for scored in run.scored]
