import json

import pytest

from spanscore import Item, SpanscoreError, evaluate
from spanscore.evals.packs import load_pack
from tests.evals.targets.agents import write
from tests.model_server import ModelServer, completion
from tests.support import third_party

ANSWERS = [{"name": "answers", "scorer": "has_answer"}]
REGISTRY = "version: 1.10\nprompts:\n  - {id: greet, path: %s}\n"


def pack_in(folder, target, **keys):
    return write(folder, target, stages=ANSWERS, **keys)


def with_registry(folder, target, path="prompts/greet.txt", **prompts):
    (folder / "prompts").mkdir(parents=True, exist_ok=True)
    (folder / "prompts" / "greet.txt").write_text("Greet {{ input }}\n")
    (folder / "prompts" / "registry.yaml").write_text(REGISTRY % path)
    return pack_in(folder, target, prompts={"registry": "prompts/registry.yaml", **prompts})


def test_a_prompt_is_the_message_or_the_system_prompt_and_a_cached_reply_keeps_its_cost(
    tmp_path, db
):
    with ModelServer(lambda _: completion("Hi", tokens=(1000, 100))) as server:
        model = {"model": "openai/gpt-4o-mini", "api_base": server.url, "api_key": "unused"}

        def call(prompt, **options):
            pack = pack_in(tmp_path, {"prompt": prompt, "model": model, "settings": {"to": "Ann"}})
            [(item, _)] = evaluate(pack, [Item(input="Bye")], db=db, **options).scored
            return item.target_call

        first = call("Write to {{ settings.to }}.")
        assert call("Write to {{ settings.to }}.") == first
        assert call("Say {{ item.input }}", model="openai/gpt-4o").prompt == "Say Bye"
    assert first[:2] == ("Write to Ann.", "inline")
    assert (first.duration_ms > 0, *first[3:]) == (True, pytest.approx(0.00021), 1000, 100)
    sent = [request.body for request in server.requests]
    assert [(body["model"], [tuple(m.values()) for m in body["messages"]]) for body in sent] == [
        ("gpt-4o-mini", [("system", "Write to Ann."), ("user", "Bye")]),
        ("gpt-4o", [("user", "Say Bye")]),
    ]


@pytest.mark.parametrize("path", ["prompts/greet.txt", "greet.txt"])
def test_a_prompt_from_the_registry(tmp_path, path):
    target = {"prompt": {"ref": "greet", "version": "1.10"}, "model": "mock"}
    pack = with_registry(tmp_path, target, path)
    [(item, _)] = evaluate(pack, [Item(input="Ann")]).scored
    assert item.target_call[:2] == ("Greet Ann", f"registry 1.10: greet ({path})")
    assert (load_pack(pack).prompts, load_pack(pack).target) == (
        {"prompt": "Greet {{ input }}\n"},
        None,
    )


def test_a_row_may_name_a_prompt_which_is_used_word_for_word(tmp_path):
    pack, rows = with_registry(tmp_path, {"model": "mock"}), tmp_path / "rows.csv"
    rows.write_text("id,input,Prompt Ref,registry_version\na,,greet,1.10\nb,Hi,,\n")
    assert [(item.input, item.target_call[1]) for item, _ in evaluate(pack, rows).scored] == [
        ("Greet {{ input }}\n", "registry 1.10: greet (prompts/greet.txt)"),
        ("Hi", "input"),
    ]


@pytest.mark.parametrize(
    ("row", "told"),
    [
        ({"prompt_ref": "gret"}, "row 1: the registry has no prompt 'gret'; did you mean 'greet'"),
        ({"prompt_ref": "greet", "registry_version": "2"}, "version 1.10, but 2 is pinned"),
        ({"prompt_ref": "greet", "input": "Hi"}, "an input and a prompt_ref"),
        ({"note": "x"}, "no input or prompt_ref"),
    ],
)
def test_a_row_that_cannot_be_resolved_is_refused(tmp_path, row, told):
    (tmp_path / "rows.json").write_text(json.dumps([row]))
    with pytest.raises(SpanscoreError, match=told):
        evaluate(with_registry(tmp_path, {"model": "mock"}), tmp_path / "rows.json")


@pytest.mark.parametrize(
    ("path", "pin", "told"),
    [
        ("greet.txt", "1.1", "version: the registry has the version 1.10, but 1.1 is pinned"),
        ("prompts/absent.txt", None, "registry.yaml:3: cannot read"),
        ("../../private.txt", None, "lies outside the project"),
        ("link.txt", None, "lies outside the project"),
        ("PRIVATE", None, "lies outside the project"),
        ("greet.txt}\n  - {id: greet, path: greet.txt", None, "also has the id 'greet'"),
        ("null", None, "needs an id and a path"),
    ],
)
def test_a_registry_that_cannot_be_used_is_refused(tmp_path, path, pin, told):
    (private := tmp_path / "private.txt").write_text("Not a prompt.")
    pack = with_registry(
        tmp_path / "project", {}, path.replace("PRIVATE", str(private)), version=pin
    )
    (pack.parent / "prompts" / "link.txt").symlink_to(private)
    with pytest.raises(SpanscoreError, match=told):
        load_pack(pack)


@pytest.mark.parametrize(
    ("registry", "version", "id_", "path"),
    [
        (
            "prompts/registry.yaml",
            "0.4.2",
            "scaffold.echo.v1",
            "prompts/versions/scaffold.echo.v1.txt",
        ),
        (
            "fixtures/prompt_registry/test_registry.yaml",
            "1.0.0",
            "fixture.pin.v1",
            "fixtures/prompt_registry/pin_body.txt",
        ),
    ],
)
def test_the_registries_of_alwm_load_as_they_are(tmp_path, registry, version, id_, path):
    root = third_party("others/alwm")
    prompts = {"registry": str(root / registry), "version": version}
    pack = load_pack(pack_in(tmp_path, {"prompt": {"ref": id_}}, prompts=prompts))
    assert pack.prompts == {"prompt": (root / path).read_text()}
