from contextlib import closing

import pytest

import spanscore
from spanscore.errors import SpanscoreError, refuse
from spanscore.evals.campaigns import CampaignRunner
from spanscore.evals.runs.job import Job
from spanscore.store.local import LocalStore
from tests.agents import agent, write_traces
from tests.evals.campaigns.support import calls, column, write_campaign, write_suite
from tests.model_server import ModelServer, Reply, completion
from tests.support import ROOT


def test_the_example_runs_with_no_key_and_its_cells_differ(command, tmp_path):
    page = tmp_path / "report.html"
    report = command("run", ROOT / "examples/campaign/pack.yaml", "--json", "--report", page).json
    assert report["axes"] == {
        "suite": ["refunds.csv", "shipping.csv"],
        "model": ["words", "trigrams"],
        "scoring": ["usual", "strict"],
    }
    assert column(report, "passed") == [8, 8, 17, 16, 10, 10, 14, 12]
    assert [group["cells"] for group in report["comparisons"]] == [[1, 3], [2, 4], [5, 7], [6, 8]]
    assert "trigrams is ahead of words by 50.0 points" in page.read_text()
    assert command("show", report["campaign_id"], "--json").json == report
    query = "select count(distinct pack_fingerprint) n, count(distinct campaign_id) c from runs"
    assert command("sql", query, "--format", "json").json == [{"n": 8, "c": 1}]


def test_a_dry_run_calls_nothing(command, tmp_path):
    pack = write_campaign(tmp_path, {"model": ["1", "2", "3"]})
    plan = command(
        "run", pack, "--dry-run", "--json", "--variant", "model=1", "--variant", "model=3"
    )
    assert [cell["variant"]["model"] for cell in plan.json["cells"]] == ["1", "3"]
    assert (plan.json["target_calls"], calls(tmp_path)) == (8, [])
    assert command("sql", "from campaigns", "--format", "json").json == []


def test_with_every_axis_fixed_it_is_a_plain_run_and_can_have_a_baseline(command, tmp_path):
    pack, baseline = write_campaign(tmp_path, {"model": ["4", "3"]}), tmp_path / "baseline.json"
    words = ["run", pack, "--json", "--variant", "suite=a.csv", "--variant"]
    first = command(*words, "model=4", "--save-baseline", baseline).json
    worse = command(*words, "model=3", "--baseline", baseline, expect=1).json
    assert [item["id"] for item in worse["baseline"]["broken"]] == ["4"]
    assert command("run", "--resume", first["run_id"], "--json").json["pass_rate"] == 1


def test_with_no_suite_the_data_is_on_the_command_line(command, tmp_path):
    pack = write_campaign(tmp_path, {})
    pack.write_text(pack.read_text().replace('"suite": ["a.csv"]', '"model": ["1", "2"]'))
    assert column(command("run", pack, tmp_path / "a.csv", "--json").json, "passed") == [1, 2]
    with pytest.raises(SpanscoreError, match="spanscore run"):
        spanscore.evaluate(pack, tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["other.csv"], "Leave DATA out"),
        (["--model", "mock"], "--variant model=LABEL"),
        (["--baseline", "latest"], "A baseline is for one run"),
        (["--junit", "out.xml"], "only --report files"),
        (["--report", "out.doc"], "must end in"),
        (["--variant", "model"], "a pair such as model=mock"),
    ],
)
def test_options_that_do_not_fit_are_refused_before_any_call(command, tmp_path, words, said):
    pack = write_campaign(tmp_path, {"model": ["1", "2"]})
    assert said in command("run", pack, *words, expect=2).stderr
    assert calls(tmp_path) == []


def test_a_mistake_in_the_last_suite_shows_before_the_first_call(command, tmp_path):
    (tmp_path / "b.csv").write_text("id,input\nx,1\nx,2\n")
    pack = write_campaign(tmp_path, {"suite": ["a.csv", "b.csv"], "model": ["1"]})
    assert "'x'" in command("run", pack, expect=2).stderr
    assert calls(tmp_path) == []


@pytest.mark.parametrize(
    ("models", "code", "word"),
    [(["4", "3"], 0, "PASSED"), (["4", "1-x"], 3, "OPEN"), (["1", "1-x", "4"], 1, "FAILED")],
)
def test_the_exit_code_is_the_worst_of_the_cells(command, tmp_path, models, code, word):
    pack = write_campaign(tmp_path, {"model": models}, gate={"min_pass_rate": 0.7})
    assert word in command("run", pack, expect=code).stdout


def interrupted(db, pack, after):
    """Ctrl-C, as the cell after so many has just been scored."""
    ended = []

    def advance(size):
        if len(ended) == after:
            raise KeyboardInterrupt

    job = Job(pack=str(pack))
    with closing(LocalStore(db)) as store:
        runner = CampaignRunner(job, job.load_pack(), store, on_problem=refuse)
        with pytest.raises(KeyboardInterrupt):
            runner.run(advance, ended.append)
    return runner.campaign.campaign_id


