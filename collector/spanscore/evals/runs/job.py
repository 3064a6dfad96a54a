"""What a run was asked to do. It is stored with the run, so that the run can be resumed."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from pydantic import TypeAdapter

from spanscore.errors import SpanscoreError
from spanscore.evals.concurrency import CONCURRENCY
from spanscore.evals.ledger import DEFAULT_CAPS
from spanscore.evals.packs import (
    Overrides,
    Pack,
    builtin_packs,
    load_pack,
    scorers_pack,
    typed_pack,
)
from spanscore.evals.packs.schema import MAX_REPEATS
from spanscore.evals.runs.naming import names_a_file, resolve_run
from spanscore.llm.budget import Caps
from spanscore.store.api import Store


@dataclass(frozen=True)
class Job:
    pack: str | None = None  # a path or a built-in's name
    pack_text: str | None = None  # of one that is in no file
    scorers: tuple[str, ...] = ()  # in place of a pack
    data: tuple[Path, ...] = ()  # with none, the stored traces
    where: str | None = None
    since: datetime | None = None
    outputs: tuple[Path, ...] = ()
    overrides: Overrides = Overrides()  # noqa: RUF009 (frozen)
    repeats: int | None = None  # in place of the pack's
    gate: Mapping[str, float] = field(default_factory=dict)  # keys that replace the pack's
    baseline: str | None = None  # a run's id, or a file
    allow_changed_scoring: bool = False
    campaign_id: str | None = None
    caps: Caps = DEFAULT_CAPS
    concurrency: int = CONCURRENCY
    scorer_timeout: float = 0  # for the user's own scorers; with 0 they run in this process
    cluster: str | None = None  # a Dask scheduler's address, which is not stored
    offline: bool = False
    reuse_replies: bool = True
    cache_file: Path | None = None
    exports: tuple[Path, ...] = ()
    from_browser: bool = False  # so a browser may resume it

    def __post_init__(self) -> None:
        if self.repeats is not None and not 1 <= self.repeats <= MAX_REPEATS:
            raise SpanscoreError(f"Repeats are from 1 to {MAX_REPEATS:,}, not {self.repeats}.")

    def load_pack(self) -> Pack:
        overrides = replace(self.overrides, outputs_given=bool(self.outputs))
        if self.pack_text is not None:
            return typed_pack(self.pack_text, overrides)
        if self.pack is not None:
            return load_pack(self.pack, overrides)
        return scorers_pack(self.scorers, overrides)

    def to_json(self) -> str:
        """With whole paths, since a run may be resumed from another folder."""

        def whole(path: Path | None) -> Path | None:
            return path and Path(os.path.abspath(path) if str(path) != "-" else path)  # noqa: PTH100

        overrides = self.overrides
        job = replace(
            self,
            pack=self.pack
            if self.pack in (None, *builtin_packs())
            else str(whole(Path(self.pack or ""))),
            data=tuple(filter(None, map(whole, self.data))),
            outputs=tuple(filter(None, map(whole, self.outputs))),
            exports=tuple(filter(None, map(whole, self.exports))),
            cache_file=whole(self.cache_file),
            cluster=None,
            baseline=str(whole(Path(self.baseline)))
            if self.baseline and names_a_file(self.baseline)
            else self.baseline,
            overrides=replace(
                overrides, references=whole(overrides.references), context=whole(overrides.context)
            ),
        )
        return json.dumps(TypeAdapter(Job).dump_python(job), default=str)


def stored_job(store: Store, name: str) -> tuple[str, Job, str]:
    """The id, job and pack's fingerprint of the run with this name."""
    run_id = resolve_run(store, name)
    query = "SELECT request::TEXT, pack_fingerprint FROM runs WHERE run_id = $id"
    job, fingerprint = store.query(query, {"id": run_id}).to_pylist()[0].values()
    if job is None:
        raise SpanscoreError(f"The run {run_id} had no files to go back to. Start it again.")
    return run_id, TypeAdapter(Job).validate_json(job), fingerprint
