"""One server with rules: the secret goes in by every way, and is looked for at every way out."""

import json
import re
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from spanscore.otlp.encode import json_documents
from spanscore.otlp.send import send
from spanscore.store.sharing import open_store
from spanscore.trace.records import Batch
from tests.agents import trace_id, write_pack, write_traces
from tests.command import command
from tests.model_server import ModelServer, completion
from tests.otlp.conftest import Receiver
from tests.privacy.support import BY_KEY, BY_PATTERN, FLAGS, SAID, SIGN, holders, leaky
from tests.server import Server, eventually

VERDICT = json.dumps({"reason": SAID, "verdict": "pass"})
SENT, REPLAYED, RUN = (1, 2, 3), 4, 5


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("privacy")
    db = folder / "store.duckdb"
    with ExitStack() as parts:
        model = parts.enter_context(ModelServer(lambda request: completion(VERDICT)))
        backend = Receiver()
        parts.callback(backend.stop)
        judge = {"model": "openai/judge", "api_base": model.url}
        stage = {"name": "a", "scorer": "llm_judge", "config": {"criteria": "It is polite."}}
        pack = {
            "name": "p",
            "judge": judge,
            "pipeline": [stage],
        }
        pack = write_pack(folder, json.dumps(pack))
        onward = ("--forward", backend.url, "--forward-scores", backend.url)
        server = parts.enter_context(Server(db, *FLAGS, "--pack", pack, *onward))

        server.send(*leaky(1))
        sum(send([Batch(*leaky(2))], f"grpc://{server.grpc}"))
        for document in json_documents(Batch(*leaky(3))):
            signal = "traces" if "resourceSpans" in document else "logs"
            server.http.post(f"/v1/{signal}", json=document).raise_for_status()
        with open_store(db) as store:
            eventually(lambda: store.hurry([trace_id(n) for n in SENT]) or store.backlog(), 0)
        command("replay", write_traces(folder / "4.jsonl", *leaky(REPLAYED)), "--db", db)
        file = write_traces(folder / "5.jsonl", *leaky(RUN))
        command("run", "agent-health", file, "--db", db)
        said = {"session_id": BY_PATTERN, "label": SAID, "rater": BY_PATTERN, "note": SAID}
        server.http.post("/api/labels", json=said).raise_for_status()
        rows = f"input,output,password\n{SAID},{SAID},{BY_KEY}\n"
        upload = server.http.post("/evaluate", files={"files": (f"{BY_PATTERN}.csv", rows)})
        assert upload.status_code == 303, upload.text
        yield SimpleNamespace(**locals())


def test_the_server_says_which_rules_hold(world):
    assert "Privacy: redacted keys: password; redacted patterns: 1.\n" in world.server.output
    assert "Retention: all is kept.\n" in world.server.output
    assert SIGN not in world.server.output


def test_no_table_has_it(world):
    counts = "SELECT count(*) FROM traces WHERE output = 'My key is [REDACTED] today.'"
    assert world.server.rows(counts) == [[5]]
    assert world.server.rows("SELECT count(*) FROM logs") == [[5]]
    with open_store(world.db) as store:
        assert holders(store) == []
        assert {"spans", "logs", "scores", "eval_calls", "labels"} <= {*holders(store, "REDACTED")}


def test_no_file_of_the_store_has_it(world):
    paths = [path for top in world.folder.glob("store*") for path in (top, *top.rglob("*"))]
    assert any(path.suffix == ".csv" for path in paths)
    assert SIGN not in str(paths)
    assert not [path for path in paths if path.is_file() and b"zq7Secret" in path.read_bytes()]


def test_no_judge_request_has_it(world):
    judged = "SELECT DISTINCT outcome, reason FROM scores WHERE pack = 'p'"
    assert world.server.rows(judged) == [["passed", "My key is [REDACTED] today."]]
    assert world.model.requests
    assert all("[REDACTED]" in str(request) for request in world.model.requests)
    assert SIGN not in str(world.model.requests)


def test_feedback_still_finds_its_session(world):
    [[session]] = world.server.rows("SELECT DISTINCT session_id FROM traces")
    assert re.fullmatch("anon-[0-9a-f]{16}", session)
    assert world.server.rows("SELECT session_id FROM labels") == [[session]]


def test_nothing_forwarded_has_it(world):
    eventually(lambda: "gen_ai.evaluation.result" in str(world.backend.stored.logs), True)
    eventually(lambda: len(world.backend.stored.spans) >= 3 * len(SENT), True)
    assert SIGN not in str(world.backend.stored)


def test_no_export_or_report_has_it(world, tmp_path):
    db = ("--db", world.db)
    command("export", "-o", tmp_path / "traces.jsonl", *db)
    command("labels", "export", tmp_path / "labels.csv", *db)
    command("project", "export", tmp_path / "project", "--format", "json", *db)
    files = {"--export": "results.csv", "--report": "report.html", "--junit": "junit.xml"}
    written = [word for flag, name in files.items() for word in (flag, tmp_path / name)]
    command("run", "agent-health", world.file, *written, *db)
    texts = {path.name: path.read_text() for path in tmp_path.rglob("*.*")}
    texts["page"] = world.server.http.get(f"/traces/{trace_id(1)}").text
    assert [name for name, text in texts.items() if SIGN in text] == []
    for name in ("traces.jsonl", "labels.csv", "spans.jsonl", "page", *files.values()):
        assert "[REDACTED]" in texts[name], name
