"""One request through litellm. Nothing else imports it, and importing this takes seconds."""

import gc
import json
import logging
import os
import re
from collections.abc import Set
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

import httpx

from spanscore.llm.budget import DEFAULT_MAX_TOKENS, estimate
from spanscore.llm.calls import Misconfigured, Reply, Request
from spanscore.llm.failures import Failure, failure_of
from spanscore.llm.routes import OLLAMA, Route

# Left alone, litellm fetches tables from GitHub and loads any `.env` in a folder above its own.
os.environ["LITELLM_MODE"] = "PRODUCTION"
for _table in ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS"):
    os.environ[f"LITELLM_LOCAL_{_table}"] = "True"

# These log addresses and replies, which may hold keys. Others' use of them is left alone.
_sending = ContextVar("sending", default=False)
for _logger in ("LiteLLM", "openai._base_client", "httpx", "httpx2"):
    logging.getLogger(_logger).addFilter(lambda _: not _sending.get())

import litellm  # noqa: E402

litellm.suppress_debug_info = True
vars(litellm)["DEFAULT_MAX_RETRIES"] = 0  # for embeddings, it reads max_retries=0 as unset
litellm.disable_hf_tokenizer_download = True
litellm.disable_aiohttp_transport = True  # its sessions complain at exit unless they are closed

# Its first call imports much more, which would count against a timeout. This one sends nothing.
litellm.completion("openai/gpt-4o-mini", [{"role": "user", "content": ""}], mock_response="Ready")
gc.freeze()  # or each full collection walks all that was just imported, and stalls every call

# Spares each call litellm's own records, a seventh of its work. It is private, so it may go away.
_unrecorded = getattr(litellm.utils, "is_internal_call", ContextVar[bool]("unrecorded"))

_SELF_HOSTED = {"azure", "azure_ai", "hosted_vllm", "litellm_proxy", "lm_studio", "openai_like"}
_NO_KEY = "not-needed"  # OpenAI's SDK sends no request without one


class Provider:
    """A model that litellm reaches. Raises Misconfigured for what can be told without a call."""

    def __init__(self, route: Route) -> None:
        self.route = route = with_provider(route)
        _check_address(route)
        self._target = _ollama(route) if route.provider == OLLAMA else _target(route)
        prices = litellm.model_cost
        self._known = prices.get(self._target["model"]) or prices.get(route.name) or {}

    async def send(self, request: Request, without: Set[str]) -> Reply:
        options = {} if request.embedding else self._options(request)
        options = {k: v for k, v in options.items() if v is not None and k not in without}
        arguments = self._target | options
        # The caller's timeout is the one that counts, and so are its retries.
        arguments |= {"timeout": request.model.timeout + 1, "max_retries": 0, "drop_params": True}
        sending, unrecorded = _sending.set(True), _unrecorded.set(True)
        try:
            return await (_embed if request.embedding else _complete)(request, arguments)
        except Failure:
            raise
        except Exception as error:
            raise failure_of(error, frozenset(options)) from None
        finally:
            _sending.reset(sending)
            _unrecorded.reset(unrecorded)

    def _options(self, request: Request) -> dict[str, Any]:
        options: dict[str, Any] = {
            "temperature": request.temperature,
            "seed": request.seed,
            "max_tokens": request.max_tokens,
        }
        if request.max_tokens is None and estimate(request).at_most_usd is not None:
            longest = self._known.get("max_output_tokens") or DEFAULT_MAX_TOKENS
            options["max_tokens"] = min(longest, DEFAULT_MAX_TOKENS)
        if request.schema and (not self._known or self._known.get("supports_response_schema")):
            schema = json.loads(json.dumps(request.schema))  # litellm edits it in place
            strict = schema.get("type") == "object" and _is_strict(schema)
            shape = {"name": "reply", "schema": schema, "strict": strict}
            options["response_format"] = {"type": "json_schema", "json_schema": shape}
        return options


async def _complete(request: Request, arguments: dict[str, Any]) -> Reply:
    messages = [{**each, "content": _encodable(each["content"])} for each in request.messages]
    response = await litellm.acompletion(messages=messages, **arguments)
    choice, usage = response.choices[0], getattr(response, "usage", None)
    text = _encodable(choice.message.content or "")
    if choice.finish_reason == "content_filter" and not text:
        raise Failure("finish_reason: content_filter", 200, maybe_billed=True)
    # litellm writes 0 where the provider gave no counts.
    counts = (usage.prompt_tokens, usage.completion_tokens) if usage and usage.total_tokens else ()
    return Reply(text, response.model, choice.finish_reason, *counts)


