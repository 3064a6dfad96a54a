"""Posting alerts to webhooks until they are taken. No address is ever stored or shown."""

import logging
import os
import threading
import time
from dataclasses import dataclass, replace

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


@dataclass(frozen=True)
class Letter:
    alert: AlertRow
    written_at: float
    tries: int = 0
    problem: str | None = None


class Courier:
    """A rule's letters go in order, each at least once."""

    def __init__(self, store: Store, address: notices.Address) -> None:
        self._shelf, self._address = Shelf(store, "alert letter", Letter), address
        self.rules: dict[tuple[str, str], Alert] = {}  # by pack and name, also once they are gone
        self._due: dict[tuple[str, str], float] = {}
        self._woken, self._closed = threading.Event(), False
        self._thread = threading.Thread(target=self._keep_posting, name="webhooks", daemon=True)
        self._thread.start()

    def letter(self, alert: AlertRow) -> SavedRow:
        """To be saved together with the alert. Call `wake` afterwards."""
        key = f"{alert.alert_id} {'resolved' if alert.resolved_ns else 'firing'}"
        return self._shelf.row(key, Letter(alert, time.time()))

    def waiting(self) -> list[Letter]:
        return list(self._shelf.all().values())

    def wake(self) -> None:
        self._woken.set()

    def close(self) -> None:
        self._closed = True
        self.wake()
        self._thread.join(1)  # a letter that is on its way is sent again after a restart

    def _keep_posting(self) -> None:
        pause: float | None = None
        while True:
            self._woken.wait(pause)
            self._woken.clear()
            if self._closed:
                return
            try:
                pause = 0.5 if self._post_what_is_due() else None
            except SpanscoreError:  # the store is out of reach, which its other users report
                pause = 5

    def _post_what_is_due(self) -> bool:
        """Whether any letter was waiting."""
        letters = sorted(self._shelf.all().items(), key=lambda pair: pair[1].written_at)
        for key, letter in letters:
            of = letter.alert.pack, letter.alert.name
            if self._closed or time.monotonic() < self._due.get(of, 0):
                continue
            problem = self._post(letter.alert, self.rules.get(of))
            if problem and time.time() - letter.written_at < _GIVE_UP_SECONDS:
                self._due[of] = time.monotonic() + min(
                    2 ** min(letter.tries, 9), _LONGEST_PAUSE_SECONDS
                )
                self._shelf.put(key, replace(letter, tries=letter.tries + 1, problem=problem))
                if problem != letter.problem:
                    log.warning("%s is not delivered yet: %s", notices.title(letter.alert), problem)
                continue
            if problem:
                log.error("%s was never delivered: %s", notices.title(letter.alert), problem)
            self._shelf.delete(key)
        return bool(letters)

    def _post(self, alert: AlertRow, rule: Alert | None) -> str | None:
        """What went wrong, if anything."""
        if not (rule and rule.webhook):
            return "Its rule is not being served, or has no webhook any more."
        if problem := unset_variable(rule):
            return problem
        url = VARIABLE.sub(lambda found: os.environ[found[1]], rule.webhook).strip()
        body = (notices.slack if rule.format == "slack" else notices.generic)(alert, self._address)
        try:
            with httpx.stream("POST", url, json=body, timeout=_TIMEOUT_SECONDS) as reply:
                status = reply.status_code
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, ValueError):
            return "The webhook is no address like https://HOST/PATH."
        except httpx.HTTPError as error:  # whose own text may hold the address
            return f"The webhook does not answer ({type(error).__name__})."
        return None if 200 <= status < 300 else f"The webhook answers with status {status}."


def unset_variable(rule: Alert) -> str | None:
    unset = [name for name in VARIABLE.findall(rule.webhook or "") if not os.environ.get(name)]
    return (
        f"The variable {unset[0]} is not set. Set it, and start the server again."
        if unset
        else None
    )
