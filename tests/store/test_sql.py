import json
from contextlib import closing

import pytest

from spanscore.errors import SqlError
from spanscore.store import results
from spanscore.store.location import Lake
from spanscore.store.sharing import hold
from spanscore.trace.records import Batch
from tests.agents import rows, whole
from tests.support import span


@pytest.fixture(scope="module", params=["file", "lake"])
def filled(request, tmp_path_factory):
    """One of each kind, for the tests that only read. It gives its file's path too."""
    db = tmp_path_factory.mktemp("sql") / "test.duckdb"
    with closing(hold(db if request.param == "file" else Lake(str(db.parent / "lake")))) as store:
        store.ingest(Batch(whole()))
        yield store, db


@pytest.mark.parametrize(
    "query",
    [
        "delete from internal.spans",
        "drop view spans",
        "commit; delete from internal.spans",
        "select 1; delete from internal.spans",
        "with gone as (delete from internal.spans returning *) from gone",
        "explain analyze delete from internal.spans",
        "create temp table t as select 1",
        "copy spans to '{folder}/out.csv'",
        "export database '{folder}/out'",
        "attach '{folder}/out.db'",
        "install httpfs",
        "set enable_external_access = true",
        "checkpoint",
        "from checkpoint()",
        "from enable_logging()",
        "from '{folder}/secret.csv'",
        "describe '{folder}/secret.csv'",
        "from read_text('{folder}/secret.csv')",
        "from glob('{folder}/*')",
        "from read_blob('{db}')",
        "from system.main.\"READ_BLOB\"('{db}')",
        "select (select size from read_blob('{db}.wal'))",
        "from query('from read_blob(''{db}'')')",
        "select json_serialize_plan('from read_csv(''{db}'')')",
        "",
    ],
)
def test_sql_cannot_write_or_read_files(filled, query):
    store, db = filled
    (db.parent / "secret.csv").write_text("a\n1\n")
    with pytest.raises(SqlError, match=r"read-only|cannot read files"):
        store.query(query.format(folder=db.parent, db=db))
    assert rows(store, "select count(*) from spans") == [[3]]
    assert not list(db.parent.glob("out*"))


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("select 'é;' ; -- done", "é;"),
        ("-- why\nFROM range(3) ORDER BY 1 DESC -- not", 2),
        ("show tables", "alerts"),
        ("describe spans", "trace_id"),
        ("summarize spans", "trace_id"),
        ("pivot (select 'a' k) on k in ('a')", 1),
        ("select interval 90 minute", "01:30:00"),
        pytest.param(
            "-- (\n" * 300 + f"select len('{'(' * 300}') + len([{'(-1), ' * 300}])", 600, id="flat"
        ),
        ("select key from json_each('{\"a\":1}')", "a"),
    ],
)
def test_reading_statements_work(store, query, first):
    assert results.rows(store.query(query, max_rows=5))[0][0] == first


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("selct 1", "syntax error"),
        ("select nmae from spans", "nmae"),
        ("from span", 'Did you mean "spans"'),
        ("pivot spans on kind", "PIVOT has to list its values"),
        ("select '\ud83d'", "broken character"),
        ("select $missing", "missing"),
        ("select " + "(" * 5000 + "1" + ")" * 5000, "nested too deeply"),
        *(("select " + start * 999, "nested too deeply") for start in ("(", "- ", "+ /**/", "~(")),
        ("select " + ("- " * 99 + "(") * 9, "nested too deeply"),
        ("select " + "1+" * 900 + "1", "nested too deeply|depth"),
        ("select 1" + " " * 10**6, "longer than the limit"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_mistakes_are_explained(filled, query, message):
    with pytest.raises(SqlError, match=message):
        filled[0].query(query)


def test_a_runaway_query_is_stopped(store):
    with pytest.raises(SqlError, match=r"stopped after 0\.2 s"):
        store.query("select sum(range) from range(10000000000000)", timeout=0.2)


def test_parameters_are_bound_as_values(store):
    assert results.rows(store.query("select $a", {"a": "'; --", "unused": 1})) == [["'; --"]]


def test_json_keeps_every_digit_and_every_column(store):
    store.ingest(Batch([span(1, None, {"id": 107505301260286111})]))
    table = store.query(
        "select attributes, 1 a, 2 a, 1::hugeint << 100 h, 'nan'::double n from spans"
    )
    assert json.loads(results.to_json(results.records(table))) == [
        {"attributes": {"id": 107505301260286111}, "a": 1, "a_1": 2, "h": 2**100, "n": None}
    ]


def test_csv_leaves_no_formula_for_a_spreadsheet(store):
    table = store.query("select '=1+1' a, '-5' b, -5 c, 'x,\"y' d, null e, true f")
    assert results.to_csv(table) == 'a,b,c,d,e,f\n\'=1+1,-5,-5,"x,""y",,true\n'
