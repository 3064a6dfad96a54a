"""Input that is built to take any amount of memory or time, given to real, capped processes."""

import gzip
import io
import json
import re
import resource
import socket
import zipfile
import zlib
from contextlib import ExitStack
from functools import cache
from urllib.parse import urlsplit

import grpc
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard

from spanscore.errors import DataError
from spanscore.evals.datasets import excel, read_items
from spanscore.evals.datasets.excel_writing import write_workbook
from spanscore.otlp import crowding
from spanscore.otlp.files import read_trace_file
from spanscore.otlp.signals import TRACES
from tests.forking import Forked
from tests.otlp.samples import json_request, json_span, proto_span
from tests.server import Server
from tests.support import span

MIB = 2**20
# For each process. The cap counts what is only reserved too, of which Arrow alone takes 1 GiB.
MEMORY, CPU_SECONDS = 3072 * MIB, 20
PROTOBUF, JSON = "application/x-protobuf", "application/json"

ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(28))
MERGES = ALIASES.replace("[x, x]", "{k: x}").replace("[*", "{<<: [*").replace("]\n", "]}\n")
LOOPS = "{% for a in range(99999) %}{% for b in range(99999) %}" + "x" * 999 + "{% endfor %}" * 2
DOUBLES = "{% macro m(s) %}{{ m(s ~ s) }}{% endmacro %}{{ m('x') }}"
BACKTRACKS, NEAR_MISS = "^(a+)+$", "a" * 60 + "!"
DEEP_JSON = "[" * 100_000


def cap(pid):
    for process in (root := psutil.Process(pid), *root.children(recursive=True)):
        seconds = int(sum(process.cpu_times()[:2])) + CPU_SECONDS
        process.rlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
        process.rlimit(resource.RLIMIT_CPU, (seconds, resource.RLIM_INFINITY))


def pack(scorer="has_answer", more="", **config):
    stage = json.dumps({"name": "s", "scorer": scorer, "config": config})
    return f"name: p\njudge: {{model: mock}}\npipeline: [{stage}]\n{more}"


@cache
def gzip_bomb(mebibytes=4000):
    packer = zlib.compressobj(wbits=31)
    start, *same = (packer.compress(b" " * MIB) + packer.flush(zlib.Z_FULL_FLUSH) for _ in "ab")
    return start + same[0] * mebibytes


def zstd_bomb():
    return zstandard.compress(b" " * 16 * MIB) * 250


def field(number, content):
    size, digits = len(content), bytearray()
    while size > 127:
        digits.append(size & 127 | 128)
        size >>= 7
    return bytes([number << 3 | 2, *digits, size]) + content


def in_a_span(fields):
    return field(1, field(2, field(2, proto_span().SerializeToString() + fields)))


def nested_protobuf():
    value = b""
    for _ in range(5000):
        value = field(5, field(1, value))
    return in_a_span(field(9, field(1, b"key") + field(2, value)))


def workbook(folder, old, new):
    write_workbook(folder / "plain.xlsx", ["input", "output"], [["a", "b"]])
    out = io.BytesIO()
    with (
        zipfile.ZipFile(folder / "plain.xlsx") as plain,
        zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as changed,
    ):
        for name in plain.namelist():
            content = plain.read(name)
            changed.writestr(name, content.replace(old, new) if "sheet1" in name else content)
    return out.getvalue()


def parquet(column):
    out = io.BytesIO()
    pq.write_table(pa.table({"input": column}), out, compression="zstd", store_schema=False)
    return out.getvalue()


