"""Getting records to a destination, so that one which it will not take holds up no other."""

import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from http import HTTPStatus

import grpc

from spanscore.analysis.forwarding.destinations import Destination
from spanscore.analysis.forwarding.feeds import MOST_VERSIONS, Entry, Feed, Logs
from spanscore.analysis.forwarding.status import Status
from spanscore.otlp.addresses import Discretion
from spanscore.otlp.clients import Failure, connect, rejections
from spanscore.otlp.encode import request_body
from spanscore.otlp.send import MAX_RECORDS
from spanscore.otlp.signals import LOGS, TRACES, Signal
from spanscore.store.following import Place

_TRIES_ALONE = 3
_UNAUTHORISED = (401, 403, grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.PERMISSION_DENIED)
_LOOP = f"it changed over {MOST_VERSIONS} times. Check that no collector sends it back here."


class Sender:
    def __init__(self, destination: Destination, feed: Feed, status: Status) -> None:
        self._destination, self._feed, self._status = destination, feed, status
        self._client = connect(destination.address)
        self._discretion = Discretion(destination.address, destination.headers)
        self._size = MAX_RECORDS  # of the next request
        self._sent_early: set[Place] = set()

    def close(self) -> None:
        self._client.close()

    def send(self, entries: Sequence[Entry]) -> Iterator[Sequence[Entry]]:
        """Yields, in order, what was taken or given up. Raises Failure if the rest must wait."""
        while entries:
            part = entries[: self._size]
            wanted = [one for one in part if not one.loops and one.place not in self._sent_early]
            if not self._settle(wanted):
                self._size = len(part) // 2
                continue
            if looping := sum(one.loops for one in part):
                self._status.lost(looping, "loop", _LOOP)
            self._size = min(MAX_RECORDS, self._size + self._size // 4 + 1)
            self._sent_early = {place for place in self._sent_early if place > part[-1].place}
            entries = entries[len(part) :]
            yield part

    def explain(self, failure: Failure) -> str:
        """What went wrong, and the mend if there is one."""
        mend = ""
        if failure.status in _UNAUTHORISED:
            mend = f"Check the key in {self._destination.variable}. "
        elif failure.no_such_signal:
            takes_logs = " It must take OTLP logs." if self._feed.signal is LOGS else ""
            mend = f"Check the address.{takes_logs} "
        elif isinstance(failure.status, int) and 300 <= failure.status < 400:
            mend = "Give the address that it redirects to. "
        return mend + self._discretion.fit_to_print(failure.message)

    def _settle(self, entries: Sequence[Entry]) -> bool:
        """False if they are to be tried a few at a time."""
        try:
            self._export(entries)
        except Failure as failure:
            if len(entries) > 1 and (failure.refused or failure.choked):
                return False
            if self._is_to_blame(entries[0], failure):
                self._give_up(entries, failure)
            elif failure.no_such_signal and isinstance(self._feed, Logs) and self._takes_spans():
                said = self._discretion.fit_to_print(failure.message.partition(": ")[0])
                self._status.lost(len(entries), "no_logs_endpoint", said)
            else:
                raise
        return True

    def _is_to_blame(self, suspect: Entry, failure: Failure) -> bool:
        """A proxy may answer 400 to everything, as when its port is for https."""
        if failure.refused and not self._failure_of_nothing(self._feed.signal):
            return True
        return (failure.refused or failure.choked) and self._takes_another(suspect)

    def _give_up(self, entries: Sequence[Entry], failure: Failure) -> None:
        """A server that broke gets more tries, since it may have recovered only just now."""
        for _ in range(_TRIES_ALONE if failure.choked else 0):
            try:
                self._export(entries)
                return
            except Failure as again:
                if not (again.choked or again.refused):
                    raise
        self._status.lost(len(entries), "refused", self.explain(failure))

    def _takes_another(self, suspect: Entry) -> bool:
        """Only this tells a record that breaks the server from a server that is broken."""
        later = self._feed.read(suspect.place).entries
        if others := [one for one in later if not one.loops and one.place not in self._sent_early]:
            with suppress(Failure):
                self._export([witness := random.choice(others)])
                self._sent_early.add(witness.place)
                return True
        return False

    def _takes_spans(self) -> bool:
        """An empty request tells a backend with no logs endpoint from a wrong address."""
        failure = self._failure_of_nothing(TRACES)
        return not failure or failure.refused

    def _failure_of_nothing(self, signal: Signal) -> Failure | None:
        try:
            self._client.export(signal, b"", self._destination.headers)
        except Failure as failure:
            return failure
        return None

    def _export(self, entries: Sequence[Entry]) -> None:
        if not entries:
            return
        signal = self._feed.signal
        try:
            body = request_body(signal, [entry.record for entry in entries])
        except Exception as error:  # whose text may quote the record
            why = f"it cannot be written as OTLP ({type(error).__name__})"
            raise Failure(why, status=HTTPStatus.BAD_REQUEST) from None
        reply = self._client.export(signal, body, self._destination.headers)
        rejected, why = rejections(signal, reply, len(entries))
        self._status.sent(len(entries) - rejected)
        if rejected:
            self._status.lost(rejected, "refused", self._discretion.fit_to_print(why))
