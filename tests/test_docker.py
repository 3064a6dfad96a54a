"""The Docker files, held against the command. No engine is needed."""

import json
import re
import shlex
import shutil
import subprocess
import tomllib

import pytest
import yaml
from typer.main import get_command

from spanscore.cli import app, settings
from tests.forking import Forked
from tests.server import Server, spanscore
from tests.support import ROOT

SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
SERVER = SERVICES["spanscore"]
STEPS = dict(re.findall(r"^([A-Z]+) (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE))
COMMANDS = get_command(app).commands
CLUSTER = {name: one for name, one in SERVICES.items() if one.get("profiles") == ["cluster"]}


def test_the_commands_and_variables_are_ones_that_spanscore_takes():
    ours = [SERVICES[name]["command"] for name in ("spanscore", "demo", "coordinator", "collector")]
    for name, *words in (json.loads(STEPS["CMD"]), *ours):
        flags = {flag for option in COMMANDS[name].params for flag in option.opts}
        assert {word for word in words if word.startswith("-")} <= flags
    keys = [*(option.opts[0][2:] for option in COMMANDS["serve"].params), *settings.SECRETS]
    in_image = dict(pair.split("=") for pair in shlex.split(STEPS["ENV"]))
    given = {*in_image, *SERVER["environment"], *SERVICES["demo"]["environment"]}
    assert given - set(map(settings.variable, keys)) == {"JUDGE_MODEL", "OLLAMA_API_BASE"}
    assert in_image.items() <= SERVER["environment"].items()


def test_ports_are_on_loopback_and_the_store_is_on_the_volume():
    given = SERVER["environment"]
    ports = given["SPANSCORE_PORT"], given["SPANSCORE_GRPC_PORT"]
    assert SERVER["ports"] == [f"127.0.0.1:{port}:{port}" for port in ports]
    published = [port.split(":") for one in SERVICES.values() for port in one.get("ports", ())]
    assert {(host, inner) for host, _, inner in published} == {("127.0.0.1", one) for one in ports}
    assert len({outer for _, outer, _ in published}) == len(published)
    assert SERVICES["demo"]["command"][-1] == f"http://spanscore:{ports[0]}"
    assert SERVER["volumes"] == [f"data:{given['SPANSCORE_DB'].rpartition('/')[0]}"]
    assert SERVER["user"] == STEPS["USER"] == "10001:10001"
    assert given["SPANSCORE_TOKEN"].startswith("${SPANSCORE_TOKEN:?")


def test_the_cluster_has_one_lake_and_one_coordinator_and_publishes_only_its_collectors():
    coordinator, collector = CLUSTER["coordinator"], CLUSTER["collector"]
    assert [name for name, one in CLUSTER.items() if "ports" in one] == ["coordinator", "collector"]
    assert [one for one in CLUSTER.values() if "--coordinator" in one["command"]] == [coordinator]
    assert "volumes" not in collector
    keys = CLUSTER["s3"]["environment"]
    assert CLUSTER["worker"]["environment"] == keys
    lake = SERVER["environment"] | keys | {"SPANSCORE_DB": "s3://traces/spanscore"}
    assert coordinator["environment"] == collector["environment"] == lake
    assert f"-s3.port={keys['AWS_ENDPOINT_URL_S3'].rpartition(':')[2]} " in CLUSTER["s3"]["command"]
    _, scheduler, *_ = CLUSTER["worker"]["command"].split()
    assert scheduler in coordinator["command"]
    assert scheduler.removeprefix("tcp://scheduler:") in CLUSTER["scheduler"]["command"].split()
    assert f"localhost:{coordinator['ports'][0].split(':')[1]}" in coordinator["command"]
    for name, one in CLUSTER.items():
        assert (one["user"].startswith("0"), one["cap_drop"]) == (False, ["ALL"])
        assert name == "s3" or one["build"]["args"] == {"EXTRAS": "[cluster]"}
    assert STEPS["RUN"].endswith('"/src$EXTRAS"')


def test_the_image_is_given_what_the_wheel_is_built_from_and_nothing_else():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = {path.partition("/")[0] for path in (*wheel["packages"], *wheel["force-include"])}
    needed |= {project["project"]["readme"], "LICENSE", "pyproject.toml", "constraints.txt"}
    rules = (ROOT / ".dockerignore").read_text().splitlines()
    assert "*" in rules
    assert {rule[1:] for rule in rules if rule.startswith("!")} == needed


def test_the_health_check_and_the_demo_agent_against_a_server_with_tokens(db, monkeypatch):
    monkeypatch.setenv("SPANSCORE_TOKEN", "the-admins-token")
    monkeypatch.setenv("SPANSCORE_INGEST_TOKEN", "the-senders-token")
    with Server(db, "--no-scoring") as server:
        words = [*SERVICES["demo"]["command"][:-1], server.url]
        server.http.headers["authorization"] = "Bearer the-admins-token"
        monkeypatch.delenv("SPANSCORE_TOKEN")
        demo = Forked(words, db.with_name("log"), db.with_name("log"))
        try:
            server.wait_for("SELECT DISTINCT service FROM spans", [["support-bot"]])
            demo.terminate()
            assert demo.wait() == 0
        finally:
            demo.kill()
        monkeypatch.setenv("SPANSCORE_INGEST_TOKEN", "a-wrong-token")
        assert "401" in spanscore(*words, expect=2).stderr

        if not shutil.which("curl"):
            pytest.skip("curl is not installed")
        port = server.url.rpartition(":")[2]
        check = SERVER["healthcheck"]["test"].replace(SERVER["environment"]["SPANSCORE_PORT"], port)
        assert subprocess.call(check, shell=True) == 0
        assert subprocess.call(check.replace("/healthz", "/metrics"), shell=True) != 0
