import subprocess
import sys

PROGRAM = """
from spanscore import cli
cli.app = lambda: 1 / 0
cli.main()
"""


def test_a_fault_of_our_own_is_not_taken_for_a_failed_gate():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert done.returncode == 3
    assert "spanscore has a fault" in done.stderr
    assert "ZeroDivisionError" in done.stderr
