"""Answering and scoring a run's pieces, in order."""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace

from spanscore.evals import generation, scoring
from spanscore.evals.concurrency import Waiter, result_of
from spanscore.evals.pace import Pace
from spanscore.evals.pipeline import Options
from spanscore.evals.privacy import Fill, screening
from spanscore.evals.result import Scored
from spanscore.evals.runs.data import Data, Piece
from spanscore.evals.supervision.batch import Supervision

Done = tuple[Piece, list[Scored]]

LIKELY_OUTPUT_BYTES = 800

_PIECES_AT_ONCE = 2
_PIECES_AWAITING_SPANS = 16  # a server sends them seconds after it has answered


def scored_pieces(data: Data, options: Options) -> Generator[Done, None, None]:
    pack = data.pack
    scorers = threading.Semaphore(_PIECES_AT_ONCE)
    with ExitStack() as opened:
        supervision = opened.enter_context(Supervision(data.scorer_timeout))
        options = replace(options, score_with=supervision.score_items)
        fill = screening(_filler(data, options, opened), data.store, is_users_own=bool(pack.target))

        def score(piece: Piece, waiter: Waiter) -> Done:
            selected = fill(piece.selected, waiter) if fill else piece.selected
            if pack.target and any(generation.is_row(one.item) for one in piece.selected):
                piece = piece._replace(changes=data.adoption_for(one.item for one in selected))
            with scorers:
                return piece, scoring.score(pack, selected, replace(options, waiter=waiter))

        if not pack.calls_models:
            yield from (score(piece, Waiter()) for piece in data.pieces(Pace().pieces))
            return
        awaits_spans = pack.target and pack.target.kind == "url"
        at_once = _PIECES_AWAITING_SPANS if awaits_spans else _PIECES_AT_ONCE
        yield from _overlapping(data, score, at_once, options.concurrency)


def _filler(data: Data, options: Options, opened: ExitStack) -> Fill | None:
    """What gives items their outputs, if anything does."""
    pack = data.pack
    if pack.has_target and not data.target_calls:
        return None
    if pack.generation:
        return generation.Generator(pack, options).fill
    if not pack.target:
        return None
    if options.rehearsal:
        return _made_up
    from spanscore.evals.targets.answering import Answerer

    return opened.enter_context(closing(Answerer(pack, options, data.store))).fill


def _made_up(selected: Sequence[Scored], waiter: Waiter) -> list[Scored]:
    """For an estimate, which never calls a code target."""
    answer = "." * LIKELY_OUTPUT_BYTES
    return [
        Scored(
            replace(item, output=answer, output_gap=None) if generation.is_row(item) else item, r
        )
        for item, r in selected
    ]


def _overlapping(
    data: Data, score: Callable[[Piece, Waiter], Done], at_once: int, concurrency: int
) -> Iterator[Done]:
    """Pieces overlap, so that the model is kept busy while one ends and is saved."""
    under_way: deque[tuple[Future[Done], Waiter]] = deque()
    pace = Pace(smallest=2 * concurrency, largest=100)

    def timed(piece: Piece, waiter: Waiter) -> Done:
        started = time.monotonic()
        done = score(piece, waiter)
        pace.observe(piece.size, time.monotonic() - started)
        return done

    def oldest() -> Done:
        done = result_of(under_way[0][0])
        under_way.popleft()
        return done

    with ThreadPoolExecutor(at_once, "spanscore-piece") as pool:
        try:
            for piece in data.pieces(pace.slices):
                under_way.append((pool.submit(timed, piece, waiter := Waiter()), waiter))
                if len(under_way) > at_once:
                    yield oldest()
            while under_way:
                yield oldest()
        finally:
            for future, waiter in under_way:
                future.cancel()
                waiter.interrupt()
