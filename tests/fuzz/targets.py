"""What is fuzzed, and the samples that each starts from. Only a SpanscoreError may come out."""

import gzip
import json
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import zstandard

import spanscore
from spanscore.errors import SpanscoreError
from spanscore.evals import rows
from spanscore.evals.datasets import read_items
from spanscore.evals.datasets.excel_writing import write_workbook
from spanscore.evals.datasets.pages import read_pages
from spanscore.evals.datasets.parquet import write_parquet
from spanscore.evals.labels.files import read_labels
from spanscore.evals.live.replay import Replay
from spanscore.evals.packs import Overrides, load_pack, parse_pack
from spanscore.llm.budget import Caps
from spanscore.otlp.encode import json_documents, protobuf_requests
from spanscore.otlp.files import looks_like_traces, read_trace_file
from spanscore.otlp.from_json import decode_json
from spanscore.otlp.from_protobuf import decode_protobuf
from spanscore.otlp.signals import LOGS, TRACES
from spanscore.store.local import LocalStore
from spanscore.trace.records import Batch
from spanscore.web.dashboards import spec
from spanscore_scorers.judges.replies import read_reply, text_in
from spanscore_scorers.judges.scales import Labels, Scale, Scorecard
from tests.otlp import test_formats as formats
from tests.support import RECORDED, ROOT

COLUMNS = ["id", "input", "output", "label", "rater", "metadata.tags"]
ROWS = [["a", "Why?", "So.", "pass", "r1", ["x"]], ["b", "1.10", None, "fail", "r2", {"k": 2.5}]]
PAGE = "---\ntitle: &t Hi\nk: [1, {a: *t}]\n---\n# Checklist\n- [x] One. Two\n\n|a|b|\n|-|-|\n|1|2|"
REPLIES = (
    '{"reasoning": "Fine.", "score": 0.5, "label": "good"}',
    '{"scores": {"a": 1, "b": "0.5"}, "reasons": ["x"], "passed": true}',
    '<think>Hm</think>\n```json\n{"score": "4/5"}\n```',
    "**Reason:** It is vague.\nVERDICT: FAIL - too vague\nSCORE: .25",
)


class Target(NamedTuple):
    """Both are given a folder to work in."""

    samples: Callable
    read: Callable

    def run(self, data, folder):
        with suppress(SpanscoreError):
            self.read(data, folder)


@cache
def _recorded():
    """The shortest trace with agent work from each framework."""
    found = []
    for path in sorted(RECORDED.rglob("*.jsonl")):
        traces = Batch.joined(read_trace_file(path, on_problem=print)).by_trace().values()
        working = [one for one in traces if any(span.kind for span in one.spans)]
        found += sorted(working, key=lambda one: len(repr(one)))[:1]
    return found


def _json_requests(folder):
    documents = ({k: v for d in json_documents(one) for k, v in d.items()} for one in _recorded())
    return [json.dumps(document).encode() for document in documents]


def _protobuf_requests(folder):
    return [r.SerializeToString() for one in _recorded() for _, r in protobuf_requests(one)]


def _trace_files(folder):
    otlp, message = (min(made(folder), key=len) for made in (_json_requests, _protobuf_requests))
    langfuse = formats.LANGFUSE_TRACE | {"observations": formats.OBSERVATIONS}
    return [
        *(json.dumps(d).encode() for d in (formats.ZIPKIN, formats.JAEGER, langfuse)),
        json.dumps(formats.CONSOLE, indent=4).encode(),
        *(otlp, otlp.replace(b"resourceSpans", b"batches"), len(message).to_bytes(4) + message),
        *(gzip.compress(otlp, mtime=0), zstandard.compress(otlp)),
    ]


def _written(write, folder):
    write(folder / "sample", COLUMNS, ROWS)
    return [(folder / "sample").read_bytes()]


