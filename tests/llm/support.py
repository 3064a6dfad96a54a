"""A ledger in memory, and short ways to ask."""

import asyncio
from contextlib import closing

from spanscore.llm.budget import Budget, Caps
from spanscore.llm.calls import Purpose, Request
from spanscore.llm.client import Client
from spanscore.trace.privacy import NO_RULES
from tests.model_server import Reply

PURPOSE = Purpose("run", "stage", "item")


class Ledger:
    def __init__(self, usd=10, unpriced_calls=1000):
        caps = Caps(usd, unpriced_calls)
        self.budget = Budget(caps, name="This run's cap", mend="Raise --max-cost.")
        self.calls = []
        self.asked_for = []
        self.reservations = []

    def privacy(self):
        return NO_RULES

    def lookup(self, key, endpoint):
        found = (c for c in self.calls if c.key == key and endpoint in (None, c.endpoint))
        return next((call.reply for call in found if call.reply and not call.cached), None)

    def reserve(self, at_most_usd):
        self.asked_for.append(at_most_usd)
        self.budget.reserve(at_most_usd)
        self.reservations.append(at_most_usd)

    def settle(self, at_most_usd, call):
        self.calls.append(call)
        self.reservations.remove(at_most_usd)
        self.budget.settle(at_most_usd, call.cost_usd)

    def note(self, call):
        self.calls.append(call)


def request(model, text="Hi", **settings):
    return Request(model, [{"role": "user", "content": text}], **settings)


def numbered(model, count, **settings):
    return [request(model, f"Question {number}", **settings) for number in range(count)]


def refusal(status, message, headers=None, **fields):
    return Reply({"error": {"message": message, **fields}}, status, headers or {})


def ask(*requests, ledger=None, at_once=False, **options):
    """The reply or the error for each request, from one client."""

    async def all_of(client):
        turns = [requests] if at_once else [[each] for each in requests]
        outcomes = []
        for turn in turns:
            asking = (client.ask(each, PURPOSE) for each in turn)
            outcomes += await asyncio.gather(*asking, return_exceptions=True)
        return outcomes

    with closing(Client(ledger or Ledger(), **options)) as client:
        return asyncio.run(all_of(client))
