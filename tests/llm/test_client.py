import asyncio
import subprocess
import sys
import threading
import time
from contextlib import closing
from dataclasses import replace

import pytest

from spanscore.llm.budget import estimate
from spanscore.llm.calls import Capped, Model, ModelError
from spanscore.llm.client import Client
from tests.llm.support import PURPOSE, Ledger, ask, numbered, request
from tests.model_server import Reply, completion
from tests.support import ROOT


def test_a_call_is_recorded_with_its_cost(serve):
    server, model = serve(completion("Hello", tokens=(1000, 100)))
    ledger, asked = Ledger(), request(model, temperature=0)
    [reply] = ask(asked, ledger=ledger)
    assert reply[:6] == ("Hello", "gpt-4o-mini", "stop", 1000, 100, pytest.approx(0.00021))
    [call] = ledger.calls
    assert call.cost_usd == pytest.approx(1000 * 0.15e-6 + 100 * 0.6e-6)
    assert (call.purpose, call.key, call.endpoint) == (PURPOSE, asked.key, server.url)
    assert (call.messages, call.settings) == (asked.messages, {"temperature": 0})
    assert (call.reply[:5], call.error, call.cached) == (reply[:5], None, False)


def test_a_reply_without_counts_still_costs(serve):
    _, model = serve(completion("Hello") | {"usage": None})
    [reply] = ask(request(model), ledger=(ledger := Ledger()))
    assert reply.input_tokens is None
    assert ledger.budget.spent_usd > 0


@pytest.mark.parametrize("at_once", [False, True])
def test_the_same_request_is_paid_for_once_but_a_repeat_is_its_own(serve, at_once):
    server, model = serve()
    ledger = Ledger()
    ask(*[request(model)] * 5, request(model, repeat=1), ledger=ledger, at_once=at_once)
    assert len(server.requests) == 2
    assert [call.cost_usd for call in ledger.calls if call.cached] == [0] * 4


def test_only_offline_takes_a_reply_from_another_address(serve):
    (_, first), (server, second) = serve(completion("First")), serve(completion("Second"))
    ask(request(first), ledger=(ledger := Ledger()))
    hit, miss = ask(request(second), request(second, "New"), ledger=ledger, offline=True)
    assert hit.text == "First"
    assert type(miss) is ModelError
    assert "offline" in str(miss)
    assert not server.requests
    assert ask(request(second), ledger=ledger)[0].text == "Second"


def test_mock_cached_and_offline_calls_never_import_litellm():
    script = """
import sys
from spanscore.llm.budget import estimate
from spanscore.llm.calls import Model, Reply
from spanscore.llm.client import Client
from tests.llm.support import Ledger, ask, request

real, ledger = Model("openai/gpt-4o-mini", "http://127.0.0.1:1/v1"), Ledger()
ledger.lookup = lambda key, endpoint: Reply("Stored")
Client(ledger).prepare([Model("mock")])
Client(ledger, offline=True).prepare([real])
mock, cached = ask(request(Model("mock")), request(real), ledger=ledger)
assert (mock.model, cached.text) == ("mock", "Stored")
assert "offline" in str(ask(request(real), offline=True)[0])
assert estimate(request(real)).at_most_usd
assert "litellm" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True, timeout=60)


def test_concurrency_is_reached_and_never_passed(serve):
    three, inside, counts = threading.Barrier(3, timeout=20), [], []

    def script(_):
        inside.append(1)
        three.wait()
        time.sleep(0.02)
        counts.append(len(inside))
        inside.pop()
        return completion("Hello")

    _, model = serve(script)
    ask(*numbered(model, 12), at_once=True, concurrency=3)
    assert max(counts) == 3


def test_a_rate_limit_spaces_calls_and_holds_up_no_other_model(serve):
    (_, slow), (_, fast) = serve(requests_per_minute=60), serve(name="other")
    ledger = Ledger()
    ask(*numbered(slow, 2), *numbered(fast, 2), ledger=ledger, at_once=True, concurrency=1)
    starts = [call.started_ns for call in ledger.calls if call.model == slow.name]
    assert starts[1] - starts[0] > 0.8e9
    assert max(call.started_ns for call in ledger.calls) == starts[1]


def test_a_cap_is_used_up_and_never_passed(serve):
    server, model = serve(completion("Hello", tokens=(10, 50)))
    requests = numbered(model, 10, max_tokens=100)
    at_most = estimate(requests[0]).at_most_usd
    outcomes = ask(*requests, ledger=(ledger := Ledger(usd=3 * at_most)), at_once=True)
    assert 2 * at_most < ledger.budget.spent_usd <= 3 * at_most
    assert sum(isinstance(each, Capped) for each in outcomes) == 10 - len(server.requests)


def test_calls_with_no_price_are_counted(serve):
    server, model = serve(name="my-model")
    outcomes = ask(*numbered(model, 5), ledger=Ledger(unpriced_calls=2), at_once=True)
    assert len(server.requests) == 2
    assert sum(isinstance(each, Capped) for each in outcomes) == 3


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.005)


def test_cancelling_releases_what_was_reserved_or_was_about_to_be(serve):
    server, model = serve(Reply(completion("Late"), delay=60))
    requests = numbered(model, 4)
    ledger = Ledger(usd=2.5 * estimate(requests[0]).at_most_usd)

    async def cancel(client):
        tasks = [asyncio.create_task(client.ask(each, PURPOSE)) for each in requests]
        await until(lambda: len(server.requests) == 2 and len(ledger.asked_for) == 4)
        assert client.busy
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        assert all(task.cancelled() for task in tasks)
        assert (ledger.reservations, client.busy) == ([], False)

    with closing(Client(ledger)) as client:
        asyncio.run(cancel(client))
    assert sorted(call.cost_usd > 0 for call in ledger.calls) == [False, False, True, True]


def test_a_shared_call_outlives_the_one_who_began_it(serve):
    answer = threading.Event()
    server, model = serve(lambda _: answer.wait(60) and completion("Hello"))

    async def cancel_the_first(client):
        first, second = (asyncio.create_task(client.ask(request(model), PURPOSE)) for _ in "12")
        await until(lambda: server.requests)
        first.cancel()
        await asyncio.wait([first])
        answer.set()
        await client.ask(request(replace(model, name="mock")), PURPOSE)
        return await second

    with closing(Client(Ledger())) as client:
        assert asyncio.run(cancel_the_first(client)).text == "Hello"
    assert len(server.requests) == 1


def test_mock_calls_are_recorded_and_pass_any_cap():
    ask(request(Model("mock")), ledger=(ledger := Ledger(0, 0)))
    assert [(call.model, call.cost_usd, call.error) for call in ledger.calls] == [("mock", 0, None)]
