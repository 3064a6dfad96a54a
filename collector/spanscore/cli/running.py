"""Carrying a job out in a terminal: the estimate, the question before a costly run, progress."""

from typing import TYPE_CHECKING

from spanscore.cli.terminal import ask_first, counted, dollars, harmless, progress, warn

if TYPE_CHECKING:
    from spanscore.evals.run import Run
    from spanscore.evals.runs.estimate import Estimate
    from spanscore.evals.runs.runner import Runner

ASK_ABOVE_USD = 1.0


def carry_out(runner: "Runner", *, agreed: bool, keep: bool = False) -> "Run":
    resume = f"spanscore run --resume {runner.run_id}" if runner.resumable else "start it again"
    if runner.data.pack.calls_models and not runner.job.offline:
        estimate = runner.estimate
        if estimate.calls or estimate.cached_calls:
            warn(f"Run {runner.run_id}: {in_words(estimate)}")
        if estimate.likely_usd > ASK_ABOVE_USD and not agreed:
            ask_about_cost(estimate)
    try:
        with progress("Scoring", runner.data.size) as advance:
            run = runner.run(advance, keep=keep)
    except KeyboardInterrupt:
        if runner.data.pack.calls_models:
            warn(f"Stopped. To go on, with the stored replies from the cache: {resume}")
        raise
    if run.spending.calls and run.totals.errors:
        run.warnings.append(f"To try the calls that failed again: {resume}")
    return run


def in_words(estimate: "Estimate") -> str:
    cached = f", and {estimate.cached_calls:,} from the cache" if estimate.cached_calls else ""
    calls = f"about {counted(estimate.calls, 'model call')}" if estimate.calls else "no model call"
    said = f"{calls}{cached}."
    if estimate.at_most_usd:
        likely, most = dollars(estimate.likely_usd), dollars(estimate.at_most_usd)
        said += f" At list prices that is about {likely}, or {most} if every reply is long."
    if estimate.unpriced_calls:
        said += f" No price is known for {counted(estimate.unpriced_calls, 'call')}."
    if estimate.target_calls:
        calls = counted(estimate.target_calls, "call")
        said += f" The cost of {calls} to the target is not known beforehand."
    return said


def print_dry_run(estimate: "Estimate") -> None:
    if estimate.first:
        purpose, request = estimate.first
        print(
            harmless(
                f"The first prompt: {purpose.stage}, on {purpose.item_id}, to {request.model.name}"
            )
        )
        for message in request.messages:
            print(harmless(f"\n[{message['role']}]\n{message['content']}"))
        print()
    print(f"Estimate for {counted(estimate.items, 'item')}: {in_words(estimate)}")


def dry_run_as_dict(estimate: "Estimate") -> dict[str, object]:
    figures = {k: v for k, v in vars(estimate).items() if isinstance(v, int | float)}
    return {**figures, "first_prompt": estimate.first and estimate.first[1].messages}


def ask_about_cost(estimate: "Estimate") -> None:
    cost = f"This run is likely to cost about {dollars(estimate.likely_usd)}."
    ask_first(cost, "add --yes or set --max-cost", "No model was called.")
