"""What a member may not do on the routes that are open to them."""

import html
import json
import re
from dataclasses import replace

import pytest

from spanscore.errors import PackError
from spanscore.evals.packs import Overrides, builtin_packs, load_pack, typed_pack
from tests.server import eventually
from tests.web.access.guarded import AS_A_PAGE, PREFIX

MEMBERS = Overrides(confined=True, without_sql=True, judge="mock")
STAGE = "pipeline: [{name: same, scorer: exact_match}]"
SQL_STAGE = "pipeline: [{name: counted, scorer: sql, config: {query: select true}}]"
ROWS = "input,output,expected_output\nq,a,a\n"


@pytest.mark.parametrize(
    "text",
    [
        f"select: {{where: nonsense}}\n{STAGE}",
        f"schema_version: '1.0'\nselect: {{where: nonsense}}\n{STAGE}",
        f"gate: {{sql: nonsense}}\n{STAGE}",
        f"alerts: [{{name: a, type: sql, sql: nonsense}}]\n{STAGE}",
        "extends: agent-health\nselect: {where: nonsense}",
        "pipeline: [{name: a, scorer: ' sql ', config: {query: nonsense}}]",
        "extends: agent-health\npipeline: [{name: a, scorer: sql, config: {query: nonsense}}]",
    ],
)
def test_sql_in_a_pack_is_refused_without_being_run(text):
    with pytest.raises(PackError, match=r"^<pack>:\d: \w+: a member's pack cannot hold SQL.*use.$"):
        typed_pack(f"name: mine\n{text}", MEMBERS)


def test_sql_inside_another_scorer_is_refused():
    criterion = "{id: counted, scorer: sql, config: {query: select true}}"
    text = (
        f"name: mine\npipeline: [{{name: a, scorer: rubric, config: {{criteria: [{criterion}]}}}}]"
    )
    assert typed_pack(text, replace(MEMBERS, without_sql=False)).stages
    with pytest.raises(PackError, match="a member's pack cannot hold SQL"):
        typed_pack(text, MEMBERS)


@pytest.mark.parametrize("name", ["agent-health", "tool-use", "rag"])
def test_a_member_may_extend_a_built_in_pack(name):
    assert name in builtin_packs()
    pack = typed_pack(f"name: mine\nextends: {name}", MEMBERS)
    assert len(pack.stages) == len(load_pack(name, MEMBERS).stages)


@pytest.mark.parametrize(
    "address",
    [
        "/traces?where=1=1",
        "/traces/x?where=1=1",
        "/traces/x/older?where=1=1",
        "/compare?a=duration_ms>1&b=service=shop",
        "/compare?a=service=shop&b=service='a' or true",
        "/compare?a=service=shop&b=service=till&where=true",
    ],
)
def test_sql_in_a_filter_is_refused(server, address):
    reply = server.member.get(address)
    assert (reply.status_code, "Only an admin may write SQL" in reply.text) == (403, True)
    assert server.http.get(address).status_code != 403


def test_slices_without_sql_can_be_compared(server):
    assert server.member.get("/compare?a=service=shop&b=service = 'till'").status_code != 403


def test_a_queue_or_an_imported_label_takes_no_new_condition(server):
    [[run, item, stage]] = server.rows(
        "SELECT run_id, item_id, stage FROM scores WHERE outcome = 'passed' LIMIT 1"
    )
    queue = {"name": "mine", "run_id": run, "task": stage, "condition": "span_count > 0"}
    assert server.member.post("/review/new", data=queue).status_code == 403
    assert server.member.post("/review/new", data=queue | {"condition": ""}).status_code == 303

    def imported(client):
        rows = f"item_id,rater,task,label,condition\n{item},a script,{stage},pass,span_count > 0\n"
        files = {"file": ("labels.csv", rows)}
        return client.post("/review/import", data={"run": run}, files=files).text

    refused = "only an admin can import it"
    assert refused in imported(server.member)
    assert server.rows("SELECT count(condition) FROM labels") == [[0]]
    assert refused not in imported(server.http)
    assert server.rows("SELECT count(condition) FROM labels") == [[1]]
    assert refused not in imported(server.member)


