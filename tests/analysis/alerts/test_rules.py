"""Rules on a real store, checked when the test says so."""

import json
import time
from contextlib import closing
from dataclasses import replace

import pytest

from spanscore.analysis.alerts.courier import Courier
from spanscore.analysis.alerts.keeper import Keeper
from spanscore.analysis.alerts.monitor import Monitor
from spanscore.analysis.alerts.trial import try_rules
from spanscore.analysis.alerts.watcher import Watcher
from spanscore.errors import PackError, SqlError
from spanscore.evals.item import Item
from spanscore.evals.ledger import DEFAULT_CAPS
from spanscore.evals.live.lanes import live_run_id
from spanscore.evals.live.replay import Replay
from spanscore.evals.packs import Overrides, parse_pack
from spanscore.evals.result import Result
from spanscore.evals.rows import score_rows
from spanscore.store.api import Changes
from spanscore.trace.records import Batch
from tests.agents import agent, trace_id
from tests.analysis.scoring import score_live
from tests.support import START_NS

MINUTE = 60_000
HOOK = "http://127.0.0.1:9/hook"
DRIFT = {"type": "drift", "stage": "ok", "learn": 200}


def pack_with(rule, pattern="good", **keys):
    stage = {"name": "ok", "scorer": "regex", "config": {"pattern": pattern}}
    written = {"name": "p", "pipeline": [stage], "alerts": [{"name": "rule", **rule}], **keys}
    return parse_pack(json.dumps(written), None)


def traces(numbers, bad_every, version="1", service="shop", step=1000, **fields):
    resource = json.dumps({"service.name": service, "service.version": version})
    return [
        agent(
            n,
            "bad" if n % bad_every == 0 else "good",
            start=n * step,
            end=n * step + 9,
            resource=resource,
            service=service,
            **fields,
        )
        for n in numbers
    ]


class Watch:
    """One rule, on a clock that the test moves."""

    def __init__(self, store, courier, monkeypatch):
        self.store, self._keeper, self._ahead = store, Keeper(store, courier), 0
        for name, unit in (("time_ns", 10**9), ("time", 1), ("monotonic", 1)):
            real = getattr(time, name)
            monkeypatch.setattr(
                time, name, lambda real=real, unit=unit: real() + self._ahead * unit
            )

    def start(self, pack):
        self.monitor = Monitor(self._keeper, pack, pack.alerts[0])

    def alerts(self, spans=(), after=61):
        """Each alert's service, and whether it is firing, so many seconds after these came."""
        score_live(self.store, self.monitor.pack, spans)
        self._ahead += after
        self.monitor.check_if_due()
        assert self.monitor.problem is None
        query = "SELECT service, resolved_at IS NULL FROM alerts ORDER BY fired_at"
        return [tuple(row.values()) for row in self.store.query(query).to_pylist()]

    @property
    def counted(self):
        return sum(state["normal"]["count"] for state in self.monitor.memory.groups.values())

    @property
    def last(self):
        return self.store.query("FROM alerts ORDER BY fired_at DESC").to_pylist()[0]


@pytest.fixture
def watch(store, monkeypatch):
    with closing(Courier(store, str)) as courier:
        yield Watch(store, courier, monkeypatch)


def test_drift_fires_once_for_its_service_names_the_version_and_resolves(watch):
    watch.start(pack := pack_with(DRIFT | {"by": "service"}))
    assert watch.alerts(traces(range(1, 401), 20) + traces(range(401, 801), 20, service="b")) == []
    watch.start(pack)  # as after a restart
    assert watch.alerts(traces(range(1001, 1101), 2, "2")) == [("shop", True)]
    message, details = watch.last["message"], json.loads(watch.last["details"])
    assert "apart: version 2 (50.0% fail, against 5.0%)" in message
    assert details["baseline"] == pytest.approx(0.05, abs=0.005)
    assert watch.last["since"].timestamp() == 1_790_000_400  # the failure just before the change
    assert [int(id_, 16) % 2 for id_ in details["examples"]] == [0] * 5
    watch.start(pack)
    assert watch.alerts(traces(range(1101, 1201), 2, "2")) == [("shop", True)]
    assert watch.alerts(traces(range(1201, 1601), 50, "3")) == [("shop", False)]


