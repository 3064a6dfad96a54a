import subprocess
import sys

from tests.server import Server, sql


def test_the_alert_names_the_new_version_and_labels_say_that_they_are_scripted(db):
    with Server(db, command="demo") as server:
        server.wait_for(
            "SELECT name, message LIKE '%apart: version 1.5.0 (%' FROM alerts",
            [["fewer-resolved", True]],
        )
        server.wait_for("SELECT source, count(*) FROM labels GROUP BY ALL", [["script", 360]])
        assert "version 1.5.0" in server.http.get("/").text
        assert "120 scripted" in server.http.get("/dashboards/quality?range=all").text
        assert (
            "Can a judge stand in for the scripted raters?" in server.http.get("/calibration").text
        )
        assert server.stop() == 0
    assert "Traceback" not in server.output
    [before] = sql(db, "SELECT count(*) AS n, max(start_time)::TEXT AS last FROM spans")
    with Server(db, command="demo") as again:
        again.wait_for(f"SELECT count(*) > {before['n']} FROM spans", [[True]])
        earlier = f"SELECT count(*) FROM spans WHERE start_time <= '{before['last']}'"
        assert again.rows(earlier)[0][0] < before["n"] + 20  # the history does not come twice


def test_a_ctrl_c_while_the_server_starts_ends_the_demo(db):
    script = """
import signal, sys
from spanscore.web import server
make = server.create_app
server.create_app = lambda *parts: (signal.raise_signal(signal.SIGINT), make(*parts))[1]
import runpy; runpy.run_module("spanscore", run_name="__main__")
"""
    command = [sys.executable, "-c", script, "demo", "--port", "0", "--db", db]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (130, "")