def _tables(folder):
    objects = [dict(zip(COLUMNS, row, strict=True)) for row in ROWS]
    turn = {"user_content": {"parts": [{"text": "Hi"}]}, "final_response": {"parts": []}}
    turn["intermediate_data"] = {"tool_uses": [{"name": "f", "args": {}}]}
    adk = {"eval_set_id": "s", "eval_cases": [{"eval_id": "c", "conversation": [turn]}]}
    chat = [{"messages": [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}]}]
    files = ("answers.csv", "gate/cases.jsonl", "calibration/scripted-labels.csv")
    return [
        *((ROOT / "examples" / name).read_bytes()[:600] for name in files),
        *(json.dumps(value).encode() for value in (objects, {"rows": objects}, adk, chat)),
        'sep=;\nid;input;label\r\n1;"a\n""b";pass\r\n'.encode("utf-16"),
    ]


def _files(*patterns):
    return lambda folder: [p.read_bytes() for one in patterns for p in sorted(ROOT.glob(one))]


def _extract(batch):
    rows.extraction(spanscore.Trace(one) for one in batch.by_trace().values() if one.spans)


def _read_protobuf(data, folder):
    return Batch.joined(decode_protobuf(signal, data).batch for signal in (TRACES, LOGS))


@cache
def _store_and_pack(folder):
    return LocalStore(folder / "fuzz.duckdb"), load_pack("agent-health")


def _store(data, folder):
    batch = decode_json(data).batch if data.startswith(b"{") else _read_protobuf(data, folder)
    store, pack = _store_and_pack(folder)
    try:
        with Replay(store, [pack], Caps(0, 0)) as replay:
            replay.take([batch])
            totals = replay.score()
    except SpanscoreError as error:
        raise AssertionError("what was decoded has to be fit to store") from error
    assert not any(total.errors for total in totals.values())


def _saved(data, folder):
    (folder / "input").write_bytes(data)
    return folder / "input"


def _read_trace_file(data, folder):
    looks_like_traces(path := _saved(data, folder))
    _extract(Batch.joined(read_trace_file(path, on_problem=str.encode)))


def _read_table(data, folder):
    path = _saved(data, folder)
    with suppress(SpanscoreError):
        read_labels(path, rater="someone", on_problem=str)
    for item in read_items(path, on_problem=str):
        rows.item_row("run", item)


def _read_page(data, folder):
    for split in ("page", "checklist", "claims"):
        with suppress(SpanscoreError):
            for item in read_pages(_saved(data, folder), split):
                rows.item_row("run", item)


def _read_yaml(data, folder):
    text = data.decode(errors="replace")
    if "panels:" in text:
        spec.parse(text, "fuzz", "fuzz")
    else:  # Confined, so that no mutation can name a file or a function.
        parse_pack(text, None, Overrides(confined=True))


def _read_reply(data, folder):
    forms = Scale(), Scale((1, 5)), Labels(["good", "bad"], ["good"]), Scorecard("ab", Scale())
    for form in forms:
        try:
            text_in(read_reply(data.decode(errors="replace"), form.keys, form.read, REPLIES[3])[1])
        except ValueError as complaint:  # Its own are plain, and are sent back to the judge.
            if type(complaint) is not ValueError:
                raise


TARGETS = {
    "protobuf": Target(_protobuf_requests, lambda *given: _extract(_read_protobuf(*given))),
    "json": Target(_json_requests, lambda data, _: _extract(decode_json(data).batch)),
    "store": Target(lambda folder: _json_requests(folder) + _protobuf_requests(folder), _store),
    "trace-files": Target(_trace_files, _read_trace_file),
    "tables": Target(_tables, _read_table),
    "xlsx": Target(lambda folder: _written(write_workbook, folder), _read_table),
    "parquet": Target(lambda folder: _written(write_parquet, folder), _read_table),
    "pages": Target(lambda folder: [PAGE.encode()], _read_page),
    "yaml": Target(_files("packs/*.yaml", "examples/**/*.yaml", "dashboards/t*"), _read_yaml),
    "replies": Target(lambda folder: [reply.encode() for reply in REPLIES], _read_reply),
}
