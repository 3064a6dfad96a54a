from tests.command import command


def test_a_dry_run_needs_no_key_but_refuses_a_misspelt_provider(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CEREBRAS_API_KEY", raising=False)
    (tmp_path / "d.csv").write_text("input,output\na,b\n")
    words = "run", "d.csv", "--scorer", "llm_judge", "--dry-run", "--judge"
    assert "about 1 model call" in command(*words, "cerebras/llama3.1-8b").stdout
    assert "No provider is known" in command(*words, "opnai/gpt-4o", expect=2).stderr
