"""What a failed attempt means: whether to try again, and what to tell the user."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass

from spanscore.llm.calls import Misconfigured, ModelError, Unavailable
from spanscore.llm.redaction import Redactor
from spanscore.llm.routes import OLLAMA, Route
from spanscore.retry_after import retry_after

_LONGEST_QUOTE = 300

# Statuses alone do not tell: Gemini refuses a key with 400, and OpenAI an empty account with 429.
_BAD_KEY = re.compile(r"api.key.(not.valid|invalid|expired)|(incorrect|invalid) api key", re.I)
_NO_CREDIT = re.compile(r"insufficient.(quota|credits|balance)|credit balance is too low", re.I)
_NO_MODEL = re.compile(
    r"model_not_found|(invalid|unknown|unsupported) model|not a valid model"
    r"|model \S+ (does not exist|(is )?not found)",
    re.I,
)
_TOO_LONG = re.compile(r"context.?(length|window|size)|(prompt|input) is too long", re.I)
_FILTERED = re.compile(r"content.?(policy|filter|management)|flagged", re.I)
_PARAMETERS = {
    "response_format": re.compile(r"response.?format|json.?schema|structured.output|grammar", re.I),
    "temperature": re.compile(r"\btemperature\b"),
    "seed": re.compile(r"\bseed\b"),
}


@dataclass
class Failure(Exception):
    """One attempt's end, as the provider or the network told it. It may hold a key."""

    said: str
    status: int | None = None  # None if no answer came
    retry_after: float | None = None
    maybe_billed: bool = False
    sent: frozenset[str] = frozenset()  # the request's parameters

    @property
    def refused(self) -> set[str]:
        """The parameters that the provider complains of, and that a request can do without."""
        if self.status not in (400, 422, 500, 501):
            return set()
        named = {name for name, pattern in _PARAMETERS.items() if pattern.search(self.said)}
        return named & self.sent


def failure_of(error: BaseException, sent: frozenset[str]) -> Failure:
    """Read from an error's causes: litellm reports even a refused connection as HTTP 500."""
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    for cause in reversed(causes):
        kinds = {kind.__name__ for kind in type(cause).__mro__}  # of httpx, and of its fork
        if "HTTPStatusError" in kinds:
            response = vars(cause)["response"]
            status, wait = response.status_code, retry_after(response.headers)
            return Failure(
                response.text, status, wait, maybe_billed=status in (504, 524), sent=sent
            )
        if kinds & {"ConnectError", "ConnectTimeout", "ProxyError"}:
            return Failure(str(cause) or type(cause).__name__)
        if "TransportError" in kinds:
            return Failure(str(cause) or type(cause).__name__, maybe_billed=True)
    # Either litellm refused to send the request, or it could not read the answer.
    said = str(error).partition("Traceback")[0]
    if 400 <= (status := getattr(error, "status_code", None) or 500) < 500:
        return Failure(said, status, sent=sent)
    return Failure(said, maybe_billed=True)


def diagnose(failure: Failure, route: Route, model: str, redactor: Redactor) -> ModelError:
    """The error for a failure, with keys hidden."""
    kind, problem = _meaning(failure, route)
    where = f" at {route.endpoint}" if route.endpoint else ""
    quote = failure.said
    with suppress(ValueError, LookupError, TypeError):
        quote = str(json.loads(quote)["error"]["message"])
    quote = redactor.error(quote)
    quote = " ".join("".join(c if c.isprintable() else " " for c in quote[:2000]).split())
    quote = quote if len(quote) <= _LONGEST_QUOTE else quote[:_LONGEST_QUOTE] + "…"
    status = f"HTTP {failure.status}: " if failure.status else ""
    return kind(f"The model {model}{where} {problem} ({status}{quote})")


def _meaning(failure: Failure, route: Route) -> tuple[type[ModelError], str]:
    # A complaint about a request's form quotes the request, whose words say nothing of the model.
    status, said = failure.status, re.sub(r'"input"\s*:.*', "", failure.said, flags=re.DOTALL)
    said = "" if status == 422 and not _TOO_LONG.search(said) else said
    key = "api_key" if route.key else route.key_variable
    if status is None:
        if failure.maybe_billed:
            return Unavailable, "gave no usable answer."
        return Unavailable, "cannot be reached. Check its address, and that the server is running."
    if status == 402 or _NO_CREDIT.search(said):
        return Misconfigured, "has no quota left. Add credit to the account, or use another model."
    if status == 401 or _BAD_KEY.search(said):
        return Misconfigured, f"refused the key. Check {key}."
    if status == 429:
        return Unavailable, "is over its rate limit. Set requests_per_minute, or try later."
    if status == 413 or _TOO_LONG.search(said):
        return ModelError, "cannot take so long a prompt. Shorten it, or use a larger model."
    if status >= 500 or status in (408, 409):
        return Unavailable, "failed to answer. Try later."
    if _FILTERED.search(said):
        return ModelError, "stopped this prompt with its content filter."
    if status == 403:
        return Misconfigured, f"is not open to this key. Check the permissions of {key}."
    if status in (404, 405) or _NO_MODEL.search(said):
        if route.provider == OLLAMA:
            return Misconfigured, f"was not found. Check the name, or: ollama pull {route.name}"
        address = " and the address, which usually ends in /v1" if route.address else ""
        return Misconfigured, f"was not found. Check the name{address}."
    return ModelError, "refused the request."
