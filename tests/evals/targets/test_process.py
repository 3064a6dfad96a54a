"""An agent that is a function shares the command's process, and must not spoil it."""

import json
import subprocess
import sys

from tests.evals.targets.agents import FUNCTION, write, write_cases

UNRULY = """
    import atexit
    atexit.register(print, "flushed", file=sys.stderr)
    os.chdir("elsewhere")

    async def answer(text):
        os.system("echo noise")
        print("more noise", file=sys.__stdout__)
        if text == "hang":
            await asyncio.to_thread(time.sleep, 600)
        return work(text)
"""


def test_its_noise_its_folder_and_its_hung_threads_do_not_reach_the_results(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    write(tmp_path, {**FUNCTION, "timeout": 2}, UNRULY)
    write_cases(tmp_path, "look", "hang")
    words = "run pack.yaml cases.json --json --junit out.xml --save-baseline new/base.json"
    done = subprocess.run(
        [sys.executable, "-m", "spanscore", *words.split()],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=90,
    )
    run = json.loads(done.stdout)
    assert (done.returncode, run["passed"], run["errors"]) == (3, 1, 1)
    assert all(said in done.stderr for said in ("more noise", "not waited for", "flushed"))
    assert (tmp_path / "out.xml").exists()
    assert (tmp_path / "new" / "base.json").exists()
    assert not list((tmp_path / "elsewhere").iterdir())


def test_its_own_exit_is_not_taken_for_a_pass(tmp_path):
    write(tmp_path, FUNCTION, "def answer(text): os._exit(0)")
    write_cases(tmp_path, "a")
    words = [sys.executable, "-m", "spanscore", "run", "pack.yaml", "cases.json"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=90)
    assert (done.returncode, "os._exit(0)" in done.stderr) == (2, True)