def test_a_trace_counts_once_and_only_when_it_is_complete(watch):
    watch.start(pack_with(DRIFT))
    for _ in range(3):
        watch.alerts(traces(range(1, 11), 2) + traces(range(11, 16), 2, number=2, parent=1))
    assert watch.counted == 10
    watch.alerts(traces(range(11, 16), 2))
    assert watch.counted == 15


@pytest.mark.parametrize(("per", "counted"), [("session", 4), ("trace", 30)])
def test_a_conversation_counts_once_in_ten_minutes(watch, per, counted):
    watch.start(pack_with(DRIFT | {"per": per}))
    for part in (range(1, 16), range(16, 31)):
        watch.alerts(traces(part, 1, step=MINUTE, more={"session.id": "one"}))
    assert watch.counted == counted


def test_only_a_change_of_its_own_scorer_starts_it_afresh(watch):
    rule = DRIFT | {"baseline": 0.01}
    watch.start(pack_with(rule))
    assert watch.alerts(traces(range(1, 50), 1)) == [(None, True)]
    watch.start(pack_with(rule, version="2"))
    assert watch.alerts() == [(None, True)]
    watch.start(pack_with(rule, "good|fine"))
    assert watch.alerts(traces(range(1, 50), 1)) == [(None, False)]
    assert watch.last["resolution"] == "The rule or its scoring was changed."


def test_an_accepted_rise_is_the_new_normal(watch):
    watch.start(pack_with(DRIFT))
    watch.alerts(traces(range(1, 301), 20) + traces(range(301, 401), 2))
    watch.monitor.accept(watch.last["alert_id"])
    assert watch.alerts(traces(range(401, 901), 2)) == [(None, False)]


def test_a_threshold_needs_enough_traces_and_a_whole_good_window(watch):
    watch.start(pack_with({"type": "threshold", "min_pass_rate": 0.9, "window": "5m"}))
    assert watch.alerts(traces(range(1, 20), 2)) == []
    assert watch.alerts(traces([20], 2)) == [(None, True)]
    assert watch.last["message"] == "Over 5 min, the pass rate of 20 traces is 50.0%, below 90.0%."
    assert watch.alerts(traces(range(21, 400), 1000)) == [(None, True)]
    assert watch.alerts(traces(range(400, 500), 1000), after=250) == [(None, False)]


def test_a_threshold_resolves_when_traffic_stops_and_old_traces_do_not_bring_it_back(watch):
    watch.start(pack := pack_with({"type": "threshold", "min_pass_rate": 0.9, "window": "5m"}))
    assert watch.alerts(traces(range(1, 30), 2)) == [(None, True)]
    watch._ahead += 3600
    watch.start(pack)  # while it was down, it could not tell
    assert watch.alerts(after=200) == [(None, True)]
    assert watch.alerts(traces([30], 1), after=200) == [(None, True)]  # too few to fire, but bad
    assert watch.alerts(after=301) == [(None, False)]
    assert watch.last["resolution"] == "Nothing was measured for 5 min."
    assert watch.alerts(traces(range(1, 30), 2)) == [(None, False)]


def test_a_late_judge_holds_up_no_limit_on_latency_and_hides_no_failure(watch):
    judged = {"name": "judged", "scorer": "llm_judge", "config": {"user_prompt_template": "Good?"}}
    fast = {"name": "ok", "scorer": "regex", "config": {"pattern": "good"}}
    keys = {"pipeline": [fast, judged], "judge": {"model": "mock"}}
    spans = [
        one._replace(end_ns=one.end_ns + n * 10**9) for n, one in enumerate(traces(range(1, 30), 2))
    ]
    pack = pack_with({"type": "threshold", "min_pass_rate": 0.9, "max_p95_seconds": 5}, **keys)
    watch.start(pack)
    score_live(watch.store, replace(pack, stages=pack.stages[:1]), spans)
    assert watch.alerts() == [(None, True)]
    details = json.loads(watch.last["details"])
    assert (list(details["values"]), details["examples"][0]) == (["p95_seconds"], trace_id(29))

    watch.start(pack := pack_with({"type": "threshold", "min_pass_rate": 0.9}, **keys))
    score_live(watch.store, replace(pack, stages=pack.stages[:1]), spans)
    assert watch.alerts(after=1000) == [(None, False)]
    verdict = [Result("judged", None, "passed", 1.0, None, "Fine.", None, None, None)]
    late = [
        score_rows(live_run_id(pack), pack, Item(id=s.trace_id), verdict)[0]._replace(
            trace_id=s.trace_id
        )
        for s in spans
    ]
    watch.store.save(Changes(scores=late))
    assert watch.alerts() == [(None, False), (None, True)]


