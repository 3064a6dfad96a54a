"""From a pack's text to stages that can run, or to all that is wrong with it."""

import hashlib
import json
import re
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from spanscore.errors import DataError, PackError, SqlError
from spanscore.evals.config_types import loading
from spanscore.evals.digests import by_content
from spanscore.evals.item_sql import Sql
from spanscore.evals.packs import matrix, models
from spanscore.evals.packs.alerts import check_alerts
from spanscore.evals.packs.confinement import confine, confine_models, refuse_sql
from spanscore.evals.packs.document import Document, Place
from spanscore.evals.packs.finding import builtin_packs, read_pack
from spanscore.evals.packs.gate import check_gate
from spanscore.evals.packs.inheritance import inherit
from spanscore.evals.packs.judges import add_judges
from spanscore.evals.packs.keys import keys_in, without_keys
from spanscore.evals.packs.pack import Configured, Pack, Stage
from spanscore.evals.packs.run_if import Condition, compile_condition
from spanscore.evals.packs.schema import Generation, PackSpec, ReferencesSpec, StageSpec
from spanscore.evals.packs.source import NO_OVERRIDES, Files, Overrides, PackSource, Surroundings
from spanscore.evals.packs.target import Targeting
from spanscore.evals.packs.tasks import all_tasks, check_tasks
from spanscore.evals.packs.validation import validate
from spanscore.evals.references import References, read_references
from spanscore.evals.scorer import Scorer
from spanscore.evals.wording import describe
from spanscore.llm.environment import load_env

MAX_STAGES = 500
MAX_ANCESTORS = 8

_TRACE_FILE_KEYS = {"resourceSpans", "resourceLogs", "resource_spans", "batches"}
_SHOWS_SCORES = re.compile(r"\{[{%][^{}]*\bscores\b")


def parse_pack(
    text: str, path: Path | None, overrides: Overrides = NO_OVERRIDES, files: Files | None = None
) -> Pack:
    """Compile a pack, whose files are looked for beside `path`. Raises PackError."""
    source = PackSource(text, path and path.absolute(), overrides, files or Files())
    return _Compiler(source, str(path or "<pack>")).compile()


