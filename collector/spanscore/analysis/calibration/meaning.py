"""The semantic similarity of free-text answers, by an embedding model."""

from contextlib import closing

from spanscore.analysis.calibration.ratings import Ratings
from spanscore.analysis.caps import MAX_COST_USD
from spanscore.errors import SpanscoreError
from spanscore.evals.concurrency import CONCURRENCY, Waiter
from spanscore.evals.judge import Embedder
from spanscore.evals.ledger import DEFAULT_CAPS, StoreLedger
from spanscore.evals.packs.schema import ModelSpec
from spanscore.evals.runs.naming import new_run_id
from spanscore.llm.budget import Budget
from spanscore.llm.calls import Purpose
from spanscore.llm.client import Client
from spanscore.llm.environment import load_env
from spanscore.stats.alt_test import Similarity
from spanscore.store.api import Store


def texts_to_embed(ratings: Ratings) -> list[str]:
    if ratings.type != "text":
        return []
    labelled = ratings.by_item()
    theirs = (text for given in labelled.values() for text in given.values())
    judges = (
        j.answers[item] for j in ratings.judges.values() for item in labelled if item in j.answers
    )
    return list(dict.fromkeys([*theirs, *judges]))


def similarity_by(
    model: str,
    texts: list[str],
    store: Store | None,
    run_id: str = "",
    *,
    max_cost: float = MAX_COST_USD,
    cached_only: bool = False,
) -> Similarity:
    """The cosine of any two of the texts. Raises SpanscoreError."""
    import numpy as np  # slow to load, and most calibrations do without

    load_env()
    cap = Budget(DEFAULT_CAPS._replace(usd=max_cost), name="The cap", mend="Raise --max-cost.")
    # Under an id of their own, so that the calls count in no run's cost.
    purpose = Purpose(f"calibrate-{new_run_id()}", "similarity", run_id)
    with (
        closing(StoreLedger(store, lambda: cap)) as ledger,
        closing(Client(ledger, offline=cached_only)) as client,
    ):
        embedder, waiter = Embedder(client.ask, ModelSpec(embedding_model=model), purpose), Waiter()
        found = waiter.map(lambda text: waiter.wait(embedder.embed(text)), texts, CONCURRENCY)
    if len(set(map(len, found))) > 1 or not all(map(any, found)):
        raise SpanscoreError(f"{model} gave embeddings that are empty or cannot be compared.")
    units = {text: np.divide(v, np.linalg.norm(v)) for text, v in zip(texts, found, strict=True)}
    return lambda one, other: float(units[one] @ units[other])
