from tests.server import Server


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
