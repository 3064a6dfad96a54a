"""MLflow, Phoenix and agentevals: how each is installed, started, sent to and read back."""

import os
import socket
import sqlite3
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import psutil
from harness import Failure, PeakMemory, kill, wait_until

_NO_TELEMETRY = {"DO_NOT_TRACK": "true", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
_PORTS = ("web", "otlp", "grpc")


@dataclass(frozen=True)
class Rival:
    """The command and the variables may name a free port: {web}, {otlp} or {grpc}."""

    name: str
    requirements: tuple[str, ...]
    command: str
    spans: int  # its share of the load: what it takes in half a minute or so
    database: str | None  # SQLite; without one, spans are kept in memory
    receives_at: str = "web"
    variables: Mapping[str, str] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return self.name.lower()

    @property
    def version(self) -> str:
        return self.requirements[0].partition("==")[2]


MLFLOW = Rival(
    "MLflow",
    ("mlflow==3.18.0",),
    "mlflow server --host 127.0.0.1 --port {web} --backend-store-uri sqlite:///mlflow.db",
    spans=15_000,
    database="mlflow.db",
    variables={"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""},
    headers={"x-mlflow-experiment-id": "0"},
)
PHOENIX = Rival(
    "Phoenix",
    (
        "arize-phoenix==20.26.1",
        "opentelemetry-sdk==1.45.0",
        "opentelemetry-exporter-otlp==1.45.0",
        "opentelemetry-semantic-conventions==0.66b0",
    ),
    "phoenix serve",
    spans=3_000,
    database="phoenix.db",
    variables={
        "PHOENIX_TELEMETRY_ENABLED": "false",
        "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
        "PHOENIX_HOST": "127.0.0.1",
        "PHOENIX_PORT": "{web}",
        "PHOENIX_GRPC_PORT": "{grpc}",
        "PHOENIX_WORKING_DIR": "{folder}",
    },
)
AGENTEVALS = Rival(
    "agentevals",
    ("agentevals-cli==0.11.0",),
    "agentevals serve --host 127.0.0.1 --port {web} --otlp-http-port {otlp}"
    " --otlp-grpc-port {grpc} --api-grpc-port 0",
    spans=49_000,  # it keeps 100 sessions, and each request is made one
    database=None,
    receives_at="otlp",
)
RIVALS = (MLFLOW, PHOENIX, AGENTEVALS)


def install(rival: Rival, environments: Path) -> None:
    home, wanted = environments / rival.key, "\n".join(rival.requirements)
    receipt = home / "installed.txt"
    if receipt.exists() and receipt.read_text() == wanted:
        return
    print(f"Installing {rival.name} {rival.version} in {home}", flush=True)
    pip = [str(home / "bin/python"), "-m", "pip", "install", "--quiet", "--no-compile"]
    for words in ([sys.executable, "-m", "venv", str(home)], [*pip, *rival.requirements]):
        if (done := subprocess.run(words, capture_output=True, text=True)).returncode:
            raise Failure(f"{rival.name} could not be installed:\n{done.stderr[-2000:]}")
    receipt.write_text(wanted)


@dataclass(frozen=True)
class Running:
    rival: Rival
    folder: Path
    addresses: Mapping[str, str]
    process: psutil.Process
    memory: PeakMemory
    client: httpx.Client

    @property
    def url(self) -> str:
        return self.addresses[self.rival.receives_at]

    def stored(self) -> int:
        """The spans that can be read back."""
        if self.rival.database:
            return self._value("select count(*) from spans")
        reply = self.client.get(f"{self.addresses['web']}/api/streaming/sessions")
        return sum(session["spanCount"] for session in reply.raise_for_status().json()["data"])

    def disk_bytes(self) -> int:
        """As after a checkpoint, so that its log does not count against it."""
        if not self.rival.database:
            return 0
        return self._value("select page_count * page_size from pragma_page_count, pragma_page_size")

    def _value(self, sql: str) -> int:
        address = f"{(self.folder / str(self.rival.database)).as_uri()}?mode=ro"
        with closing(sqlite3.connect(address, uri=True, timeout=60)) as connection:
            return int(connection.execute(sql).fetchone()[0])


@contextmanager
def running(rival: Rival, environments: Path, folder: Path) -> Iterator[Running]:
    """With its default storage, in `folder`, and none of the caller's variables."""
    ports, programs = _free_ports(), environments / rival.key / "bin"
    variables = {
        "PATH": f"{programs}{os.pathsep}{os.defpath}",
        "HOME": str(folder),
        **_NO_TELEMETRY,
        **{name: value.format(folder=folder, **ports) for name, value in rival.variables.items()},
    }
    words, log = rival.command.format(**ports).split(), folder / "output.txt"
    addresses = {name: f"http://127.0.0.1:{port}" for name, port in ports.items()}
    with (
        log.open("w") as output,
        httpx.Client(timeout=60, trust_env=False) as client,
        subprocess.Popen(words, cwd=folder, env=variables, stdout=output, stderr=output) as child,
    ):

        def answers() -> bool:
            if child.poll() is not None:
                raise Failure(f"it did not start:\n{log.read_text()[-2000:]}")
            with suppress(httpx.TransportError):
                return all(client.get(addresses[name]) for name in ("web", rival.receives_at))
            return False

        process = psutil.Process(child.pid)
        try:
            wait_until(answers, f"{rival.name} to start")
            yield Running(rival, folder, addresses, process, PeakMemory(child.pid), client)
        finally:
            kill(process)


def _free_ports() -> dict[str, int]:
    with ExitStack() as held:
        return {
            name: held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for name in _PORTS
        }
