"""Jinja's sandbox, with an allowance of memory and time. docs/judges.md states the limits.

Whatever a template builds is counted in characters, and each count looks at the clock. A step that
could take much in one go is priced before it is taken.
"""

import inspect
import time
from collections.abc import Callable, ItemsView, Iterator, KeysView, Mapping, ValuesView
from contextvars import ContextVar
from functools import wraps
from itertools import chain
from typing import Any

from jinja2 import ChainableUndefined, Template, TemplateSyntaxError, Undefined, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace
from jinja2.visitor import NodeTransformer

from spanscore.evals.sandbox_prices import STEP, UNPRICED, filter_price, method_price, sign_price

MAX_SOURCE_CHARACTERS = 100_000
MAX_NUMBER_BITS = 4096

_BUILT_FOR_EACH_GIVEN = 5
_COUNTED = "counted "  # a filter that no template can spell
_JINJAS_OWN = ("_loop_vars", "_block_vars")
_COLLECTIONS = (list, tuple, set, KeysView, ValuesView, ItemsView)


class _Allowance:
    def __init__(self, characters: int, seconds: float) -> None:
        self._most = self._left = characters
        self._seconds, self._deadline = seconds, time.thread_time() + seconds

    def spend(self, characters: int) -> None:
        self._left -= characters
        if self._left < 0:
            raise OverflowError(f"what it builds is too large (over {self._most:,} characters)")
        if time.thread_time() > self._deadline:
            raise TimeoutError(f"it takes over {self._seconds:g} s")

    def size_of(self, value: Any) -> int:
        """About as long as it would print, or else just enough to be refused."""
        size, depth, level = 0, 0, [value]
        while level and size <= self._left:
            inner: list[Any] = []
            for part in level:
                before = len(inner)
                if isinstance(part, str):
                    size += len(part)
                elif isinstance(part, int):
                    size += part.bit_length() // 3
                elif isinstance(part, range):
                    size += len(part) * STEP
                elif isinstance(part, Mapping):
                    inner += chain(part, part.values())
                elif isinstance(part, _COLLECTIONS):
                    inner += part
                elif not isinstance(part, Undefined):
                    size += len(str(part))
                if (size := size + (len(inner) - before) * (STEP + depth)) > self._left:
                    break
            depth, level = depth + 1, inner
        return size


# Unset while a template compiles, which stops Jinja from working out constants there.
_allowance: ContextVar[_Allowance] = ContextVar("what the template may still take")


