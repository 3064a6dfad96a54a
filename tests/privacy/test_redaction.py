import json
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spanscore import Trace, load_traces
from spanscore.errors import SpanscoreError
from spanscore.trace.privacy import NO_RULES, Privacy
from spanscore.trace.records import Batch
from tests.agents import agent, whole
from tests.privacy.support import BY_KEY, BY_PATTERN, RULES, SIGN, leaky
from tests.support import RECORDED

R = "[REDACTED]"


@pytest.mark.parametrize(
    ("rule", "key", "hidden"),
    [
        ("api_key", "apiKey", True),
        ("api_key", "http.request.header.API-Key", True),
        ("api_key", "api_key.0", True),
        ("api_key", "x-api-key", False),
        ("*api_key", "x-api-key", True),
        ("token", "gen_ai.usage.input_tokens", False),
        ("user.email", "app.user.email", True),
        ("user.email", "shop.email", False),
    ],
)
def test_a_key_rule_names_whole_parts_of_a_path(rule, key, hidden):
    assert Privacy([rule]).redact({key: "a"}) == {key: R if hidden else "a"}


@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        ({"password": {"old": 1, "new": [2]}, "n": 1}, {"password": R, "n": 1}),
        ([["Password", "a"], ["Host", "b"]], [["Password", R], ["Host", "b"]]),
        ({"name": "password", "value": "a"}, {"name": "password", "value": R}),
        ('{"a": "b",  "c": 1.50}', '{"a": "b",  "c": 1.50}'),
        ("{'password': 'a b', 'n': None}", f"{{'password': '{R}', 'n': None}}"),
        ('{"n": 1, "password": "cut sho', f'{{"n": 1, "password": "{R}'),
        ("Login(user='a', password='b c')", f"Login(user='a', password='{R}')"),
        ("GET /?password=a%20b&n=1", f"GET /?password={R}&n=1"),
        ("Password: a b\nHost: c", f"Password: {R}\nHost: c"),
        ("psql --password a -h b", f"psql --password {R} -h b"),
        ("<a><password>b c</password></a>", f"<a><password>{R}</password></a>"),
        ("Type <password> there.", "Type <password> there."),
        ("I forgot my password today.", "I forgot my password today."),
        (f"Ünï {BY_PATTERN} 😀", f"Ünï {R} 😀"),
        (f"a\\u0020\\u0073{BY_PATTERN[1:]}!", f"a\\u0020{R}!"),
    ],
)
def test_only_the_secret_goes(sent, kept):
    assert RULES.redact(sent) == kept


def test_a_repeated_key_hides_nothing():
    assert SIGN not in RULES.redact(f'{{"a": "{BY_PATTERN}", "a": "b"}}')


def test_numbers_are_matched_but_not_their_fractions():
    rules = Privacy(patterns=[r"\d{16}"])
    kept = rules.redact({"card": 4111111111111111, "cost": 0.1234567890123456})
    assert kept == {"card": R, "cost": 0.1234567890123456}


@pytest.mark.parametrize("pattern", [r"\bzq7é\w+\b", r"^zq7é\w+$", r"(?i)ZQ7É\w+", r"\Qzq7éa"])
@pytest.mark.parametrize("before", ["", "line\n"])
def test_a_pattern_means_the_same_inside_json(pattern, before):
    text = json.dumps([json.dumps({"said": before * ("^" not in pattern) + "zq7éa"})])
    batch = Privacy(patterns=[pattern]).applied_to(Batch([agent(output=text)]))
    assert SIGN not in str(batch)


WRAPPINGS = [
    json.dumps,
    repr,
    lambda inner: json.dumps(inner, indent=1),
    lambda inner: [1, inner, "x"],
    lambda inner: {"content": inner},
    lambda inner: f"It said {json.dumps(inner)} and left.",
    lambda inner: f"```json\n{json.dumps(inner)}\n```",
    lambda inner: json.dumps([inner, "and so on"])[:-4],
]


@settings(max_examples=100)
@given(
    st.sampled_from([{"password": BY_KEY}, {"password": [f'"\n{BY_KEY}']}, f"é\n{BY_PATTERN}"]),
    st.lists(st.sampled_from(WRAPPINGS), max_size=5),
    st.booleans(),
)
def test_no_wrapping_hides_a_secret(value, wrappings, in_address):
    for wrap in wrappings:
        value = wrap(value)
    value = f"/?q={quote(json.dumps(value))}" if in_address else value
    batch = RULES.applied_to(Batch([agent(more={"x": value})]))
    assert SIGN not in str(batch)
    assert RULES.applied_to(batch) == batch


def test_every_field_is_redacted_and_the_trace_still_reads():
    batch = RULES.applied_to(Batch(*leaky()))
    assert SIGN not in str(batch)
    trace = Trace(batch)
    assert trace.input == trace.output == f"My key is {R} today."
    assert trace.tool_calls[0].arguments == {"user": "ann", "password": R}
    assert trace.input_tokens == 10


def test_a_secret_that_is_streamed_in_pieces():
    pieces = ["Use ", BY_PATTERN[:8], BY_PATTERN[8:12], BY_PATTERN[12:] + " now"]
    events = [{"name": "chunk", "attributes": {"text": piece}} for piece in pieces]
    [kept] = RULES.applied_to(Batch([agent(events=json.dumps(events, separators=",:"))])).spans
    assert [one["attributes"]["text"] for one in json.loads(kept.events)] == [
        *("Use ", R, R, f"{R} now")
    ]


def test_redacted_ids_stay_apart():
    rules = Privacy(["user.id"], salt="a")
    spans = [agent(n, more={"user.id": who}) for n, who in enumerate(["ann", "bob", "ann"], 1)]
    users = [Trace(Batch([span])).user_id for span in rules.applied_to(Batch(spans)).spans]
    assert users == [rules.pseudonym(who) for who in ("ann", "bob", "ann")]
    assert len({*users, Privacy(salt="b").pseudonym("ann")}) == 3


@pytest.mark.parametrize("name", ["traceloop-openai", "vercel-ai-v6", "langsmith-langgraph"])
def test_a_rule_for_the_sessions_id_covers_each_librarys_key(name):
    rules = Privacy(["session.id"], salt="a")
    trace = next(one for one in load_traces(RECORDED / f"{name}.otlp.jsonl") if one.session_id)
    kept = rules.applied_to(trace._records)
    assert Trace(kept).session_id == rules.pseudonym(trace.session_id)
    assert trace.session_id not in str(kept)


def test_records_with_no_secret_are_not_rewritten():
    batch = Batch(whole())
    assert NO_RULES.applied_to(batch) is batch
    assert all(a is b for a, b in zip(RULES.applied_to(batch).spans, batch.spans, strict=True))


@pytest.mark.parametrize(
    ("rules", "said"),
    [
        ({"patterns": ["a", f"{SIGN}("]}, "number 2 of 2.*no regular expression"),
        ({"patterns": [f"(?<={SIGN})a"]}, "no lookarounds"),
        ({"patterns": [f"({SIGN})*"]}, "matches empty text"),
        ({"keys": ["a,b"]}, "once for each key"),
        ({"keys": ["*"]}, "--no-content"),
    ],
)
def test_a_bad_rule_is_refused_without_quoting_a_pattern(rules, said):
    with pytest.raises(SpanscoreError, match=said) as refused:
        Privacy(**rules)
    assert SIGN not in str(refused.value)
