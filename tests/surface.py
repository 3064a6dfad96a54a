"""The public surface, as a line for each promise. docs/compatibility.md says what is promised.

python -m tests.surface

adds what is new to surface.txt. It never takes a line out: what was released has to stay.
"""

import inspect
from enum import EnumType
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, get_args, get_origin

from typer.core import TyperArgument
from typer.main import get_command

import spanscore
from spanscore.analysis.schemas import SCHEMAS
from spanscore.cli import app, settings
from spanscore.evals.item import TargetCall
from spanscore.evals.packs import builtin_packs, load_pack
from spanscore.otlp import http
from spanscore.web.dashboards.relations import RELATIONS
from spanscore.web.dashboards.spec import Outline, Panel
from tests.server import Server
from tests.support import ROOT

LIST = Path(__file__).with_name("surface.txt")
_MADE_BY_USERS = ("Item", "Score", "Template")


def promised():
    return set(LIST.read_text(encoding="utf-8").splitlines())


def current(folder):
    with Server(folder / "surface.duckdb", "--no-scoring") as server:
        served = [*_http(server), *_sql(server)]
    return {*python(), *_command_line(), *_files(), *served}


def commands():
    top = get_command(app).commands
    groups = {name: group.commands for name, group in top.items() if hasattr(group, "commands")}
    under = {f"{name} {own}": one for name, group in groups.items() for own, one in group.items()}
    return top | under


def python():
    for name in spanscore.__all__:
        yield f"python {name}"
        if name in _MADE_BY_USERS or not inspect.isclass(getattr(spanscore, name)):
            yield from _signature(name, getattr(spanscore, name))
    run = spanscore.evaluate("agent-health", ROOT / "examples/traces.json", min_pass_rate=0.5)
    for owner, example in _examples(run).items():
        for name in _public(example):
            yield f"python {owner}.{name}"
            if callable(getattr(type(example), name, None)):
                yield from _signature(f"{owner}.{name}", getattr(example, name))
    yield from _signature("Sql", spanscore.Sql(run.scored[0].item))
    yield from (
        f"python Run.to_dict() {key}"
        for key in _keys(run.to_dict() | {"stages": {}, "manifest": {}})
    )


def _examples(run):
    """An object of each class that users get, under the way in which they get it."""
    item, results = scored = run.scored[0]
    trace = item.trace
    [call, *_] = (call for one, _ in run.scored for call in one.trace.tool_calls if call.definition)
    [message] = call.requested_by.output_messages
    exported = [
        *(run, scored, item, trace, trace.root, trace.spans, spanscore.Session("", [trace])),
        *(call, call.definition, call.requested_by, message, spanscore.Document("", "", "", 0)),
        *(spanscore.Score(True), spanscore.Template(""), spanscore.PackFile("", "")),
        *(spanscore.Judge(None, None, None), spanscore.Embedder(None, None, None)),
    ]
    return {type(one).__name__: one for one in exported} | {
        "Run.totals": run.totals,
        "Run.gate": run.gate,
        "Run.gate.checks[]": run.gate.checks[0],
        "Run.spending": run.spending,
        "Scored.results[]": results[0],
        "Item.target_call": TargetCall(),
        "Message.tool_calls[]": message.tool_calls[0],
    }


def _public(example):
    inherited = dir(list) if isinstance(example, list | tuple) else ()
    names = [name for name in dir(example) if name[0] != "_" and name not in inherited]
    if type(example).__name__ in spanscore.__all__:
        return names
    return [name for name in names if not callable(getattr(example, name))]


def _signature(name, function):
    """What it needs, and then each argument that it may be given, with its place if it has one."""
    parameters = list(inspect.signature(function).parameters.values())
    starred = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    needed = [one for one in parameters if one.default is one.empty and one.kind not in starred]
    yield f"python {name}({', '.join(one.name for one in needed)})"
    for place, one in enumerate(parameters):
        if one.kind in starred:
            yield f"python {name}({one.replace(annotation=one.empty)})"
        elif one not in needed:
            yield f"python {name}({one.name}=)" + f" at {place}" * (one.kind != one.KEYWORD_ONLY)