def upload(client, pack=None):
    files = [("files", ("rows.csv", ROWS))]
    files += [("files", ("pack.yaml", f"name: mine\n{pack}"))] if pack else []
    return client.post("/evaluate", files=files)


@pytest.mark.parametrize(
    ("pack", "told"),
    [
        (SQL_STAGE, "cannot hold SQL"),
        (f"target: {{command: 'true'}}\n{STAGE}", "cannot run a command"),
        (f"judge: {{model: mock, api_base: 'http://127.0.0.1:9'}}\n{STAGE}", "to an address"),
        (f"references: {{file: examples/answers.csv}}\n{STAGE}", "not in a file"),
        ("pipeline: [{name: a, scorer: 'examples/checks.py:resolves'}]", "not in a file"),
    ],
)
def test_the_server_trusts_the_packs_of_admins_alone(server, pack, told):
    reply = upload(server.member, pack)
    assert (reply.status_code, told in reply.text) == (400, True)
    assert upload(server.http, pack).status_code == 303


def test_a_members_stages_stay_a_members_when_an_admin_starts_them(server):
    place = upload(server.http).headers["location"]
    stage = {"stage": "s", "s.name": "a", "s.scorer": "sql", "s.config.text.query": "select true"}
    server.member.post(place, data={"how": "scorers", **stage})
    for client in (server.member, server.http):
        assert "cannot hold SQL" in client.post(place, data={"then": "grade"}).text


def test_a_member_evaluates_with_a_pack_that_an_admin_saved(server):
    saving = {"action": "save", "view": "yaml", "text": f"name: shared\n{SQL_STAGE}"}
    assert server.http.post("/pack-editor", data=saving).status_code == 303
    place = upload(server.member).headers["location"]
    started = server.member.post(place, data={"how": "pack", "pack": "shared", "then": "grade"})
    run = started.headers["location"].rpartition("/")[2]
    finished = f"SELECT count(finished_at) FROM runs WHERE run_id = '{run}'"
    eventually(lambda: server.rows(finished), [[1]])
    assert server.member.post(f"/runs/{run}/cancel").status_code == 303
    assert server.member.post("/runs/of-an-admin/resume").status_code == 403


def test_all_that_a_member_is_offered_works_and_stays_under_the_prefix(server):
    """It follows one link of each kind, from the first page on, with each kind of SQL link."""

    def kind(address):
        path, _, query = address.partition("?")
        condition = re.search(r"where=([A-Za-z_+%]*)", query)
        return re.sub(r"[\w-]*\d[\w-]*|(?<=/packs/).*", "x", path), condition and condition[1]

    waiting = [f"{PREFIX}/", upload(server.member).headers["location"]]
    seen, forms = set(map(kind, waiting)), set()
    while waiting:
        reply = server.member.get(address := waiting.pop(), headers=AS_A_PAGE)
        assert reply.status_code in (200, 303), address
        page = reply.text if "html" in reply.headers.get("content-type", "") else ""
        assert not re.search(r'<input(?![^>]*"hidden")[^>]*name="(where|condition)"', page)
        links = re.findall(r'(?:href|src|action|data-part|data-url)="([^"#][^"]*)"', page)
        links = [html.unescape(link) for link in links]
        for chart in re.findall(r"""data-chart=(['"])(.*?)\1""", page):
            links += re.findall(r'"url": "(.*?)"', json.dumps(json.loads(html.unescape(chart[1]))))
        assert [link for link in links if not link.startswith(f"{PREFIX}/")] == []
        posted = re.findall(r'(?:method="post" action|formaction)="([^"]*)"', page)
        forms |= {kind(action)[0].removeprefix(PREFIX) for action in posted}
        for link in links:
            if kind(link) not in seen and html.escape(link) not in posted and "/stage-" not in link:
                seen.add(kind(link))
                waiting.append(link.partition("#")[0])
    assert len({condition for _, condition in seen}) > 3
    assert "/datasets/add" in forms
    allowed = r"/evaluate.*|/datasets/(add|remove)|/review/(import|new|start|more)|/diagnose"
    assert [form for form in forms if not re.fullmatch(allowed, form)] == []
