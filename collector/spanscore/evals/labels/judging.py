"""The scorer behind a pack's `judges`: a model answers all the tasks at once, as a person would."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from spanscore.errors import SpanscoreError
from spanscore.evals.datasets.columns import PARTS, part_named
from spanscore.evals.item import Item, loosely
from spanscore.evals.judge import Judge
from spanscore.evals.labels.answers import majority
from spanscore.evals.packs.schema import Fields
from spanscore.evals.packs.task import Answer, Task
from spanscore.evals.score import Score
from spanscore.evals.scorer import scorer
from spanscore.evals.wording import suggestion
from spanscore.trace.values import text
from spanscore_scorers.judges import replies
from spanscore_scorers.judges.material import MAX_CHARS, Material, without_evidence
from spanscore_scorers.judges.polling import all_or_first_failure
from spanscore_scorers.judges.prompts import WORDING, Question, plain_prompt
from spanscore_scorers.judges.scales import Scale

_PLACEHOLDER = re.compile(r"(?<!\{)\{([^\W\d][\w .-]{0,80})\}")
_NO_VERDICT = "No task has a passing answer, so this only says that the judge answered."


@dataclass(frozen=True)
class _Questionnaire(Question):
    tasks: Sequence[Task] = ()

    @property
    def verdict_fields(self) -> dict[str, tuple[str, dict[str, Any]]]:
        return {task.name: _asked(task) for task in self.tasks}


@scorer(version=WORDING)
async def answer_tasks(
    item: Item,
    judge: Judge,
    *,
    tasks: list[Any],
    fields: dict[str, Any],
    prompt: str | None = None,
    repeats: int = 1,
) -> Score:
    """It passes if every answer that gives a verdict does."""
    asked = _tasks(json.dumps(tasks))
    if prompt and (named := _placeholders(prompt, item, Fields(**fields))):
        settled = without_evidence(item) if "output" in named.values() else None
        material, filled = _filled(prompt, named, item)
    else:
        settled, material = without_evidence(item), Material(item, MAX_CHARS)
        filled = plain_prompt(material, prompt or "Answer the questions about this.")
    if settled is not None:
        return Score.skip(settled.reason or "") if not _has_verdict(asked) else settled
    question = _Questionnaire(material, Scale(), filled, tasks=asked)
    system, schema, read = (
        question.system,
        question.schema,
        partial(_read, asked, material.quotable),
    )
    votes = await all_or_first_failure(
        [
            judge.ask(filled, system=system, schema=schema, read=read, repeat=n)
            for n in range(repeats)
        ]
    )
    return _score(asked, votes, material, judge.model)


@lru_cache(64)
def _tasks(written: str) -> list[Task]:
    return [Task(**task) for task in json.loads(written)]


def _has_verdict(tasks: Sequence[Task]) -> bool:
    return any(task.gives_a_verdict for task in tasks)


def _asked(task: Task) -> tuple[str, dict[str, Any]]:
    """A task's field in the reply: its meaning, and its schema."""
    choices = sorted(task.choices, key=lambda choice: not task.passes(choice))
    listed = ", ".join(json.dumps(choice, ensure_ascii=False) for choice in task.choices)
    schema: dict[str, Any] = {"type": "string", "enum": choices}
    match task.type:
        case "labels":
            wanted = f"a list of all that apply of {listed}"
            schema = {"type": "array", "items": schema}
        case "number":
            wanted, schema = "a number", {"type": "number"}
            if task.scale:
                wanted += " from {:g} to {:g}".format(*task.scale)
                schema |= {"minimum": task.scale[0], "maximum": task.scale[1]}
        case "text":
            wanted, schema = "text", {"type": "string"}
        case _:
            wanted = f"one of {listed}"
    return f"{task.question} Give {wanted}." if task.question else wanted, schema


def _placeholders(prompt: str, item: Item, fields: Fields) -> dict[str, str]:
    """Each name in braces, with the part of the item that it stands for, or "" for a column."""
    mapped = {loosely(name): part for part in PARTS if (name := getattr(fields, part))}

    def part(name: str) -> str:
        if name in item.metadata:
            return ""
        if found := mapped.get(loosely(name)) or part_named(name):
            return found
        if name in ("transcript", "context"):
            return name
        hint = suggestion(name, [*PARTS, "transcript", *item.metadata])
        raise SpanscoreError(f"The prompt has {{{name}}}, and the item has no such column{hint}")

    return {name: part(name) for name in _PLACEHOLDER.findall(prompt)}


def _filled(prompt: str, named: Mapping[str, str], item: Item) -> tuple[Material, str]:
    columns = {f"column{n}": name for n, name in enumerate(named) if not named[name]}
    more = {key: text(item.metadata[name]) or "" for key, name in columns.items()}
    material = Material(item, MAX_CHARS, set(named.values()), more)
    parts = {**named, **{name: key for key, name in columns.items()}}

    def shown(found: re.Match[str]) -> str:
        part = parts[found[1]]
        return item.id if part == "id" else material.fenced(part) if part in material.parts else ""

    return material, _PLACEHOLDER.sub(shown, prompt)


Vote = tuple[dict[str, Answer], replies.Fields]


def _read(tasks: Sequence[Task], judged: str, reply: str) -> Vote:
    by_key = {task.name.lower(): task for task in sorted(tasks, key=lambda t: t.type == "text")}
    _, given = replies.read_reply(reply, list(by_key), lambda k, v: by_key[k].read(v), judged)
    answers = {}
    for task in tasks:
        value = given.get(replies.key_in(given, [task.name]) or "")
        if value not in (None, ""):
            answers[task.name] = task.read(value)
        elif task.required:
            raise ValueError(f"the reply has no {task.name!r}")
    return answers, given


def _score(tasks: Sequence[Task], votes: Sequence[Vote], material: Material, model: str) -> Score:
    answers: dict[str, Answer] = {}
    split = False
    for task in tasks:
        if given := [own[task.name] for own, _ in votes if task.name in own]:
            agreed = majority(task.type, given)
            answers[task.name] = given[0] if agreed is None else agreed
            split |= task.type != "text" and any(one != given[0] for one in given)
    verdicts = {
        task.name: passes
        for task in tasks
        if task.name in answers and (passes := task.passes(answers[task.name])) is not None
    }
    if _has_verdict(tasks) and not verdicts:
        raise SpanscoreError("The judge answered no task that gives a verdict. Make one required.")
    passed = all(verdicts.values())
    _, fields = max(votes, key=lambda vote: sum(vote[0].get(k) == v for k, v in answers.items()))
    remarks = [replies.text_in(fields), "" if verdicts else _NO_VERDICT]
    remarks += ["Its repeats disagree."] * split
    if material.left_out:
        remarks.append(f"It did not see {material.left_out:,} of {material.length:,} characters.")
    labels = (answers[t.name] for t in tasks if t.type == "label" and t.name in answers)
    return Score(
        passed,
        reason=" ".join(filter(None, remarks)) or "The judge gave no reason.",
        label=str(first) if (first := next(labels, None)) else None,
        blame=None if passed else material.blamed(replies.text_in(fields, ["step"])),
        details={"answers": answers, "verdicts": verdicts, "model": model, "low_confidence": split},
    )