ONE_TEXT_FOR_ALL = pa.DictionaryArray.from_arrays([0] * 5000, ["x" * MIB])
ONE_SPAN = json_request(json_span())
END = b"</sheetData>"
TABLES = {
    "gzip rows": (lambda _: gzip.compress(b"input\na") + gzip_bomb(300), "unpacks to over 64 MiB"),
    "tiny values": (
        lambda _: gzip.compress(b'{"input": [%b0]}' % (b"{}," * 3 * MIB), 1),
        "tiny values",
    ),
    "deep rows": (lambda _: b'{"input": %b' % DEEP_JSON.encode(), "nested over 100"),
    "xlsx tags": (lambda at: workbook(at, END, b"<row>%b</row>" % (b"<c/>" * 4**11)), "XML tags"),
    "parquet text": (lambda _: parquet(ONE_TEXT_FOR_ALL), "its rows come to over 256 MiB"),
    "parquet nulls": (
        lambda _: parquet(pa.ListArray.from_arrays([0, 9 * MIB], pa.nulls(9 * MIB))),
        "its rows come to over 256 MiB",
    ),
}
PACKS = {
    "aliases": (pack(more=ALIASES), "with its aliases written out"),
    "merges": (pack(more=MERGES), "with its aliases written out"),
    "deep": (pack(more="a: " + DEEP_JSON), "nested more than 32 deep"),
    "deep condition": (
        pack().replace('"name"', f'run_if: {"not " * 400}id, "name"'),
        "nested more",
    ),
    "deep template": (pack("llm_judge", system_prompt="{{" + "(" * 999), "nested too deeply"),
    "loops": (pack("llm_judge", user_prompt_template=LOOPS), "what it builds is too large"),
    "large pattern": (pack("regex", pattern="((a{999}){999}){999}"), "this is RE2"),
}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("limits") / "test.duckdb") as server, ExitStack() as stack:
        # They wait out the server's patience while the other tests run.
        server.slow = {}
        for path in ("/v1/traces", "/api/sql"):
            port = urlsplit(server.url).port
            server.slow[path] = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {JSON}\r\n"
            server.slow[path].sendall(f"{head}Content-Length: 1000\r\n\r\n{{".encode())
        said = {"openinference.span.kind": "AGENT", "input.value": "a", "output.value": "b"}
        server.send([span(1, None, said)])
        server.wait_for("SELECT output FROM traces", [["b"]])
        yield server


@pytest.fixture
def server(running):
    cap(running.process.pid)
    yield running
    assert running.send([span(2, trace=2)]) == 1
    assert running.rows("SELECT count(*) FROM spans WHERE name = 'span 2'") == [[1]]
    assert "Traceback" not in running.output


@pytest.fixture
def command(tmp_path, db):
    def run(*words, expect=2, **files):
        for name, text in files.items():
            (tmp_path / name.replace("_", ".")).write_text(text)
        words = [tmp_path / word if "." in word else word for word in words]
        process = Forked([*words, "--db", db], log := tmp_path / "log", log)
        try:
            cap(process.pid)
            code = process.wait()
        finally:
            process.kill()
        output = " ".join(log.read_text().split())
        assert "Traceback" not in output
        assert code == expect, output
        return output

    return run


def export(server, body, media_type=PROTOBUF, encoding="identity"):
    headers = {"Content-Type": media_type, "Content-Encoding": encoding}
    reply = server.http.post("/v1/traces", content=body, headers=headers)
    return reply.status_code, reply.content.decode(errors="replace")


@pytest.mark.parametrize("encoding", ["gzip", "deflate", "zstd"])
def test_a_compression_bomb_over_http(server, encoding):
    bomb = zstd_bomb() if encoding == "zstd" else gzip_bomb()[10 * (encoding == "deflate") :]
    status, told = export(server, bomb, encoding=encoding)
    assert (status, "over 64 MiB after decompression" in told) == (413, True)


def test_a_compression_bomb_over_grpc(server):
    with grpc.insecure_channel(server.grpc, [("grpc.enable_http_proxy", 0)]) as channel:
        call = channel.unary_unary(f"/{TRACES.grpc_service}/Export")
        with pytest.raises(grpc.RpcError) as refusal:
            call(bytes(70 * MIB), compression=grpc.Compression.Gzip, timeout=60)
    assert refusal.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED


