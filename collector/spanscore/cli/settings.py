"""Settings: a flag beats the environment, which beats `.env`, which beats the file of settings.

The flags of `serve` are the one list of them. Each is also a variable and a key of the file.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import typer

from spanscore.cli.terminal import warn
from spanscore.errors import SpanscoreError
from spanscore.evals.sizes import in_bytes
from spanscore.evals.wording import suggestion

PREFIX = "SPANSCORE_"

# These are never flags. The code that needs one reads its variable.
SECRETS: tuple[str, ...] = ("token", "member-token", "ingest-token", "forward-headers")
SIZES = ("memory-limit", "scorer-memory")
# The flags that bear on other commands too, which read their variables.
SHARED = ("db", "redact-key", "redact-pattern", "no-content", "scorer-timeout")
# Variables that are no settings: those that a target is handed, and two that point at data.
_OTHERS = ("config", "item-id", "prompt", "model", "settings", "bbq-url", "test-data")
_DESTINATIONS = range(1, 17)  # each of several that spans or scores go to has headers of its own
SECRETS += tuple(f"forward-headers-{number}" for number in _DESTINATIONS)
_SOURCES = "spanscore.sources"


class _Given(NamedTuple):
    value: str | list[str]
    source: str
    folder: Path | None = None  # that of the file, if that is where it is from


def variable(key: str) -> str:
    return PREFIX + key.upper().replace("-", "_")


def for_server(ctx: typer.Context, config: Path | None) -> None:
    """Make what the environment and the file say the defaults of the flags."""
    flags = _flags(ctx)
    given = _gather(ctx, config, wanted=lambda key: True, notes_strangers=True)
    ctx.default_map = {flags[key].name: one.value for key, one in given.items() if key in flags}
    _export({key: one for key, one in given.items() if key not in flags})


def for_command(ctx: typer.Context) -> None:
    """Put what the file says in the environment, as far as it concerns any command."""
    _export(_gather(ctx, None, wanted=(*SECRETS, *SIZES, *SHARED).__contains__))


@contextmanager
def naming_sources(ctx: typer.Context) -> Iterator[None]:
    """Add to an error where the settings that it speaks of were made."""
    try:
        yield
    except SpanscoreError as error:
        said = set(re.findall(r"[\w-]+", str(error)))
        notes = [
            f"{key} is set by {source}."
            for key, source in ctx.meta.get(_SOURCES, {}).items()
            if said & {f"--{key}", variable(key)} - {source} and not is_typed(ctx, key)
        ]
        raise type(error)("\n".join([str(error), *notes])) from None


def is_typed(ctx: typer.Context, key: str) -> bool:
    source = ctx.get_parameter_source(key.replace("-", "_"))
    return source is not None and source.name == "COMMANDLINE"


def _flags(ctx: typer.Context) -> dict[str, Any]:
    top: Any = ctx.find_root().command
    flags = {flag.opts[0].removeprefix("--"): flag for flag in top.commands["serve"].params}
    del flags["config"]
    return flags


def _gather(
    ctx: typer.Context,
    config: Path | None,
    wanted: Callable[[str], bool],
    *,
    notes_strangers: bool = False,
) -> dict[str, _Given]:
    """Raises all the problems at once."""
    flags, problems = _flags(ctx), list[str]()
    keys = [*flags, *SECRETS, *SIZES]
    given = _in_environment(keys, problems.append, warn if notes_strangers else lambda note: None)
    if named := config or os.environ.get(variable("config")):
        given = _in_file(_at_home(str(named)), keys, problems.append) | given
    checked = {}
    for key in filter(wanted, given):
        try:
            checked[key] = _checked(ctx, key, given[key], flags.get(key))
        except (typer.BadParameter, ValueError) as error:
            name = f" {key}:" if given[key].folder else ""
            problems.append(f"{given[key].source}:{name} {getattr(error, 'message', error)}")
    if problems:
        raise SpanscoreError("\n".join(problems))
    ctx.meta[_SOURCES] = {key: one.source for key, one in checked.items()}
    return checked


def _in_environment(
    keys: list[str], on_problem: Callable[[str], None], on_stranger: Callable[[str], None]
) -> dict[str, _Given]:
    from spanscore.llm.environment import load_env

    def drop_empty() -> None:
        for name in map(variable, [*keys, "config"]):
            if not os.environ.get(name, "").strip():
                os.environ.pop(name, None)

    drop_empty()  # or an empty one would hide that of .env
    inherited = set(os.environ)
    load_env()
    drop_empty()
    by_variable, given = {variable(key): key for key in (*keys, *_OTHERS)}, {}
    for name, value in os.environ.items():
        source = name if name in inherited else f"{name} in .env"
        if (key := by_variable.get(name)) in keys:
            given[key] = _Given(value, source)
        elif name.startswith(PREFIX) and not key and value:
            own = [one.removeprefix(PREFIX) for one in by_variable]
            if hint := suggestion(name.removeprefix(PREFIX), own).replace("'", f"'{PREFIX}", 1):
                on_problem(f"{source}: unknown setting{hint}")
            else:
                on_stranger(f"{source} is no setting, and is ignored.")
    return given


def _in_file(path: Path, keys: list[str], on_problem: Callable[[str], None]) -> dict[str, _Given]:
    from spanscore.cli.settings_file import read_entries

    given = {}
    for key, value, source in read_entries(path, keys, on_problem):
        if value:
            given[key] = _Given(value, source, path.absolute().parent)
        elif key in SECRETS or key.startswith("redact"):  # going without would be no small slip
            on_problem(f"{source}: {key} is empty; put a value that starts with # or & in quotes")
    return given


def _checked(ctx: typer.Context, key: str, given: _Given, flag: Any) -> _Given:
    """With its value as a flag would be given it."""

    def placed(text: str) -> str:
        return _beside(given.folder, text, flag.metavar) if flag and given.folder else text.strip()

    value = given.value
    if flag and flag.multiple:
        members = value.split(_separator(key)) if isinstance(value, str) else value
        value = [
            one.strip("\r\n") if flag.metavar == "REGEX" else placed(one)
            for one in members
            if one.strip()
        ]
    elif isinstance(value, list):
        raise ValueError("it takes one value, not a list")
    else:
        value = placed(value)
    if flag and isinstance(taken := flag.process_value(ctx, value), bool):
        value = str(taken).lower()
    if key in SIZES:
        in_bytes(str(value), least="64MB")
    return given._replace(value=value)


def _beside(folder: Path, text: str, metavar: str | None) -> str:
    from spanscore.evals.packs import builtin_packs

    text = text.strip()
    if metavar == "STORE":  # as text, since a path would lose the slash that makes it a folder
        return text if "://" in text else os.path.join(folder, os.path.expanduser(text))  # noqa: PTH111, PTH118
    is_path = metavar in ("FILE", "DIR") or (metavar == "PACK" and text not in builtin_packs())
    return str(folder / _at_home(text)) if is_path else text


def _at_home(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's raises for an unknown user)


def _separator(key: str) -> str:
    return "\n" if key == "redact-pattern" else ","  # a pattern may hold commas


def _export(given: dict[str, _Given]) -> None:
    for key, (value, _, _) in given.items():
        os.environ[variable(key)] = value if isinstance(value, str) else _separator(key).join(value)
