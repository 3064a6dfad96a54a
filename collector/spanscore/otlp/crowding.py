"""Finds telemetry that is small on the wire and huge in memory, before it is read.

An empty event takes two bytes, and hundreds once it is read.
"""

from collections.abc import Sized
from functools import cache
from typing import Any

from google.protobuf.descriptor import Descriptor
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from spanscore.otlp.building import BadRecord
from spanscore.otlp.limits import MAX_EVENTS
from spanscore.otlp.refusals import Cause, Refusal
from spanscore.otlp.signals import LOGS, SIGNALS, TRACES, Signal
from spanscore.trace.values import MAX_VALUES

_Shape = dict[int, "_Shape"]  # by tag, the fields that are messages

_A_MESSAGE = 4  # as many plain fields
_FIXED_SIZES = {1: 8, 5: 4}


def crowded() -> Refusal:
    return Refusal(Cause.TOO_LARGE, "the request holds millions of values; send smaller batches")


def check_events(events: Sized, links: Sized) -> None:
    if len(events) > MAX_EVENTS or len(links) > MAX_EVENTS:
        raise BadRecord(f"a span has over {MAX_EVENTS:,} events or links")


def is_crowded_protobuf(signal: Signal, data: bytes) -> bool:
    """Whether it has over half of MAX_VALUES in messages, or for a large file, one in 32 bytes."""
    most = max(MAX_VALUES // 2, len(data) // 32)
    # Two quick bounds spare ordinary requests the walk, which costs half as much as decoding.
    if len(data) // 2 <= most or len(data.translate(None, _no_tags())) <= most:
        return False
    room, waiting = _A_MESSAGE * most, [(_shapes()[signal], 0, len(data))]
    while waiting:
        shape, at, end = waiting.pop()
        try:
            while at < end:
                if (room := room - 1) < 0:
                    return True
                tag, at = (data[at], at + 1) if data[at] < 0x80 else _varint(data, at)
                if tag & 5:  # a fixed size, or the start or end of a group
                    at += _FIXED_SIZES.get(tag & 7, 0)
                    continue
                number, at = (data[at], at + 1) if data[at] < 0x80 else _varint(data, at)
                if tag & 2:
                    if tag in shape:
                        room -= _A_MESSAGE - 1
                        if number:
                            waiting.append((shape[tag], at, min(at + number, end)))
                    at += number
        except IndexError:
            continue  # The parser will say what is wrong with it.
    return False


def _varint(data: bytes, at: int) -> tuple[int, int]:
    number = 0
    for place in range(10):
        number |= (data[at + place] & 0x7F) << 7 * place
        if data[at + place] < 0x80:
            break
    return number, at + place + 1


@cache
def _no_tags() -> bytes:
    """The bytes that no message starts with, even if its tag is padded to several."""
    tags: set[int] = set()
    seen, waiting = set(), list(_shapes().values())
    while waiting:
        if id(shape := waiting.pop()) not in seen:
            seen.add(id(shape))
            tags.update(tag & 0x7F for tag in shape)
            waiting += shape.values()
    return bytes(byte for byte in range(256) if byte & 0x7F not in tags)


@cache
def _shapes() -> dict[Signal, _Shape]:
    known: dict[Descriptor, _Shape] = {}

    def shape_of(kind: Any) -> _Shape:
        if kind not in known:
            known[kind] = shape = {}
            inner = (field for field in kind.fields if field.message_type)
            shape.update({field.number << 3 | 2: shape_of(field.message_type) for field in inner})
        return known[kind]

    unread: _Shape = {0x0A: {0x12: {0x12: {}}}}  # Metrics are only counted.
    shapes = {TRACES: shape_of(TracesData.DESCRIPTOR), LOGS: shape_of(LogsData.DESCRIPTOR)}
    return {signal: shapes.get(signal, unread) for signal in SIGNALS}