@pytest.mark.parametrize(
    ("made", "media_type", "status", "words"),
    [
        (lambda: in_a_span(b"\x5a\0" * 15 * MIB), PROTOBUF, 413, "millions of values"),
        (lambda: in_a_span(b"\x5a\0" * MIB), PROTOBUF, 200, "over 100,000 events"),
        (lambda: field(1, field(2, b"\x12\0" * MIB)), PROTOBUF, 413, "over 256 MiB"),
        (lambda: b'{"resourceSpans": [%b{}]}' % (b"{}," * 10 * MIB), JSON, 413, "millions of"),
        (lambda: json_request(json_span(links=[{}] * 100_001)), JSON, 200, "events or links"),
        (nested_protobuf, PROTOBUF, 200, "nested more than 30 levels"),
        (DEEP_JSON.encode, JSON, 400, "nested too deeply"),
    ],
    ids=["events", "events of one", "spans", "resources", "links", "deep protobuf", "deep JSON"],
)
def test_a_request_of_tiny_or_nested_parts(server, made, media_type, status, words):
    found, told = export(server, zstandard.compress(made()), media_type, "zstd")
    assert (found, words in told) == (status, True), told


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        ("/api/sql", DEEP_JSON, "nested too deeply"),
        ("/api/labels", '{"session_id": "s", "label": %s}' % ("[" * 400 + "]" * 400), "label"),
        ("/api/sql", json.dumps({"sql": "SELECT " + "(" * 99_999}), "nested too deeply"),
        ("/api/sql", json.dumps({"sql": "SELECT 1" + "+1" * 9999}), "depth"),
    ],
    ids=["body", "label", "brackets", "sum"],
)
def test_deep_nesting_in_the_api(server, path, body, words):
    reply = server.http.post(path, content=body, headers={"Content-Type": JSON})
    assert (reply.status_code, words in reply.json()["error"]) == (400, True), reply.text[:500]
    assert len(reply.text) < 2000


@pytest.mark.parametrize(
    ("body", "words"), [(b'"\xff"', "UTF-8"), (b"9" * 5000, "digits"), (b"{", "JSON")], ids=range(3)
)
def test_a_body_that_cannot_be_read_gets_the_described_error(running, body, words):
    reply = running.http.post("/api/sql", content=body, headers={"Content-Type": JSON})
    assert (reply.status_code, words in reply.json()["error"]) == (400, True)


def test_the_api_is_as_its_description_says(running):
    described = running.http.get("/openapi.json").json()
    for path, methods in described["paths"].items():
        if "post" not in methods:
            wrong = running.http.post(path)
            assert (wrong.status_code, wrong.headers["Allow"]) == (405, "GET")
        assert not any("422" in method["responses"] for method in methods.values())
    feedback = described["components"]["schemas"]["Feedback"]["properties"]
    assert "null" not in feedback["label"]["type"]
    assert "number" in feedback["rater"]["type"]


@pytest.mark.parametrize("name", PACKS)
def test_a_pack_from_the_browser(server, name):
    text, words = PACKS[name]
    page = server.http.post("/pack-editor", data={"action": "try", "view": "yaml", "text": text})
    assert words in page.text, page.text[-1500:]


@pytest.mark.parametrize(("trace", "text"), [(3, DEEP_JSON), (4, "[{}]")], ids=["deep", "crowded"])
def test_such_json_inside_an_attribute_stays_text(server, trace, text):
    text = text.replace("{}", "{}," * 2_500_000 + "{}")
    said = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": text}
    server.send([span(1, None, said, trace=trace)])
    errors = "SELECT bool_or(outcome = 'error') FROM scores WHERE trace_id"
    server.wait_for(f"{errors} = '{trace:032x}'", [[False]])


