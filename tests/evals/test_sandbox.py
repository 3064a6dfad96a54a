"""Templates that would take any amount of memory or time, and ordinary ones beside them."""

import jinja2
import pytest

from spanscore import Item, SpanscoreError, Template
from spanscore.evals import template

BIG = "{% set big = 'x' * 20000 %}"
STATE = "{% set s = namespace(v=START) %}{% for _ in range(99) %}{% set s.v = NEXT %}{% endfor %}"
ITEM = Item(input="Two  words", output="<b>a</b>\nb", metadata={"rows": [{"n": 2}, {"n": 1}]})


def doubling(start, step):
    return STATE.replace("START", start).replace("NEXT", step)


@pytest.fixture
def small_allowance(monkeypatch):
    monkeypatch.setattr(template, "MAX_CHARACTERS", 100_000)


@pytest.mark.parametrize(
    "text",
    [
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
        BIG + "{% for a in big %}{% for b in big if not b %}{% endfor %}{% endfor %}",
        BIG + "{% set kept %}{% for a in big %}" + "text" * 999 + "{% endfor %}{% endset %}",
        BIG + "{% for a in big recursive %}{{ loop(big) if loop.depth < 9 }}{% endfor %}",
        "{% macro m(n) %}{{ m(n - 1) ~ m(n - 1) if n }}{% endmacro %}{{ m(60) }}",
        "{% macro m() %}{{ m(varargs, varargs) }}{% endmacro %}{{ m() }}",
        *(doubling("'x'", step) for step in ("s.v ~ s.v", "s.v + s.v", "'%s%s' % (s.v, s.v)")),
        *(
            doubling("[]", step)
            for step in ("[s.v, s.v]", "{1: s.v, 2: s.v}", "dict(a=s.v, b=s.v)")
        ),
        *(doubling("3", step) for step in ("s.v * s.v", "s.v ** 99")),
        *(f"{{{{ {value} }}}}" for value in ("'x' * 10 ** 11", "10 ** 11 * [1]", "9 ** (9 ** 11)")),
        *(f"{{{{ 'x'.{name}(10 ** 11) }}}}" for name in ("center", "ljust", "rjust", "zfill")),
        *(f"{{{{ 'x\ny' | {name}(99999999999) }}}}" for name in ("center", "indent", "slice")),
        "{{ ['x'] | map('center', width=99999999999) | first }}",
        "{{ [1] | batch(99999999999, 0) | list }}",
        "{{ [1] | tojson(indent=99999999999) }}",
        "{{ 5 | round(-99999999999) }}",
        "{{ '%99999999999d' % 1 }}",
        "{{ '%*d' % (99999999999, 1) }}",
        "{{ '%(a).99999999999f' | format(a=1) }}",
        "{{ '{:>99999999999}'.format(1) }}",
        "{{ ('x' | safe).center(99999999999) }}",
        *(
            BIG + f"{{{{ {value} }}}}"
            for value in (
                *("big | replace('', big)", "big.replace('x', big)", "big | join(big)"),
                *("big.join(big)", "big | wordwrap(1, wrapstring=big)", "big | indent(big)"),
                *("('{0}' * 9999).format(big)", "range(999) | map(attribute='a', default=big)"),
                "range(9999) | reverse | join(big)",
            )
        ),
    ],
)
def test_a_runaway_template_is_stopped(text, small_allowance):
    with pytest.raises(SpanscoreError, match="too large"):
        Template(text).render(ITEM)


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "calls itself without end"),
        ("{{ '{:{}}'.format(1, '99999999999') }}", "write a width in the format"),
        ("{{ '\t'.expandtabs(10 ** 9) }}", "unsafe"),
        ("{{ (1).to_bytes(10 ** 11) }}", "unsafe"),
        ("{{ lipsum(10 ** 9) }}", "undefined"),
        ("{{ 'x' * 60000 }}{{ 'x' * 60000 }}", "over 100,000 characters"),
    ],
)
def test_other_refusals(text, told, small_allowance):
    with pytest.raises(SpanscoreError, match=told):
        Template(text).render(ITEM)


def test_time_runs_out_even_if_little_is_built(monkeypatch):
    monkeypatch.setattr(template, "MAX_SECONDS", 0.01)
    text = "{% set s = 'x' * 10 ** 6 %}{% for _ in range(9999) %}{{ 'xy' in s }}{% endfor %}"
    with pytest.raises(SpanscoreError, match=r"takes over 0\.01 s"):
        Template(text).render(ITEM)


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("{% for a in b %}" * 25 + "{% endfor %}" * 25, "nested too deeply"),
        ("{{ " + "(" * 999 + " }}", "nested too deeply"),
        ("{{ a" + " | trim" * 250 + " }}", "nested too deeply"),
        ("{{ " + "9" * 9999 + " }}", "thousands of digits"),
        ("x" * 100_001, "over 100,000 characters"),
    ],
    ids=range(5),
)
def test_what_cannot_be_compiled_is_refused(text, told):
    with pytest.raises(ValueError, match=told):
        Template(text)


@pytest.mark.parametrize(
    "text",
    [
        "{% for r in metadata.rows | sort(attribute='n') if r.n %}{{ loop.index }}/"
        "{{ loop.length }} {{ r.n * 2 ** 3 % 5 }}{% else %}none{% endfor %}",
        "{{ metadata.rows | map(attribute='n') | select('odd') | join(', ') }} {{ input[:3] ~ 1 }}",
        "{{ metadata | tojson(indent=2) }} {{ output | striptags | wordwrap(2) | indent(2) }}",
        "{{ '%-6s|%.2f' % ('a', 1) }} {{ '{0:>4} {n}'.format('a', n=1) }} {{ '%d' | format(3) }}",
        "{% set a, b = input.split() %}{{ '-'.join([a, b]).replace('o', '0').center(20) }}",
        "{% macro m(a) %}{{ caller() }}{{ a }}{% endmacro %}{% call m(*[1]) %}x{% endcall %}",
        "{% set s = namespace(n=0) %}{% for k, v in {'a': 2}.items() %}{% set s.n = s.n + v %}"
        "{% endfor %}{% filter upper %}{{ s.n }} x{% endfilter %}{{ 1 < s.n <= 2 }}",
    ],
)
def test_an_ordinary_template_gives_what_jinja_gives(text):
    values = {"input": ITEM.input, "output": ITEM.output, "metadata": ITEM.metadata}
    assert Template(text).render(ITEM) == jinja2.Template(text).render(values)
