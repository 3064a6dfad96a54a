"""A target that is an HTTP endpoint. Its spans come by themselves, to a fixed port."""

import json
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx

from spanscore.errors import PackError
from spanscore.evals.packs.keys import VARIABLE
from spanscore.evals.packs.target import Target
from spanscore.evals.targets.calls import MAX_ANSWER_BYTES, TOO_LONG, Call, Failed, Line
from spanscore.evals.targets.inbox import Inbox
from spanscore.evals.targets.receiver import Receiver
from spanscore.otlp.addresses import THIS_MACHINE

PATIENCE = 7.0  # exporters send every 5 s


class EndpointCaller:
    def __init__(self, target: Target) -> None:
        self._target, self._port = target, target.spec.port
        self._receiver = Receiver(Inbox(shared=True))
        try:
            self._url = httpx.URL(_filled(target.spec.url or ""))
        except httpx.InvalidURL:
            raise PackError("target.url is no address. Write http://HOST:PORT/PATH.") from None
        self._client = httpx.AsyncClient(
            headers={"content-type": "application/json"},
            timeout=None,
            # A kept connection may be closing, and a call cannot safely be sent again.
            limits=httpx.Limits(max_keepalive_connections=0),
            trust_env=self._url.host not in THIS_MACHINE,
        )
        written = target.spec.headers.items()
        self._client.headers.update({k.encode(): _filled(v).encode() for k, v in written})
        self.patience = PATIENCE if self._port else 0.0
        self.no_spans = (
            f"Have the server export OTLP to http://127.0.0.1:{self._port}, and continue the trace "
            "in the traceparent header."
            if self._port
            else "Set target.port to a free port, and have the server export OTLP to it."
        )

    async def open(self) -> None:
        if self._port:
            await self._receiver.open(self._port)

    async def close(self) -> None:
        await self._receiver.close()
        await self._client.aclose()

    @asynccontextmanager
    async def line(self) -> AsyncIterator[Line]:
        yield Line(self._receiver.inbox, self._send)

    async def _send(self, call: Call) -> Any:
        content, headers = json.dumps(self._body(call)), {"traceparent": call.traceparent}
        body = bytearray()
        try:
            async with self._client.stream(
                "POST", self._url, content=content, headers=headers
            ) as response:
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > MAX_ANSWER_BYTES:
                        raise Failed(TOO_LONG)
        except httpx.HTTPError as error:
            raise Failed(
                f"There is no answer from {self._url.netloc.decode()}: "
                f"{str(error).rstrip('.') or type(error).__name__}. "
                "Start the server, or mend target.url and target.headers."
            ) from None
        text = body.decode(response.encoding or "utf-8", errors="replace").strip()
        if not response.is_success:
            status = f"{response.status_code} {response.reason_phrase}".strip()
            if elsewhere := response.headers.get("location"):
                text = f"Redirects are not followed. Mend target.url: it leads to {elsewhere}"
            raise Failed(f"The server answered {status}. {text}")
        is_json = "json" in response.headers.get("content-type", "")
        return _unquoted(text) if is_json and text else text or None

    def _body(self, call: Call) -> Any:
        target = self._target
        handed = {"prompt": call.prompt, "model": target.model, "settings": target.spec.settings}
        if target.body:
            return target.body.for_item(call.item, **handed)
        return {"input": call.item.input} | {k: value for k, value in handed.items() if value}


def _filled(written: str) -> str:
    def value(variable: re.Match[str]) -> str:
        if not (found := os.environ.get(variable[1], "").strip()):
            raise PackError(f"The target uses {variable[0]}. Set it in the environment or in .env.")
        return found

    return VARIABLE.sub(value, written)


def _unquoted(text: str) -> str | None:
    """A body that is one JSON string, or null, stands for that."""
    try:
        return json.loads(text) if text.startswith('"') or text == "null" else text
    except ValueError:
        return text
