from spanscore import Item, Trace
from spanscore.evals.digests import digest
from spanscore.trace.records import Batch
from spanscore_scorers.judges.prompts import WORDING
from tests.agents import whole


def test_the_judges_version_changes_with_their_wording(bench):
    """If this fails, set WORDING to the new digest. Users' baselines then have to be saved anew."""
    traced = Item.of(Trace(Batch(whole())))
    compared = Item(input="Two and two?", output="4", expected_output="Four.")
    asked = []
    for item, scorer, config in [
        (traced, "llm_judge", {}),
        (compared, "llm_judge", {}),
        (compared, "llm_judge", {"criteria": ["Short.", "True."], "labels": ["pass", "fail"]}),
        (compared, "rubric", {"criteria": [{"id": "clear", "description": "Plain words."}]}),
        (traced, "grounded", {}),
    ]:
        bench.replies("unusable").score(item, scorer, **config)
        asked.append([bench.requests[0]["messages"], bench.schema])
    assert digest(asked) == WORDING