async def _embed(request: Request, arguments: dict[str, Any]) -> Reply:
    text = _encodable(request.messages[-1]["content"])
    response = await litellm.aembedding(input=[text], **arguments)
    vector = [float(number) for number in response.data[0]["embedding"]]
    tokens = getattr(response.usage, "prompt_tokens", None) or None
    return Reply(json.dumps(vector), response.model, input_tokens=tokens)


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _is_strict(schema: Any) -> bool:
    """Whether OpenAI can enforce it: every object is closed, and requires all its properties."""
    if isinstance(schema, list):
        return all(map(_is_strict, schema))
    if not isinstance(schema, dict):
        return True
    if schema.get("type") == "object" or "properties" in schema:
        optional = set(schema.get("properties", ())) - set(schema.get("required", ()))
        if optional or schema.get("additionalProperties") is not False:
            return False
    return not schema.keys() & {"allOf", "oneOf", "not"} and _is_strict(list(schema.values()))


def with_provider(route: Route) -> Route:
    name = f"{route.provider}/{route.name}".removeprefix("/")
    if not route.name:
        raise Misconfigured(f"'{name}' names no model. Write one as openai/gpt-4o-mini.")
    if route.provider in litellm.provider_list:
        return route
    if route.provider and route.address:
        return replace(route, provider="openai", name=name)  # such as Qwen/Qwen3-8B
    try:
        bare, provider, *_ = litellm.get_llm_provider(name)
    except litellm.exceptions.BadRequestError:
        raise Misconfigured(
            f"No provider is known for the model {name}. Write it as PROVIDER/MODEL, such as "
            "openai/gpt-4o-mini or ollama/llama3.2. For a server of your own, set "
            f"OPENAI_BASE_URL and write openai/{name}."
        ) from None
    return replace(route, provider=provider, name=bare)


def _check_address(route: Route) -> None:
    model = f"{route.provider}/{route.name}"
    if route.address is None:
        if route.provider in _SELF_HOSTED:
            variable = f"{route.provider.upper()}_API_BASE"
            raise Misconfigured(f"The model {model} needs an address. Set {variable} or api_base.")
        return
    try:
        url = httpx.URL(route.address)
        usable = url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16
    except httpx.InvalidURL:
        usable = False
    if not usable:
        raise Misconfigured(
            f"The address of the model {model} is not a URL. Write it as http://localhost:8080/v1."
        )
    if url.query and route.provider == "openai":
        raise Misconfigured(
            f"The address of the model {model} cannot have a query. Give a key as api_key."
        )


def _target(route: Route) -> dict[str, Any]:
    model = f"{route.provider}/{route.name}"
    key = route.key or os.environ.get(route.key_variable)
    if not key and route.address and route.provider == "openai":
        key = _NO_KEY
    if not key and not route.address and (variables := _missing_keys(model, route.key_variable)):
        raise Misconfigured(
            f"The model {model} needs a key. Set {variables}, in the environment or in .env."
        )
    if key and not re.fullmatch(r"[ -~]*", key := key.strip()):
        raise Misconfigured(f"The key for {model} holds a character that no key has. Copy it anew.")
    return {"model": model, "api_base": route.address, "api_key": key}


def _missing_keys(model: str, usual: str) -> str:
    """Clouds that find credentials in other ways, such as Bedrock, are left to the first call."""
    missing = litellm.utils.validate_environment(model)["missing_keys"]
    keys = [name for name in missing if name.endswith(("_API_KEY", "_API_TOKEN"))]
    return " or ".join(keys) or (usual if os.environ.get(usual) == "" else "")


def _ollama(route: Route) -> dict[str, Any]:
    """By Ollama's OpenAI API: for its own, litellm makes further requests that block the loop."""
    address = (route.address or "").rstrip("/").removesuffix("/v1") + "/v1"
    key = route.key or os.environ.get(route.key_variable) or _NO_KEY
    return {"model": f"openai/{route.name}", "api_base": address, "api_key": key}