@pytest.mark.parametrize("name", TABLES)
def test_an_upload(server, tmp_path, name):
    made, words = TABLES[name]
    files = {"files": ("data.bin", made(tmp_path))}
    assert words in server.http.post("/evaluate", files=files, follow_redirects=True).text


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b'<row r="2"', b'<row r="99999999999"', "is damaged"),
        (END, b'<row><c r="XFD1"/></row>' * 100 + END, "its rows come to over 256 MiB"),
    ],
    ids=["rows", "columns"],
)
def test_a_far_cell_in_a_workbook(tmp_path, monkeypatch, old, new, words):
    monkeypatch.setattr(excel, "_LAST_ROW", 1000)  # The real limits take seconds to reach.
    monkeypatch.setattr(excel, "CELL_BYTES", 4096)
    (tmp_path / "far.xlsx").write_bytes(workbook(tmp_path, old, new))
    with pytest.raises(DataError, match=words):
        list(read_items(tmp_path / "far.xlsx", on_problem=print))


@pytest.mark.parametrize("event", [b"\x5a\0", b"\xda\0\0"], ids=["plain", "padded tag"])
def test_a_crowded_protobuf_file(tmp_path, monkeypatch, event):
    monkeypatch.setattr(crowding, "MAX_VALUES", 2000)
    (path := tmp_path / "spans.pb").write_bytes(in_a_span(event * 2000))
    with pytest.raises(DataError, match="millions of tiny values"):
        list(read_trace_file(path, on_problem=print))
    path.write_bytes(in_a_span(event * 500 + field(5, b"z" * 5000)))  # "z" is a tag too
    assert len(next(read_trace_file(path, on_problem=print)).spans) == 1


def test_trace_files(command, tmp_path):
    (tmp_path / "t.gz").write_bytes(gzip.compress(ONE_SPAN) + gzip_bomb(300))
    deep = f'{ONE_SPAN.decode()}\n{{"resourceSpans": {DEEP_JSON}'
    told = command("replay", "t.gz", "deep.json", deep_json=deep)
    assert "t.gz: unpacks to over 64 MiB" in told
    assert re.search("deep.json:2: .*nested too deeply", told)


def test_an_alias_bomb_in_any_yaml_file(command):
    files = {"a_yaml": pack(more=MERGES), "b_yaml": pack("rubric", file="r.yaml")}
    told = command("check", "a.yaml", "b.yaml", r_yaml=ALIASES, **files)
    assert told.count("with its aliases written out") == 2
    page = f"---\n{ALIASES}---\nText"
    assert "by an alias" in command("run", "p.yaml", "page.md", p_yaml=pack(), page_md=page)


def test_a_runaway_template_for_a_report(command):
    files = {"p_yaml": pack(more="reporting: {template: r.j2}"), "d_csv": "input,output\na,b"}
    told = command("run", "p.yaml", "d.csv", r_j2=DOUBLES, **files)
    assert "r.j2:1: what it builds is too large" in told


def test_no_pattern_backtracks(command):
    stages = [
        {"name": "a", "scorer": "regex", "config": {"pattern": f'^"{BACKTRACKS[1:]}'}},
        {"name": "b", "scorer": "valid_json", "config": {"schema": {"pattern": BACKTRACKS}}},
    ]
    files = {"p_yaml": json.dumps({"name": "p", "pipeline": stages})}
    files["d_jsonl"] = json.dumps({"input": "a", "output": json.dumps(NEAR_MISS)})
    assert command("run", "p.yaml", "d.jsonl", expect=0, **files).count("does not match") == 2


@pytest.mark.parametrize(("path", "status"), [("/v1/traces", b"503"), ("/api/sql", b"408")])
def test_a_slow_sender(server, path, status):
    server.slow[path].settimeout(30)
    with server.slow[path].makefile("rb") as reply:
        assert reply.readline().split()[1] == status
        assert b"the body stopped, or came at under" in reply.read()