def test_a_rule_that_was_off_for_a_while_still_knows_what_is_normal(store, watch):
    watch.start(pack := pack_with(DRIFT))
    assert watch.alerts(traces(range(1, 301), 20) + traces(range(301, 401), 2)) == [(None, True)]
    Watcher(store, list, str).close()
    watch.start(pack)
    assert watch.alerts(traces([401], 1000)) == [(None, False)]
    assert watch.alerts(traces(range(402, 500), 2)) == [(None, False), (None, True)]


def test_an_accepted_silence_stays_accepted_and_no_name_is_one_group(watch):
    watch.start(pack_with({"type": "silence", "window": "5m", "by": "service"}))
    nameless = traces([1], 9, service="") + traces([2], 9, service=None)
    assert watch.alerts(nameless, after=400) == [(None, True)]
    watch.monitor.accept(watch.last["alert_id"])
    assert watch.alerts() == [(None, False)]
    assert watch.alerts(traces([3], 9, service=""), after=400) == [(None, False), (None, True)]


@pytest.mark.parametrize("level", ["trace", "session"])
def test_traces_with_odd_times_count_live_and_are_named_in_history(store, watch, level):
    watch.start(pack := pack_with(DRIFT | {"baseline": 0.01}, select={"level": level}))
    ends = [(0, 0), (2**64 - 5, 2**64 - 1), (1_790_000_000, 1_790_000_001), (START_NS, 2**64 - 1)]
    spans = [
        traces([n], 1, more={"session.id": f"s{n}"})[0]._replace(start_ns=start, end_ns=end)
        for n, (start, end) in enumerate(ends * 2, 1)
    ]
    with Replay(store, [pack], DEFAULT_CAPS) as replay:
        replay.take([Batch(spans, [])])
        replay.score()
    assert watch.alerts() == [(None, True)]
    assert watch.last["since"].year > 2000
    [tried] = try_rules(store, pack, (), None, 0)
    assert "Left out for having no time from 2000 to 2100: 6." in tried.notes


def test_silence_is_by_service_and_not_the_servers_own(watch):
    watch.start(pack := pack_with({"type": "silence", "window": "5m", "by": ["service"]}))
    assert watch.alerts(traces([1], 9) + traces([2], 9, service="b"), after=200) == []
    assert watch.alerts(traces([3], 9), after=200) == [("b", True)]
    watch._ahead += 3600
    watch.start(pack)
    assert watch.alerts() == [("b", True)]
    assert watch.alerts(traces([4], 9, service="b")) == [("b", False)]


def test_scoring_that_stalls(watch):
    watch.start(pack_with({"type": "stalled", "window": "2m"}))
    watch.store.ingest(Batch(traces([1], 9) + traces([2], 9, parent=7), []))
    assert watch.alerts() == []
    assert watch.alerts() == [(None, True)]
    assert watch.last["message"] == "Waiting to be scored for over 2 min: 1 trace."
    assert watch.alerts(traces([1], 9)) == [(None, False)]


@pytest.mark.parametrize(
    ("rule", "service"),
    [
        ({"sql": "(SELECT count(*) FROM traces) = 2 -- a pair"}, None),
        ({"sql": "SELECT count(*) AS n FROM traces HAVING n = 2;"}, None),
        ({"sql": "FROM traces SELECT service, count(*) = 2 GROUP BY 1", "by": "service"}, "shop"),
    ],
)
def test_sql_fires_while_it_holds(watch, rule, service):
    watch.start(pack_with({"type": "sql", **rule}))
    found = [watch.alerts(traces([n], 9)) for n in (1, 2, 2, 3)]
    assert found == [[], [(service, True)], [(service, True)], [(service, False)]]


