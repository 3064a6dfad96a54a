import os
import re
from contextlib import asynccontextmanager
from pathlib import Path
from unittest.mock import patch

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from spanscore.cli import app, settings
from spanscore.errors import SpanscoreError
from tests.server import Server, spanscore
from tests.support import ROOT

SECRET = "s3cret-0123456789-abcdefghijklmnop"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "etc").mkdir()
    with patch.dict(os.environ):  # which reading the settings changes
        yield tmp_path


class Started(Exception):
    pass


def start(*flags, file=None, **variables):
    """The options that a server would start with."""

    @asynccontextmanager
    async def running(options):
        raise Started(options)
        yield

    if file is not None:
        Path("etc/s.yaml").write_bytes(file if isinstance(file, bytes) else file.encode())
        flags = ("--config", "etc/s.yaml", *flags)
    os.environ.update({f"SPANSCORE_{name}": value for name, value in variables.items()})
    with patch("spanscore.web.server.running", running):
        done = CliRunner().invoke(app, ["serve", *flags])
    if isinstance(done.exception, Started):
        return done.exception.args[0]
    raise done.exception


def refusal(*flags, **given):
    with pytest.raises(SpanscoreError) as refused:
        start(*flags, **given)
    return str(refused.value)


def test_a_flag_beats_the_environment_then_dotenv_then_the_file():
    Path(".env").write_text("SPANSCORE_PORT=3\nSPANSCORE_GRPC_PORT=3\nSPANSCORE_SETTLE=3s")
    file = "port: 4\ngrpc-port: 4\nsettle: 4\ntrace_timeout: 4\n"
    options = start("--port", "1", file=file, PORT="2", GRPC_PORT="2", SETTLE="", TRACE_TIMEOUT="")
    limits = options.limits
    assert (options.port, options.grpc_port, limits.settle, limits.trace_timeout) == (1, 2, 3, 4)


def test_lists_switches_and_sizes():
    options = start(
        "--allow-host",
        "c",
        file="allow-host: [a, b]\nno-scoring: yes\nno-content: true\nmax-size: 2 GB\nretain:",
        REDACT_KEY="email, phone,",
        REDACT_PATTERN="\\d{3,4} \r\n\nsk-\\w+\n",
        NO_CONTENT="0",
    )
    assert list(options.allowed_hosts) == ["c"]
    assert list(options.privacy.keys) == ["email", "phone"]
    assert list(options.privacy.patterns) == ["\\d{3,4} ", "sk-\\w+"]
    assert (options.scores, options.privacy.keeps_content) == (False, True)
    assert options.retention == start("--max-size", "2000MB").retention


def test_paths_start_at_the_file(folder):
    (folder / "etc/p.yaml").write_text("name: p\npipeline: [{name: s, scorer: has_answer}]")
    options = start(file="db: data/s.duckdb\ndashboards: .\npack: [agent-health, p.yaml]")
    assert (options.db, options.dashboards) == (folder / "etc/data/s.duckdb", folder / "etc")
    assert [pack.name for pack in options.packs] == ["agent-health", "p"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_editors_save_it(encoding):
    digits = "0123456701234567012345670"  # which YAML would take for an octal number
    file = f"# café\r\n---\r\nGrpc_Port: '7'  \r\ntoken: {digits}\r\n".encode(encoding)
    assert (start(file=file).grpc_port, os.environ["SPANSCORE_TOKEN"]) == (7, digits)
    assert start(file="# port: 1\r\n".encode(encoding)).port == 4318


def test_every_problem_is_listed_with_its_source():
    Path(".env").write_text("SPANSCORE_SETTLE=soon")
    file = "retian: 3d\nport: 70000\ntls-key: gone.pem\nhost: [a, b]\nmemory-limit: 2\nretain: 0d\n"
    said = refusal(file=file, TOKN=SECRET, NO_CONTENT="perhaps")
    for problem in (
        "etc/s.yaml:1: unknown setting 'retian'; did you mean 'retain'?",
        "etc/s.yaml:2: port: ",
        "etc/s.yaml:3: tls-key: ",
        "etc/s.yaml:4: host: it takes one value",
        "etc/s.yaml:5: memory-limit: '2' is no size",
        "etc/s.yaml:6: retain: It has to be above 0",
        "SPANSCORE_TOKN: unknown setting; did you mean 'SPANSCORE_TOKEN'?",
        "SPANSCORE_NO_CONTENT: ",
        "SPANSCORE_SETTLE in .env: 'soon' is no duration",
    ):
        assert problem in said
    assert SECRET not in said


@pytest.mark.parametrize(
    "line",
    [
        *(f"token: {mark}{SECRET}" for mark in ("!", "!!", "!x!", "*", "&", "#", "@", '"', "[")),
        f"token:{SECRET}",
        f"{{token:{SECRET}}}",
        f"token={SECRET}\nport: 1",
        f"tokn: {SECRET}",
        f"token: [{SECRET}]",
        f"forward-headers: {{authorization: {SECRET}}}",
        f"token: {SECRET}\ntoken: {SECRET}",
    ],
)
def test_a_secret_that_is_written_wrongly_is_refused_and_not_shown(line):
    said = refusal(file=line)
    assert said.startswith("etc/s.yaml:")
    assert "s3cret" not in said


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("retain: 30", "leaves its unit open"),
        ("retain: 6m", "leaves its unit open"),
        ("retain-plain: 1 M", "leaves its unit open"),
        ("max-size: 20KB", "at least 1MB"),
        ("memory-limit: 2MB", "at least 64MB"),
        ("scorer-memory: 2MB", "at least 64MB"),
    ],
)
def test_a_slip_of_the_unit_that_would_empty_or_stall_the_store_is_refused(line, problem):
    assert problem in refusal(file=line)


def test_ages():
    options = start("--retain", "2w", RETAIN_PLAIN="90min")
    assert (options.retention.seconds, options.retention.plain_seconds) == (14 * 86_400, 5400)


def test_a_bad_setting_makes_no_store(folder):
    os.environ["SPANSCORE_CONFIG"] = "gone.yaml"
    for words in (["serve"], ["replay", ROOT / "examples/traces.json"]):
        assert "gone.yaml: the settings cannot be read" in spanscore(*words, expect=2).stderr
        assert "Usage" in spanscore(words[0], "--help").stdout
    assert not list(folder.glob("*.duckdb*"))


def test_other_commands_take_the_store_and_the_token_from_the_file(folder):
    (folder / "etc/s.yaml").write_text(f"db: s.duckdb\ntoken: {SECRET}\nmemory-limit: 300MiB")
    os.environ["SPANSCORE_CONFIG"] = "etc/s.yaml"
    with Server(folder / "etc/s.duckdb") as server:
        assert server.http.post("/api/sql", json={"sql": "select 1"}).status_code == 401
        spanscore("replay", ROOT / "examples/traces.json", "--url", server.url)
    said = spanscore("sql", "select count(*) > 0 from spans", "--format", "csv").stdout
    assert said.split()[-1].lower() == "true"
    assert SECRET not in server.output


def test_every_variable_in_the_source_and_the_example_is_known():
    flags = [flag.opts[0][2:] for flag in get_command(app).commands["serve"].params]
    keys = [*flags, *settings.SECRETS, *settings.SIZES, *settings._OTHERS]
    files = [*ROOT.glob("collector/**/*.py"), ROOT / ".env.example", ROOT / "docker-compose.yml"]
    used = {name for file in files for name in re.findall(r"SPANSCORE_[A-Z_]+", file.read_text())}
    assert used - set(map(settings.variable, keys)) == set()
