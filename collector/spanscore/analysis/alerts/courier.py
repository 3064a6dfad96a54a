"""Posting alerts to webhooks until they are taken. No address is ever stored or shown."""

import logging
import os
import threading
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import httpx

from spanscore.analysis.alerts import notices
from spanscore.errors import SpanscoreError
from spanscore.evals.packs.alert import Alert
from spanscore.evals.packs.keys import VARIABLE
from spanscore.store.api import Store
from spanscore.store.rows import AlertRow, SavedRow
from spanscore.store.saved import Shelf

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 10
_LONGEST_PAUSE_SECONDS = 300
_GIVE_UP_SECONDS = 3 * 86_400
_STORE_PAUSE_SECONDS = 5

Sender = tuple[str, str]  # the names of a pack and of its rule


@dataclass(frozen=True)
class Letter:
    alert: AlertRow
    written_at: float
    problem: str | None = None


@dataclass
class _Route:
    """One rule's. Each posts in a thread of its own, so that a slow webhook holds up no other."""

    rule: Alert | None = None  # as it was last served
    failures: int = 0
    problem: str | None = None
    due: float = 0.0
    posting: threading.Thread | None = field(default=None, repr=False)


class Courier:
    """A rule's letters go in order, each at least once."""

    def __init__(self, store: Store, address: notices.Address) -> None:
        self._shelf, self._address = Shelf(store, "alert letter", Letter), address
        self._routes: defaultdict[Sender, _Route] = defaultdict(_Route)
        self._woken, self._closed = threading.Event(), False
        self._thread = threading.Thread(target=self._keep_sorting, name="webhooks", daemon=True)
        self._thread.start()

    def follow(self, rules: Mapping[Sender, Alert]) -> None:
        """A rule that is left out keeps its webhook, so that it can tell of its own end."""
        for sender, rule in rules.items():
            if (route := self._routes[sender]).rule != rule:
                route.rule, route.failures, route.problem, route.due = rule, 0, None, 0.0
        self.wake()

    def letters(self, alert: AlertRow) -> list[SavedRow]:
        """To be saved together with the alert, if its rule has a webhook. Then call `wake`."""
        rule = self._routes[alert.pack, alert.name].rule
        key, letter = f"{alert.alert_id} {notices.status(alert)}", Letter(alert, time.time())
        return [self._shelf.row(key, letter)] if rule and rule.webhook else []

    def undelivered(self) -> dict[str, str]:
        """What holds up each alert that waits, by its id. It may wait behind another."""
        problems = (
            (one.alert.alert_id, one.problem or self.problem((one.alert.pack, one.alert.name)))
            for one in self._shelf.all().values()
        )
        return {alert_id: problem for alert_id, problem in problems if problem}

    def problem(self, sender: Sender) -> str | None:
        """Why this rule's alerts do not get through."""
        route = self._routes[sender]
        return _unset_variable(route.rule) or route.problem

    def wake(self) -> None:
        self._woken.set()

    def close(self) -> None:
        """A letter that is still on its way after a second is sent again after a restart."""
        self._closed, deadline = True, time.monotonic() + 1
        self.wake()
        self._thread.join(1)
        for thread in [route.posting for route in list(self._routes.values())]:
            if thread and thread.is_alive():
                thread.join(max(0, deadline - time.monotonic()))

    def _keep_sorting(self) -> None:
        pause: float | None = None
        while True:
            self._woken.wait(pause)
            self._woken.clear()
            if self._closed:
                return
            try:
                pause = self._send_what_is_due()
            except SpanscoreError:  # the store is out of reach, which its other users report
                pause = _STORE_PAUSE_SECONDS

    def _send_what_is_due(self) -> float | None:
        """The seconds until more is."""
        # Noted first, since what is read of a route that is posting may be out of date at once.
        busy = {sender for sender, route in list(self._routes.items()) if route.posting}
        bags: defaultdict[Sender, dict[str, Letter]] = defaultdict(dict)
        for key, letter in sorted(self._shelf.all().items(), key=lambda pair: _place(pair[1])):
            bags[letter.alert.pack, letter.alert.name][key] = letter
        pauses = []
        for sender in bags.keys() - busy:
            route = self._routes[sender]
            if (pause := route.due - time.monotonic()) > 0:
                pauses.append(pause)
            else:
                arguments = route, bags[sender]
                route.posting = threading.Thread(target=self._send, args=arguments, daemon=True)
                route.posting.start()
        return min(pauses, default=None)

    def _send(self, route: _Route, letters: dict[str, Letter]) -> None:
        try:
            for key, letter in letters.items():
                if self._closed or not self._is_done_with(route, key, letter):
                    break
        except SpanscoreError:
            route.due = time.monotonic() + _STORE_PAUSE_SECONDS
        finally:
            route.posting = None
            self.wake()

    def _is_done_with(self, route: _Route, key: str, letter: Letter) -> bool:
        problem, title = self._post(letter.alert, route.rule), notices.title(letter.alert)
        route.problem, route.failures = problem, route.failures + 1 if problem else 0
        if problem and time.time() - letter.written_at < _GIVE_UP_SECONDS:
            route.due = time.monotonic() + min(2 ** (route.failures - 1), _LONGEST_PAUSE_SECONDS)
            if problem != letter.problem:
                self._shelf.put(key, replace(letter, problem=problem))
                log.warning("%s is not delivered yet: %s", title, problem)
            return False
        if problem:
            log.error("%s was never delivered: %s", title, problem)
        self._shelf.delete(key)
        return True

    def _post(self, alert: AlertRow, rule: Alert | None) -> str | None:
        """What went wrong, if anything. An error's own text may hold the address."""
        if not (rule and rule.webhook):
            return "Its rule is not being served, or has no webhook any more."
        if problem := _unset_variable(rule):
            return problem
        url = VARIABLE.sub(lambda found: os.environ[found[1]], rule.webhook).strip()
        body = (notices.slack if rule.format == "slack" else notices.generic)(alert, self._address)
        try:
            with httpx.stream("POST", url, json=body, timeout=_TIMEOUT_SECONDS) as reply:
                status = reply.status_code
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, ValueError):
            return "The webhook is no address like https://HOST/PATH."
        except httpx.HTTPError as error:
            return f"The webhook does not answer ({type(error).__name__})."
        except Exception as error:
            mend = "Check the variables that name a proxy or certificates."
            return f"The webhook cannot be called ({type(error).__name__}). {mend}"
        mend = " Give the address that it redirects to." if 300 <= status < 400 else ""
        return None if 200 <= status < 300 else f"The webhook answers with status {status}.{mend}"


def _place(letter: Letter) -> tuple[float, int, int]:
    return letter.written_at, letter.alert.fired_ns, letter.alert.resolved_ns or 0


def _unset_variable(rule: Alert | None) -> str | None:
    for name in VARIABLE.findall((rule and rule.webhook) or ""):
        if not os.environ.get(name):
            return f"The variable {name} is not set. Set it, and start the server again."
    return None