def test_a_rule_that_cannot_be_checked_says_so(watch):
    watch.start(pack_with({"type": "sql", "sql": "SELECT 1 FROM traces WHERE output::INT > 0"}))
    with pytest.raises(SqlError):
        watch.alerts(traces([1], 9))
    assert watch.monitor.problem.startswith("It cannot be checked: Conversion Error")


@pytest.mark.parametrize(
    ("rule", "minutes"),
    [
        (DRIFT, [(305, 470)]),
        ({"type": "threshold", "min_pass_rate": 0.7, "window": "40m"}, [(325, 450)]),
        ({"type": "silence", "window": "1h"}, [(760, 901)]),
        (
            {
                "type": "sql",
                "sql": "FROM traces WHERE version = '2'"
                " AND $now - start_time BETWEEN INTERVAL 0 MINUTE AND INTERVAL 9 MINUTE",
            },
            [(305, 410)],
        ),
    ],
)
def test_rules_are_tried_on_history_and_nothing_is_saved(store, rule, minutes):
    parts = [(range(1, 301), 20), (range(301, 401), 2, "2"), (range(401, 701), 99), ([901], 99)]
    score_live(
        store, pack_with(DRIFT), [one for part in parts for one in traces(*part, step=MINUTE)]
    )
    [tried] = try_rules(store, pack_with(rule), (), None, 0)
    start = 1_790_000_000
    found = [[(ns / 1e9 - start) / 60 for ns in (a.fired_ns, a.resolved_ns)] for a in tried.alerts]
    assert found == [pytest.approx(pair, abs=35) for pair in minutes]
    assert store.query("FROM internal.alerts UNION ALL BY NAME FROM internal.saved").num_rows == 0


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        ({"type": "drift"}, "the type drift needs stage"),
        ({"type": "drift", "stage": "okk"}, "did you mean 'ok'"),
        (DRIFT | {"window": "1h"}, "the type drift takes no window"),
        ({"type": "silence", "window": "soon"}, "'soon' is no duration"),
        ({"type": "sql", "sql": "FROM trace"}, "sql: .*trace"),
        ({"type": "sql", "sql": "SELECT 1", "by": "service"}, "has to give a column"),
        ({"type": "sql", "sql": "1 + 1"}, "true or false"),
        ({"type": "silence", "webhook": "hooks.example/secret"}, "starts with https://"),
        ({"type": "silence", "webhook": ["http://127.0.0.1:9/a"]}, "give one address"),
    ],
)
def test_a_wrong_rule_is_refused_when_the_pack_loads(rule, problem):
    with pytest.raises(PackError, match=problem):
        pack_with(rule)


def test_no_spelling_of_a_webhook_is_stored():
    hooks = [
        HOOK,
        f"{HOOK}/secret",
        f"{HOOK}/secret-too?to=${{ROOM}}",
        r"http:\/\/127.0.0.1:9\/secret",
        "${KEPT}",
    ]
    rules = [f'- {{name: r{n}, type: silence, webhook: "{hook}"}}' for n, hook in enumerate(hooks)]
    lines = [
        "name: p",
        "extends: agent-health",
        "alerts:",
        *rules,
        "# webhook: http://127.0.0.1:8/secret",
    ]
    text = parse_pack("\n".join(lines), None).text
    assert ("secret" in text, "127" in text, "${KEPT}" in text) == (False, False, True)


def test_a_webhook_is_a_secret_and_not_for_the_browser():
    pack = pack_with({"type": "silence", "webhook": "http://127.0.0.1:9/a-secret"})
    assert "secret" not in pack.text + repr(pack.alerts)
    with pytest.raises(PackError, match="cannot send data to an address"):
        parse_pack(pack.source.text, None, Overrides(confined=True))
    with pytest.raises(PackError, match=r"should be a list.* not \{'webhook': \.\.\.\}"):
        pack_with({}, alerts={"webhook": "http://127.0.0.1:9/a-secret"})