def test_resume_goes_on_from_an_interruption(command, tmp_path, db):
    campaign_id = interrupted(db, write_campaign(tmp_path, {"model": ["1", "2", "3"]}), after=1)
    halfway = command("show", campaign_id, "--json").json
    assert (column(halfway, "state"), halfway["gate"]["passed"]) == (
        ["done", *["pending"] * 2],
        None,
    )
    assert "2 of 3 cells did not finish" in command("show", campaign_id[-6:]).stdout
    calls(tmp_path)
    report = command("run", "--resume", campaign_id[:-2], "--json").json
    assert (report["campaign_id"], column(report, "passed")) == (campaign_id, [1, 2, 3])
    assert report["cells"][0] == halfway["cells"][0]
    assert "1" not in calls(tmp_path)
    assert len(command("sql", "select 1 from runs", "--format", "json").json) == 3


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [("pack.yaml", "exact_match", "contains"), ("pack.yaml", '"2"', '"3"'), ("bot.py", "<", "<=")],
)
def test_resume_refuses_a_changed_pack_or_target(command, tmp_path, db, file, old, new):
    campaign_id = interrupted(db, write_campaign(tmp_path, {"model": ["1", "2"]}), after=1)
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    assert "have changed" in command("run", "--resume", campaign_id, expect=2).stderr


def test_cells_are_not_compared_if_their_data_changed_in_between(command, tmp_path, db):
    campaign_id = interrupted(db, write_campaign(tmp_path, {"model": ["1", "2"]}), after=1)
    write_suite(tmp_path / "a.csv", 6)
    report = command("run", "--resume", campaign_id, "--json").json
    assert report["comparisons"] == []
    assert "data: items went from 4 to 6" in report["warnings"][0]
    assert report["grids"][0]["cells"][0]["tries"] == ["p", "f", "f", "f", "", ""]


def test_resume_tries_again_the_cells_that_had_errors(command, tmp_path):
    pack = write_campaign(tmp_path, {"model": ["1", "2-down"]})
    report = command("run", pack, "--json", expect=3).json
    assert column(report, "state") == ["done", "incomplete"]
    (tmp_path / "mended").touch()
    calls(tmp_path)
    report = command("run", "--resume", report["cells"][1]["run_id"], "--json").json
    assert (column(report, "state"), set(calls(tmp_path))) == (["done", "done"], {"2-down"})


def model_campaign(folder, url, models, rows=4, **settings):
    model = {"api_base": url, "api_key": "sk-0123456789abcdef", "max_tokens": 100, **settings}
    return write_campaign(folder, {"model": models}, rows, target={"model": model})


def test_a_cell_that_cannot_run_stops_no_other_and_is_no_pass(command, tmp_path):
    def script(request):
        refusal = Reply({"error": {"message": "Incorrect API key"}}, status=401)
        return refusal if request["model"] == "barred" else completion("yes")

    with ModelServer(script) as server:
        pack = model_campaign(tmp_path, server.url, ["openai/barred", "openai/gpt-4o-mini"])
        ended = command("run", pack, "--json", expect=2)
    assert (column(ended.json, "state"), column(ended.json, "passed")) == (
        ["error", "done"],
        [None, 4],
    )
    assert ended.json["gate"]["passed"] is None
    shown = command("show", ended.json["campaign_id"]).stdout
    assert "1 of 2 cells could not run" in shown
    assert "key" in ended.json["cells"][0]["problem"]
    stored = command("sql", "from campaigns", "--format", "json").stdout
    assert "0123456789" not in stored + shown + ended.stderr


def test_one_cap_covers_all_the_cells_and_all_the_sittings(command, tmp_path):
    models = [{"model": "openai/gpt-4o-mini", "seed": seed} for seed in range(3)]
    with ModelServer(lambda request: completion("yes", tokens=(5, 100))) as server:
        pack = model_campaign(tmp_path, server.url, models)
        # A call costs $0.00006, so this is enough for any one cell, but not for two.
        ended = command("run", pack, "--json", "--max-cost", 0.0004, expect=3)
        assert column(ended.json, "state") == ["done", "capped", "capped"]
        assert (len(server.requests), ended.json["cost_usd"] <= 0.0004) == (6, True)
        resume = ["run", "--resume", ended.json["campaign_id"], "--json"]
        command(*resume, expect=3)
        assert len(server.requests) == 6
        assert column(command(*resume, "--max-cost", 1).json, "passed") == [4, 4, 4]
    assert len(server.requests) == 12


def test_one_question_covers_the_cost_of_all_the_cells(command, tmp_path):
    models = [{"model": "openai/gpt-4", "seed": seed} for seed in range(3)]
    with ModelServer(lambda request: completion("yes")) as server:
        pack = model_campaign(tmp_path, server.url, models, rows=60)
        plan = command("run", pack, "--dry-run", "--json").json
        assert max(column(plan, "likely_usd")) < 1 < plan["likely_usd"]
        assert "add --yes" in command("run", pack, expect=2).stderr
    assert server.requests == []


def test_a_target_is_not_varied_over_traces_which_it_never_answers(command, tmp_path):
    pack = write_campaign(tmp_path, {"model": ["1", "2"], "suite": ["traces.json"]})
    write_traces(tmp_path / "traces.json", [agent(1)])
    assert "model would have no effect" in command("run", pack, expect=2).stderr


def test_a_campaign_is_listed_and_diagnosed_and_its_errors_are_told_once(command, tmp_path):
    stages = [{"name": name, "scorer": "exact_match"} for name in ("one", "two")]
    pack = write_campaign(tmp_path, {"model": ["4", "3-crash"]}, pipeline=stages)
    name = command("run", pack, "--json", expect=3).json["campaign_id"]
    assert "3/0/0/1" in command("show", name).stdout
    assert name in command("runs").stdout
    assert len(command("diagnose", name, "--json").json["run_ids"]) == 2
    assert command("diagnose", name).stdout.count("error   one, two: ") == 1
    assert command("show", "latest").stdout.count("ValueError: crash") == 1
    assert "0 in A and 1 in B" in command("compare", "latest~1", "latest").stdout
