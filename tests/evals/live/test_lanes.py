import pytest

from spanscore.errors import PackError
from spanscore.evals.live.lanes import live_packs, plan
from spanscore.evals.packs import load_pack
from tests.agents import write_pack


def test_slow_stages_get_lanes_of_their_own_with_what_they_need(tmp_path):
    pack = """
        name: p
        pipeline:
          - {name: gate, scorer: has_answer, on_fail: stop}
          - {name: a, scorer: "checks.py:slow"}
          - {name: b, scorer: "checks.py:slow"}
          - {name: after_b, scorer: no_errors, run_if: b.passed}
          - {name: free, scorer: no_errors}
    """
    lanes = plan([load_pack(write_pack(tmp_path, pack, "def slow(item): return True"))])
    assert [(lane.shares[0].stages, lane.shares[0].runs) for lane in lanes] == [
        (("gate", "free"), {"gate", "free"}),
        (("a",), {"gate", "a"}),
        (("b", "after_b"), {"gate", "b", "after_b"}),
    ]
    assert lanes[0].shares[0].then == tuple(lane.key for lane in lanes[1:])


def test_a_scorer_of_the_users_stays_out_of_the_main_lane_even_if_it_says_it_is_fast(tmp_path):
    pack = """
        name: p
        pipeline:
          - {name: a, scorer: "checks.py:quick"}
          - {name: free, scorer: no_errors}
          - {name: b, scorer: "checks.py:quick"}
    """
    code = "import spanscore\n@spanscore.scorer(fast=True)\ndef quick(item): return True"
    lanes = plan([load_pack(write_pack(tmp_path, pack, code))])
    assert [(lane.shares[0].stages, lane.runs_users_code) for lane in lanes] == [
        (("free",), False),
        (("a", "b"), True),
    ]


def test_two_packs_cannot_share_a_name(tmp_path):
    builtin = load_pack("agent-health")
    assert len(live_packs([builtin, load_pack("agent-health")])) == 1
    own = write_pack(tmp_path, "{name: agent-health, pipeline: [{name: s, scorer: has_answer}]}")
    with pytest.raises(PackError, match="both named 'agent-health'"):
        live_packs([builtin, load_pack(own)])
