"""A target that is a command: a process for each item, with the input on standard input."""

import asyncio
import json
import os
import shutil
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from functools import partial

from spanscore.errors import PackError
from spanscore.evals.packs.target import Target
from spanscore.evals.targets.calls import MAX_ANSWER_BYTES, TOO_LONG, Call, Failed, Line
from spanscore.evals.targets.inbox import Inbox
from spanscore.evals.targets.receiver import Receiver
from spanscore.llm.books import to_the_end
from spanscore.tokens import Role

_KEPT_ERROR_BYTES = 16_000
_SHOWN_ERROR_LINES = 12
# These are for another backend, for another call, or for people.
_NOT_INHERITED = (
    "OTEL_EXPORTER_OTLP_",
    "OTEL_SDK_DISABLED",
    "TRACESTATE",
    "SPANSCORE_PROMPT",
    "SPANSCORE_MODEL",
    Role.ADMIN.variable,
    Role.MEMBER.variable,
)


class CommandCaller:
    """Each process under way has a receiver to itself, so whatever comes there is its own."""

    no_spans = (
        "A Python agent can call spanscore.adopt_trace(). Any other has to export OTLP to "
        "OTEL_EXPORTER_OTLP_ENDPOINT, and flush before it exits."
    )
    patience = 0.0

    def __init__(self, target: Target) -> None:
        self._target = target
        self._receivers: list[Receiver] = []
        self._idle: list[Receiver] = []
        program = target.arguments[0]
        if not shutil.which(target.folder / program if os.sep in program else program):
            raise PackError(
                f"The target's program {program!r} is not found, or cannot be run. "
                "Put it on the PATH, or give its path, starting at the pack."
            )

    async def open(self) -> None:
        if self._target.spec.port:
            await self._receiver(self._target.spec.port)

    async def close(self) -> None:
        await asyncio.gather(*(receiver.close() for receiver in self._receivers))

    @asynccontextmanager
    async def line(self) -> AsyncIterator[Line]:
        if self._target.spec.port:
            yield Line(self._receivers[0].inbox, partial(self._send, self._receivers[0]))
            return
        receiver = self._idle.pop() if self._idle else await self._receiver(0)
        receiver.inbox = Inbox()
        try:
            yield Line(receiver.inbox, partial(self._send, receiver))
        finally:
            self._idle.append(receiver)

    async def _receiver(self, port: int) -> Receiver:
        self._receivers.append(receiver := Receiver(Inbox()))
        await receiver.open(port)
        return receiver

    async def _send(self, receiver: Receiver, call: Call) -> str | None:
        child = _Child((call.item.input or "").encode(errors="replace"))
        starting = asyncio.ensure_future(
            asyncio.get_running_loop().subprocess_exec(
                lambda: child,
                *self._target.arguments,
                cwd=self._target.folder,
                env=self._environment(call, receiver.url),
                start_new_session=True,
            )
        )
        try:
            await to_the_end(starting)
            await child.done.wait()
        except (OSError, ValueError) as error:
            raise Failed(f"The command could not be started: {error}.") from None
        except asyncio.CancelledError:
            call.last_words = child.last_words()
            raise
        finally:
            await to_the_end(asyncio.ensure_future(child.end()))
            receiver.inbox.fault = receiver.refusal
        return child.answer()

    def _environment(self, call: Call, url: str) -> dict[str, str]:
        own = {
            "TRACEPARENT": call.traceparent,
            "OTEL_EXPORTER_OTLP_ENDPOINT": url,
            "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
            "OTEL_TRACES_EXPORTER": "otlp",
            "OTEL_LOGS_EXPORTER": "otlp",
            "OTEL_TRACES_SAMPLER": "always_on",
            "OTEL_BSP_SCHEDULE_DELAY": "200",
            "OTEL_BLRP_SCHEDULE_DELAY": "200",
            "SPANSCORE_ITEM_ID": call.item.id,
            "SPANSCORE_PROMPT": call.prompt,
            "SPANSCORE_MODEL": self._target.model,
            "SPANSCORE_SETTINGS": json.dumps(self._target.spec.settings),
        }
        direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        if direct != "*":
            own["no_proxy"] = own["NO_PROXY"] = ",".join(filter(None, [direct, "127.0.0.1"]))
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(_NOT_INHERITED)}
        return inherited | {name: value for name, value in own.items() if value is not None}


class _Child(asyncio.SubprocessProtocol):
    """Unlike asyncio's Process, it does not wait for descendants that still hold its pipes."""

    def __init__(self, input_: bytes) -> None:
        self.done = asyncio.Event()
        self._input, self._output, self._errors = input_, bytearray(), b""
        self._drained = asyncio.Event()
        self._process: asyncio.SubprocessTransport | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        self._process, stdin = transport, transport.get_pipe_transport(0)
        assert isinstance(stdin, asyncio.WriteTransport)
        stdin.write(self._input)
        stdin.close()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self._errors = (self._errors + data)[-_KEPT_ERROR_BYTES:]
        elif len(self._output) > MAX_ANSWER_BYTES:
            self.done.set()
        else:
            self._output += data

    def process_exited(self) -> None:
        self.done.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._drained.set()

    async def end(self) -> None:
        """Kill it, with all that it has started."""
        if self._process:
            with closing(self._process), suppress(TimeoutError):
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.get_pid(), signal.SIGKILL)
                await asyncio.wait_for(self._drained.wait(), 1)

    def answer(self) -> str | None:
        assert self._process
        if len(self._output) > MAX_ANSWER_BYTES:
            raise Failed(f"{TOO_LONG} Logs belong on standard error.")
        if code := self._process.get_returncode():
            how = f"exited with {code}" if code > 0 else f"was ended by signal {-code}"
            raise Failed(f"The command {how}.{self.last_words()}")
        return self._output.decode("utf-8-sig", errors="replace").strip() or None

    def last_words(self) -> str:
        lines = self._errors.decode(errors="replace").strip().splitlines()[-_SHOWN_ERROR_LINES:]
        return "\n".join([" Its standard error ends:", *lines]) if lines else ""
