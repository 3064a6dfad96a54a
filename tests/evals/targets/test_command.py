import json
import os
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from spanscore import SpanscoreError, evaluate
from tests import server
from tests.evals.targets.agents import (
    COMMAND,
    all_pass,
    cases,
    errors,
    free_port,
    lack,
    write,
    write_cases,
)

OWN_EXPORTER = """
    from opentelemetry.exporter.otlp.proto.{protocol}.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter({endpoint})))
    trace.set_tracer_provider(provider)
"""
HAS_A_CHILD = "sleep 60 & echo $$ $! > pids.tmp; mv pids.tmp pids; echo waiting >&2; wait"


def own_exporter(protocol="http", endpoint=""):
    return OWN_EXPORTER.format(protocol=protocol, endpoint=endpoint)


def shell(folder, script, **keys):
    return write(folder, {"command": ["sh", "-c", script], **keys})


def survivors(folder):
    pids = map(int, (folder / "pids").read_text().split())
    running = (p for p in psutil.process_iter(["status"]) if p.info["status"] != "zombie")
    return set(pids) & {process.pid for process in running}


def test_one_line_makes_an_agent_a_target(tmp_path, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", f"http://127.0.0.1:{free_port()}")
    code = """
        import spanscore
        from opentelemetry import logs

        spanscore.adopt_trace()
        work(sys.stdin.read(), between=lambda: logs.get_logger("agent").emit(body="noted"))
        open(os.environ["SPANSCORE_ITEM_ID"], "w").write(os.environ["TRACEPARENT"])
    """
    for item in all_pass(write(tmp_path, COMMAND, code), "a", "b c"):
        parent = f"00-{item.trace.trace_id}-{item.trace.root.parent_span_id}-01"
        assert (tmp_path / item.id).read_text() == parent
        assert [log.body for log in item.trace._records.logs] == ['"noted"']


def test_spans_that_two_exporters_send_count_once(tmp_path):
    code = f"{own_exporter()}\n    import spanscore; spanscore.adopt_trace(); work(input())"
    [item] = all_pass(write(tmp_path, COMMAND, code), "look")
    assert len(item.trace.spans) == 3


def test_the_helper_alone_loads_and_changes_nothing():
    code = "import spanscore, sys; spanscore.adopt_trace(); print(*sys.modules)"
    clean = {k: v for k, v in os.environ.items() if not k.startswith(("OTEL_", "TRACEPARENT"))}
    loaded = subprocess.check_output([sys.executable, "-c", code], env=clean, text=True).split()
    ours = [name for name in loaded if name.startswith(("spanscore", "opentelemetry"))]
    assert ours == ["spanscore", "spanscore.adoption"]


@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_one_that_ignores_the_context_is_matched(tmp_path, protocol):
    code = f"{own_exporter(protocol)}\n    tools(text := input()); print('did', text)"
    all_pass(write(tmp_path, COMMAND, code), "a", "b c")


def test_one_that_exports_to_a_fixed_port_is_matched_by_its_input(tmp_path):
    port = free_port()
    code = own_exporter(endpoint=f"'http://127.0.0.1:{port}/v1/traces'") + "\n    work(input())"
    all_pass(write(tmp_path, {**COMMAND, "port": port}, code), "a", "b c")


def test_a_port_that_is_taken_stops_the_run(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        pack = shell(tmp_path, "cat", port=taken.getsockname()[1])
        with pytest.raises(SpanscoreError, match=r"Stop the program that has it, or set target\."):
            evaluate(pack, cases("a"))


def test_text_stays_text_and_settings_are_in_the_environment(tmp_path):
    text = "$(touch made); `touch made` 'é\" {{ 1 }}"
    target = {"command": "sh -c 'cat; env | grep ^SPANSCORE_[MPS] | sort'", "model": "m"}
    pack = write(tmp_path, target | {"prompt": "Be kind.", "settings": {"n": 1}})
    [(item, _)] = evaluate(pack, cases(f"{text}\n")).scored
    handed = ["SPANSCORE_MODEL=m", "SPANSCORE_PROMPT=Be kind.", 'SPANSCORE_SETTINGS={"n": 1}']
    assert item.output.splitlines() == [text, *handed]
    assert not (tmp_path / "made").exists()


def test_no_spans_gets_the_mend(tmp_path):
    assert "spanscore.adopt_trace()" in lack(shell(tmp_path, "echo did look"))


@pytest.mark.parametrize(
    ("script", "told"),
    [
        ("seq 99999 >&2; echo $SHOP_KEY >&2; exit 3", ["exited with 3", "99999\n[hidden]"]),
        ("kill -9 $$", ["ended by signal 9"]),
        ("yes", ["over 2 MB"]),
    ],
)
def test_a_fault_is_an_error_on_the_item(tmp_path, monkeypatch, script, told):
    monkeypatch.setenv("SHOP_KEY", "made-up-secret")
    [reason] = errors(shell(tmp_path, script), "a")
    assert [part for part in told if part not in reason] == []
    assert len(reason) < 2_100


def test_a_program_that_is_not_there_stops_the_run(tmp_path):
    with pytest.raises(SpanscoreError, match="'absent-agent' is not found"):
        evaluate(write(tmp_path, {"command": "absent-agent --go"}), cases("a"))


def test_a_timeout_ends_all_that_it_started(tmp_path):
    [reason] = errors(shell(tmp_path, HAS_A_CHILD, timeout=0.5), "a")
    assert reason.endswith("raise target.timeout. Its standard error ends:\nwaiting")
    assert not survivors(tmp_path)


def test_a_child_that_is_left_holding_the_pipes_is_not_waited_for(tmp_path):
    assert lack(shell(tmp_path, "sleep 60 & echo $! > pids; echo did look", timeout=20))
    assert not survivors(tmp_path)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_leaves_no_child_behind(tmp_path, db, number):
    words = ["run", shell(tmp_path, HAS_A_CHILD), write_cases(tmp_path, "a"), "--db", db]
    with subprocess.Popen([*server.COMMAND, *words], stderr=subprocess.PIPE, text=True) as run:
        server.eventually((tmp_path / "pids").exists, True)
        run.send_signal(number)
        assert "Traceback" not in run.communicate(timeout=30)[1]
    assert (run.returncode, survivors(tmp_path)) == (130, set())


SIGNALLED_ON_A_THREAD = """
import os, runpy, signal, threading, time

def stop():
    while not os.path.exists("pids"):
        time.sleep(0.05)
    time.sleep(0.3)  # until the main thread is waiting
    signal.raise_signal(signal.SIGTERM)

threading.Thread(target=stop, daemon=True).start()
runpy.run_module("spanscore", run_name="__main__")
"""


def test_a_run_stops_whichever_thread_gets_the_signal(tmp_path, db):
    words = ["run", shell(tmp_path, HAS_A_CHILD), write_cases(tmp_path, "a"), "--db", db]
    command = [sys.executable, "-c", SIGNALLED_ON_A_THREAD, *words]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=45)
    assert (run.returncode, survivors(tmp_path)) == (130, set())


def test_a_path_picks_the_answer_from_its_json(tmp_path):
    pack = shell(tmp_path, f"echo '{json.dumps({'reply': {'text': 'did a'}})}'", answer="reply.txt")
    assert (
        "no 'txt'. Mend target.answer (reply.txt). In its place: the keys text"
        in errors(pack, "a")[0]
    )
