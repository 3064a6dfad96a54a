"""A model's verdict by plain criteria, or by the user's own prompt."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from spanscore import Item, Judge, Score, Template, scorer
from spanscore_scorers.judges.consensus import Aggregate, Limits, Repeats, Share, Trim, Voting
from spanscore_scorers.judges.material import MAX_CHARS, MaxChars, texts_in, without_evidence
from spanscore_scorers.judges.polling import conclude, poll
from spanscore_scorers.judges.prompts import WORDING, check_variables, judge_question, shown_by
from spanscore_scorers.judges.scales import Bounds, Labels, Scale, Text, plain
from spanscore_scorers.wording import quoted

Prompt = Annotated[Template, AfterValidator(check_variables)]


def _check(config: Mapping[str, Any]) -> None:
    if not config["labels"]:
        if config["passing"]:
            raise ValueError("passing needs labels to choose from")
        return
    labels = [plain(label) for label in config["labels"]]
    passing = {plain(label): label for label in config["passing"]}
    if len(set(labels)) < len(labels):
        raise ValueError("two labels differ only in case or punctuation")
    if not passing and "pass" not in labels:
        raise ValueError("say in passing which of the labels pass")
    if unknown := [passing[label] for label in passing if label not in labels]:
        raise ValueError(f"passing has {quoted(*unknown)}, which is not among the labels")
    if config["scale"] or config["aggregate"] not in (None, "majority"):
        raise ValueError("labels are not numbers: they have no scale, and go by majority")


@scorer(check=_check, version=WORDING)
async def llm_judge(
    item: Item,
    judge: Judge,
    *,
    criteria: tuple[Text, ...] = (),
    user_prompt_template: Prompt | None = None,
    system_prompt: Prompt | None = None,
    threshold: Share = 0.7,
    scale: Bounds | None = None,
    field: Text | None = None,
    labels: Annotated[tuple[Text, ...], Field(min_length=2)] | None = None,
    passing: tuple[Text, ...] = (),
    max_chars: MaxChars = MAX_CHARS,
    repeats: Repeats = 1,
    aggregate: Aggregate | None = None,
    trim: Trim = 0.1,
    max_disagreement: Limits | None = None,
) -> Score:
    """A model judges the item by the criteria, else by the item's own, or by your template.

    With none of these it compares the output with the expected one, or else judges whether it is
    correct and helpful. On a trace or a session it reads every step, and names the one at fault.
    """
    shows = shown_by(user_prompt_template)
    needs_input = shows is None or bool(shows & {"input", "transcript"})
    if (settled := without_evidence(item, needs_input=needs_input)) is not None:
        return settled
    if labels:
        form: Labels | Scale = Labels(labels, passing or ("pass",), field)
        voting = Voting(1, "majority", limits=max_disagreement)
    else:
        form = Scale(scale or (0, 1), field)
        voting = Voting(threshold, aggregate or "mean", trim, max_disagreement)
    wanted = criteria or texts_in(item, "criteria")
    question = judge_question(item, form, wanted, user_prompt_template, system_prompt, max_chars)
    score, _ = conclude(question, await poll(judge, question, repeats), voting)
    return score