class _Compiler:
    """Each check reads the document itself, so that one problem never hides another."""

    def __init__(self, source: PackSource, name: str, descendants: int = 0) -> None:
        self.source, self.descendants = source, descendants
        self.document = Document(source.text, name)
        self.data = self.document.data
        if not isinstance(self.data, dict):
            raise PackError(f"{name}:1: a pack is a YAML mapping with a name and a pipeline")
        if self.data.keys() & _TRACE_FILE_KEYS:
            raise PackError(f"{name}:1: this is a trace file; name a pack first, then the data")
        self.lenient = "schema_version" in self.data
        folders = [source.path.parent] if source.path else []
        self.around = Surroundings(source.files, folders, source.overrides.without_sql)
        self.matrix: dict[str, tuple[str, ...]] = {}
        self.targeting = Targeting(self.document, self.around, source.overrides)
        self.order: list[int] | None = None
        self.configured: dict[Place, Configured] = {}
        self.conditions: dict[str, Condition] = {}
        self.places: dict[str, Place] = {}
        self.scorer_names: dict[str, str] = {}

    def compile(self) -> Pack:
        from spanscore.evals import lake_merritt  # which builds on this package

        if self.source.overrides.confined:
            confine(self.document)
        keys = keys_in(self.data)
        if self.lenient:
            load_env()
        self._override_fields()
        lake_merritt.translate(self.document)
        self._extend()
        add_judges(self.document, self.around, self.order)
        if self.source.overrides.confined:
            confine_models(self.document)
        variant = self.source.overrides.variant
        self.matrix = matrix.apply(self.document, variant, self.around, self.order)
        with loading(self.around):
            spec = validate(PackSpec, self.document, (), self.data, lenient=self.lenient)
            if not self.source.overrides.without_sql:
                self._check_where(self.data.get("select"))
            elif spec:
                refuse_sql(self.document, spec)
            self._read_pipeline(self.data.get("pipeline"))
            self._read_plugin("ingester", self.data.get("ingestion"), ("ingestion",), "type")
            for position, written in enumerate(_list(self.data.get("aggregators"))):
                self._read_plugin("aggregator", written, ("aggregators", position), "name")
        references = self._references(spec.references, spec.select.level) if spec else None
        if spec and spec.ingestion.type and spec.fields.model_fields_set:
            self.document.problem(
                ("ingestion",), "an ingester maps its own fields; drop one of the two"
            )
        if self.source.overrides.without_sql:
            self.document.finish()  # since checking SQL means running it
        if spec:
            check_gate(self.document, spec)
            check_tasks(self.document, spec)
            check_alerts(self.document, spec, confined=self.source.overrides.confined)
            self.targeting.read(spec, keys + keys_in(self.data))
        notes = self.document.finish()
        assert spec is not None
        return self._pack(spec, references, keys, notes)

    def _pack(
        self, spec: PackSpec, references: References | None, keys: list[str], notes: list[str]
    ) -> Pack:
        stages: list[Stage] = []
        for position in self.order or range(len(spec.pipeline)):
            stages.append(self._stage(spec, position, stages))
        generation = self._generation(spec)
        specs = [*(stage.judge for stage in stages), generation and generation.data_generator_llm]
        chosen = [(one.model, one.embedding_model) for one in specs if one]
        parts = [self.data, self.order, self.source.files.digests, chosen]
        keys = keys + keys_in(self.data)  # with those that it inherits
        content = without_keys(json.dumps(parts, sort_keys=True, default=str), keys)
        return Pack(
            name=spec.name,
            version=spec.version,
            description=spec.description,
            source=self.source,
            text=without_keys(self.source.text, keys),
            fingerprint=hashlib.sha256(content.encode()).hexdigest(),
            select=spec.select,
            fields=spec.fields,
            references=references,
            ingester=self.configured.get(("ingestion",)),
            output_key=tuple(spec.ingestion.key),
            generation=generation,
            target=self.targeting.code,
            prompts=self.targeting.prompts,
            registry=self.targeting.registry,
            stages=tuple(stages),
            tasks=all_tasks(spec),
            alerts=tuple(spec.alerts),
            aggregators=tuple(
                self.configured["aggregators", n] for n in range(len(spec.aggregators))
            ),
            gate=spec.gate,
            repeats=spec.repeats,
            matrix=self.matrix,
            reporting=spec.reporting,
            warnings=notes,
        )

    def _stage(self, pack: PackSpec, position: int, earlier: list[Stage]) -> Stage:
        spec: StageSpec = pack.pipeline[position]
        scorer, arguments = self.configured["pipeline", position]
        condition = self.conditions.get(spec.name)
        reads_scores = bool(_SHOWS_SCORES.search(str(spec.config)))
        needs = frozenset(stage.name for stage in earlier if stage.stops or reads_scores)
        handed_model = any(kind is not Sql for kind in scorer.handed_in.values())
        overrides = self.source.overrides
        written = spec.model_dump(exclude={"name", "judge"}, exclude_defaults=True)
        written |= {"version": scorer.version} if scorer.version else {}
        return Stage(
            name=spec.name,
            scorer=scorer,
            arguments=arguments,
            judge=models.judge_of(pack.judge, spec.judge, overrides) if handed_model else None,
            run_if=condition,
            stops=spec.on_fail == "stop",
            span_kind=spec.span_kind,
            sample=spec.sample,
            optional=spec.optional,
            reads_scores=reads_scores,
            needs=needs | condition.stages if condition else needs,
            definition=by_content(written, self.around.contents),
        )

    def _generation(self, spec: PackSpec) -> Generation | None:
        if self.targeting.code:
            if self.source.overrides.context:
                raise PackError("--context is for a model that writes. Set target.prompt instead.")
            return None
        written = self.targeting.generation or spec.generation
        generation = models.generation_of(written, self.source.overrides)
        if file := self.source.overrides.context:
            if not generation:
                raise PackError("--context is for a model that writes. Add --model MODEL.")
            context = self.source.files.load(file, partial(Path.read_text, encoding="utf-8-sig"))
            generation = generation.model_copy(update={"context": context})
        if generation and self.lenient and not spec.target:
            generation = generation.model_copy(update={"require_expected_output": True})
        return generation

    def _override_fields(self) -> None:
        """A name that is no part of an item is one for its metadata."""
        for name, column in self.source.overrides.fields:
            from spanscore.evals.datasets.columns import part_named

            self.data["fields"] = fields = _mapping(self.data.get("fields"))
            if part := part_named(name):
                fields[part] = column
            else:
                fields["metadata"] = _mapping(fields.get("metadata")) | {name: column}

    def _extend(self) -> None:
        if not (name := _text(self.data, "extends")):
            return
        try:
            if self.descendants >= MAX_ANCESTORS:
                raise PackError(
                    f"packs extend each other in a circle, or over {MAX_ANCESTORS} deep"
                )
            path = None if name in builtin_packs() else self.around.locate(name, builtin_packs())
            text = self.source.files.load(path, read_pack) if path else read_pack(name)
            overrides = replace(self.source.overrides, variant=())
            source = self.source._replace(text=text, path=path, overrides=overrides)
            parent = _Compiler(source, name, self.descendants + 1)
            parent.compile()
        except PackError as error:
            for problem in str(error).splitlines():
                self.document.problem(("extends",), problem)
            self.document.finish()
        self.around.folders += parent.around.folders
        stages = parent.data["pipeline"]
        in_order = [stages[position] for position in parent.order or range(len(stages))]
        self.order = inherit(self.document, in_order, parent.data)

    def _check_where(self, select: object) -> None:
        if not isinstance(select, dict) or not (where := _text(select, "where")):
            return
        from spanscore.evals.trace_sql import check_condition  # DuckDB is large

        try:
            check_condition(where, _text(select, "level"))
        except SqlError as error:
            self.document.problem(("select", "where"), f"where: {' '.join(str(error).split())}")

    def _references(self, spec: ReferencesSpec | None, level: str) -> References | None:
        if given := self.source.overrides.references:
            spec = spec or ReferencesSpec(file=str(given))
            return self.source.files.load(given, partial(read_references, spec=spec, level=level))
        if spec is None:
            return None
        try:
            file = self.around.locate(spec.file)
            return self.source.files.load(file, partial(read_references, spec=spec, level=level))
        except (DataError, PackError) as error:
            for problem in str(error).splitlines():
                self.document.problem(("references", "file"), problem)
            return None

    def _read_pipeline(self, pipeline: object) -> None:
        if pipeline == []:
            self.document.problem(("pipeline",), "the pipeline is empty; add a stage")
        stages = _list(pipeline)
        if len(stages) > MAX_STAGES:
            self.document.problem(("pipeline",), f"more than {MAX_STAGES} stages; split the pack")
        for position in (self.order or range(len(stages)))[:MAX_STAGES]:
            if isinstance(stages[position], dict):
                self._read_stage(stages[position], ("pipeline", position))

    def _read_stage(self, written: dict[str, Any], at: Place) -> None:
        name = _text(written, "name")
        if name and self.places.setdefault(name, at) != at:
            first = self.document.line(self.places[name])
            self.document.problem((*at, "name"), f"the stage on line {first} is also {name!r}")
        if run_if := _text(written, "run_if"):
            try:
                self.conditions[name] = compile_condition(run_if, self.scorer_names)
            except PackError as error:
                for message in str(error).splitlines():
                    self.document.problem((*at, "run_if"), f"run_if: {message}")
        self.scorer_names[name] = _text(written, "scorer").rpartition(":")[2]
        self._read_plugin("scorer", written, at, "scorer")

    def _read_plugin(self, kind: str, written: object, at: Place, key: str) -> None:
        if not isinstance(written, dict) or not (reference := _text(written, key)):
            return
        try:
            plugin = self.around.find(reference, kind)
        except PackError as error:
            self.document.problem((*at, key), str(error))
            return
        config = {} if written.get("config") is None else written["config"]
        if isinstance(config, dict):
            self.configured[at] = Configured(
                plugin, self._configure(plugin, config, (*at, "config"))
            )

    def _configure(self, plugin: Scorer, config: dict[str, Any], at: Place) -> dict[str, Any]:
        try:
            with warnings.catch_warnings(record=True) as doubts:
                warnings.simplefilter("always", UserWarning)
                model = plugin.config_model
                valid = validate(model, self.document, at, config, lenient=self.lenient)
                arguments = {} if valid is None else plugin.arguments(valid)
            for doubt in doubts:
                self.document.warn(at, f"{plugin.name}: {doubt.message}")
            return arguments
        except ValueError as refusal:
            self.document.problem(at, f"{plugin.name}: {refusal}")
        except (Exception, SystemExit) as error:  # from its signature or its validators
            self.document.problem(at, f"{plugin.name} cannot be configured: {describe(error)}")
        return {}


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _text(mapping: dict[str, Any], key: str) -> str:
    value = mapping.get(key)
    return value.strip() if isinstance(value, str) else ""
