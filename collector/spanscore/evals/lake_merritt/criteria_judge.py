"""`llm_judge` with a fixed question about the `otel` ingester's items."""

from dataclasses import replace
from functools import cache

from spanscore.evals.item import Item
from spanscore.evals.judge import Judge
from spanscore.evals.lake_merritt.step_traces import criteria_of
from spanscore.evals.packs.section import Fraction
from spanscore.evals.score import Score
from spanscore.evals.scorer import scorer
from spanscore.evals.template import Template
from spanscore_scorers.judges.criteria import llm_judge
from spanscore_scorers.wording import shortened

_QUESTION = """\
An agent researched a user's goal, drafted criteria for success, and then selected some of them.

The goal, the research and the drafts:
{{ input }}

The selected criteria:
{{ output }}

Judge whether the selection is the best subset of the drafts for this goal. Reply in JSON, with
"reasoning", a "score" from 0 to 1, and "passed" (true or false)."""
_LONG_PROMPT = 3000
_SHORT_SUMMARY = 500


@scorer
async def criteria_selection_judge(
    item: Item, judge: Judge, *, threshold: Fraction = 0.7, debug: bool = False
) -> Score:
    """The reply's own `passed` wins over the threshold. `debug` does nothing."""
    metadata = item.metadata
    if "selected_criteria" not in metadata:
        raise ValueError(
            "the item has no metadata.selected_criteria, which the otel ingester gives"
        )
    goal, summary = metadata.get("user_goal") or item.input, metadata.get("search_summary") or ""
    drafts, selected = (_bullets(metadata.get(f"{k}_criteria")) for k in ("generated", "selected"))
    if len(f"{_QUESTION}{goal}{summary}{drafts}{selected}") > _LONG_PROMPT:
        summary = shortened(str(summary), _SHORT_SUMMARY)
    given = f"Goal: {goal}\n\nResearch: {summary}\n\nDrafts:\n{drafts}"
    shown = Item(id=item.id, input=given, output=selected)
    score = await llm_judge(shown, judge, user_prompt_template=_template(), threshold=threshold)
    passed = (score.details or {}).get("passed")
    return replace(score, passed=passed) if isinstance(passed, bool) else score


def _bullets(criteria: object) -> str:
    return "\n".join(f"- {one}" for one in criteria_of(criteria))


@cache
def _template() -> Template:
    return Template(_QUESTION)