def filled_in(template: Template, values: Mapping[str, Any], most: int, seconds: float) -> str:
    """At most `most` characters, in that much processor time. Raises whatever the template does."""
    token = _allowance.set(_Allowance(most * _BUILT_FOR_EACH_GIVEN, seconds))
    try:
        text = template.render(values)
    except RecursionError as error:
        raise RecursionError("it calls itself without end").with_traceback(
            error.__traceback__
        ) from None
    finally:
        _allowance.reset(token)
    if len(text) > most:
        raise OverflowError(f"it gives over {most:,} characters")
    return text


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"+", "-", "*", "**", "%"})

    def __init__(self) -> None:
        super().__init__(undefined=ChainableUndefined, finalize=_printed, optimized=False)
        self.policies["json.dumps_kwargs"] = {"ensure_ascii": False}
        self.globals["namespace"] = _Namespace
        del self.globals["lipsum"]
        kept = {name: function for name, function in self.filters.items() if name not in UNPRICED}
        self.filters = {name: _metered(name, function) for name, function in kept.items()}
        self.filters[_COUNTED] = _counted
        tests: Mapping[str, Any] = self.tests
        self.tests = {name: _metered("", function) for name, function in tests.items()}

    def compiled(self, text: str) -> tuple[nodes.Template, Template]:
        """The syntax tree, and what `filled_in` takes. Raises TemplateSyntaxError."""
        if len(text) > MAX_SOURCE_CHARACTERS:
            raise TemplateSyntaxError(f"it is over {MAX_SOURCE_CHARACTERS:,} characters long", 1)
        try:
            tree = _Counting().visit(self.parse(text))
            tree.set_environment(self)
            return tree, self.from_string(tree)
        except (RecursionError, SyntaxError, MemoryError):  # the latter two from Python's compiler
            raise TemplateSyntaxError("the template is nested too deeply", 1) from None
        except ValueError:
            raise TemplateSyntaxError("a number has thousands of digits", 1) from None

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        unpriced = attr in UNPRICED and callable(value)
        return not unpriced and super().is_safe_attribute(obj, attr, value)

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, Mapping) and attribute in obj:  # a column may be called `items`
            return obj[attribute]
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        _allowance.get().spend(STEP // 4)  # Filters come here for each member's `attribute`.
        return super().getitem(obj, argument)

    def call(self, context: Any, function: Any, /, *arguments: Any, **named: Any) -> Any:
        allowance = _allowance.get()
        values = _counted([*arguments, *(v for k, v in named.items() if k not in _JINJAS_OWN)])
        method = inspect.unwrap(function) if inspect.isfunction(function) else function
        if inspect.isroutine(method) and isinstance(text := getattr(method, "__self__", 0), str):
            allowance.spend(method_price(method.__name__, text, values, allowance.size_of))
        return _counted(super().call(context, function, *arguments, **named))

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        allowance = _allowance.get()
        allowance.spend(sign_price(operator, left, right, allowance.size_of))
        return _counted(super().call_binop(context, operator, left, right))


class _Namespace(Namespace):
    def __repr__(self) -> str:
        return "namespace"  # What it holds can change after it has been counted.


def _counted(value: Any, characters: int = 0) -> Any:
    if isinstance(value, int) and value.bit_length() > MAX_NUMBER_BITS:
        raise OverflowError("a number is too large")
    allowance = _allowance.get()
    allowance.spend(STEP + characters + allowance.size_of(value))
    return value


def _printed(value: Any) -> Any:
    return "" if value is None or inspect.isroutine(value) else _counted(value)


def _metered(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    start = int(hasattr(function, "jinja_pass_arg"))  # Jinja puts its context first

    @wraps(function)
    def metered(*arguments: Any, **named: Any) -> Any:
        allowance = _allowance.get()
        subject, *others = arguments[start:]
        allowance.spend(filter_price(name, subject, others, named, allowance.size_of))
        result = function(*arguments, **named)
        return _counted(list(result) if isinstance(result, Iterator) else result)

    return metered


class _Counting(NodeTransformer):
    """Puts a count on each step that Jinja's sandbox has no hook for."""

    def generic_visit(self, node: nodes.Node, *arguments: Any, **named: Any) -> nodes.Node:
        node = super().generic_visit(node)
        if isinstance(node, nodes.Call | nodes.Filter | nodes.Test) and node.dyn_args:
            node.dyn_args = _through("list", node.dyn_args)
        match node:
            case nodes.Concat():
                node.nodes = [_through(_COUNTED, part) for part in node.nodes]
            case nodes.For(test=test):
                node.body.insert(0, _spending(0, node))
                node.test = test and _through(_COUNTED, test)
            case nodes.Block():
                node.body.insert(0, _spending(0, node))
            case nodes.List() | nodes.Dict() | nodes.Compare() | nodes.Tuple(ctx="load"):
                return _through(_COUNTED, node)
            case nodes.Getitem(arg=nodes.Slice()):
                return _through(_COUNTED, node)
        return node

    def visit_Output(self, node: nodes.Output) -> list[nodes.Node]:  # noqa: N802
        fixed = sum(len(part.data) for part in node.nodes if isinstance(part, nodes.TemplateData))
        return [_spending(fixed, node), self.generic_visit(node)]


def _through(name: str, value: nodes.Node, *arguments: nodes.Expr) -> nodes.Expr:
    return nodes.Filter(value, name, list(arguments), [], None, None, lineno=value.lineno)


def _spending(characters: int, at: nodes.Node) -> nodes.Node:
    nothing = nodes.Const(None, lineno=at.lineno)
    return nodes.ExprStmt(_through(_COUNTED, nothing, nodes.Const(characters)), lineno=at.lineno)