def _keys(mapping):
    for key, value in mapping.items():
        yield key
        yield from (f"{key}.{inner}" for inner in _keys(value)) if isinstance(value, dict) else ()


def _command_line():
    for name, command in commands().items():
        yield f"command {name}"
        arguments = [one for one in command.params if isinstance(one, TyperArgument)]
        for one in command.params:
            words = [f"argument {arguments.index(one)}"] if one in arguments else one.opts
            yield from (f"command {name} {word}" for word in words)
            choices = _choices(one.type_descriptor.annotation)
            yield from (f"command {name} {words[0]} = {choice}" for choice in choices)
    # Each flag of `serve` is a setting too.
    yield from (f"setting {key}" for key in (*settings.SECRETS[:4], *settings.SIZES))


def _choices(annotation):
    if isinstance(annotation, EnumType):
        return list(annotation)
    return get_args(annotation) if get_origin(annotation) is Literal else ()


def _files():
    schemas = {name: make() for name, make in SCHEMAS.items() if name != "manifest"}
    schemas |= {"dashboard": Outline.model_json_schema(), "panel": Panel.model_json_schema()}
    for name, schema in schemas.items():
        yield from (f"{name} {path}" for path in _paths(schema, schema.get("$defs")))
    yield from (f"dashboard name {name}" for name in RELATIONS if name.startswith("shown_"))
    for name in builtin_packs():
        yield from (f"built-in {name} {stage.name}" for stage in load_pack(name).stages)


def _paths(schema, parts, path="", within=()):
    """The keys and the choices of a JSON Schema. A plug-in's config goes under its name."""
    if not isinstance(schema, dict):
        return
    if (part := schema.get("$ref", "").rpartition("/")[2]) and part not in within:
        yield from _paths(parts[part], parts, path, (*within, part))
    choices = schema.get("enum", [schema["const"]] if "const" in schema else [])
    yield from (f"{path} = {choice}" for choice in choices if isinstance(choice, str))
    for key, inner in schema.get("properties", {}).items():
        yield (below := f"{path}.{key}".removeprefix("."))
        yield from _paths(inner, parts, below, within)
    yield from _paths(schema.get("additionalProperties"), parts, f"{path}.*", within)
    for inner in (*schema.get("anyOf", ()), *schema.get("allOf", ())):
        yield from _paths(inner, parts, path, within)
    for key in ("items", "else"):
        yield from _paths(schema.get(key), parts, path, within)
    for named in schema.get("if", {}).get("properties", {}).values():
        yield from _paths(schema["then"], parts, f"{path}[{named['const']}]", within)


def _http(server):
    yield from (f"http POST {route.path}" for route in http.routes(None) if route.path[-1] != "/")
    api = server.http.get("/openapi.json").json()
    for path, methods in api["paths"].items():
        for method, operation in methods.items():
            yield (route := f"http {method.upper()} {path}")
            bodies = {"request": operation.get("requestBody", {}), **operation["responses"]}
            for name, body in bodies.items():
                schema = body.get("content", {}).get("application/json", {}).get("schema")
                keys = _paths(schema, api["components"]["schemas"])
                yield from (f"{route} {name} {key}" for key in keys)
    for line in server.http.get("/metrics").text.splitlines():
        if line.startswith("# TYPE spanscore_"):
            yield f"metric {line.removeprefix('# TYPE ')}"


def _sql(server):
    for [view] in server.rows("SHOW TABLES"):
        columns = server.rows(f"DESCRIBE {view}")
        yield from (f"sql {view}.{name} {type_}" for name, type_, *_ in columns)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        old, now = promised(), current(Path(scratch))
    LIST.write_text("".join(f"{line}\n" for line in sorted(old | now)), encoding="utf-8")
    for sign, lines in (("added", now - old), ("GONE, but still promised", old - now)):
        print(*(f"{sign}: {line}\n" for line in sorted(lines)), sep="", end="")
