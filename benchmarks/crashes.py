"""Kills a server under load while it checkpoints, expires traces or is backed up, or fills its
disk first. Then it looks for every span that was acknowledged, and restores the latest backup.
"""

import argparse
import random
import resource
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

from harness import COMMAND, Report, Server, kill, serving, wait_until
from senders import KEY, Answer, Endless, acknowledged, offering

from spanscore.store import results
from spanscore.store.backup import restore
from spanscore.store.local import LocalStore

RETAIN_SECONDS = 20
_ORPHANS = """SELECT count(*) FROM (SELECT trace_id FROM scores
    UNION SELECT trace_id FROM traces EXCEPT SELECT trace_id FROM spans)"""


def in_a_checkpoint(server: Server, db: Path) -> None:
    written = db.stat().st_mtime_ns
    wait_until(lambda: db.stat().st_mtime_ns != written, "a checkpoint", 0.002)
    time.sleep(random.uniform(0, 0.05))


def in_a_sweep(server: Server, db: Path) -> None:
    """There is one each second or so, and the next is aimed at."""
    query = "select min(arrived_at) from internal.arrivals"
    oldest = server.value(query)
    wait_until(lambda: server.value(query) != oldest, "a sweep", 0.01)
    time.sleep(random.uniform(0.9, 1.2))


def in_a_backup(server: Server, db: Path) -> None:
    def spooled() -> bool:
        return any("(deleted)" in str(fd.resolve()) and fd.name not in before for fd in fds())

    def fds() -> list[Path]:
        return list(Path(f"/proc/{server.process.pid}/fd").iterdir())

    command = [*COMMAND, "backup", str(db.with_name("backup")), "--db", str(db)]
    subprocess.run(command, check=True, capture_output=True)
    before = {fd.name for fd in fds() if "(deleted)" in str(fd.resolve())}
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as backup:
        wait_until(lambda: spooled() or backup.poll() is not None, "a backup", 0.005)
        kill(server.process)
        backup.kill()


def on_a_full_disk(server: Server, db: Path) -> None:
    """No file can be written past its first few megabytes, so commits and checkpoints fail."""
    server.process.rlimit(resource.RLIMIT_FSIZE, (4 << 20, resource.RLIM_INFINITY))
    time.sleep(8)
    server.process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    time.sleep(4)


def faults(db: Path, answers: list[Answer]) -> tuple[int, int]:
    """How many acknowledged spans are missing, and how many traces were left half deleted."""
    with closing(LocalStore(db)) as store:
        table = store.query(f"SELECT {KEY}, count(*) FROM spans GROUP BY 1")
        stored = {row[0]: row[1] for row in results.rows(table)}
        [[orphans]] = results.rows(store.query(_ORPHANS))
    return sum(
        max(0, one.spans - stored.get(one.key, 0)) for one in answers if one.accepted
    ), orphans


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="kills of each kind")
    parser.add_argument("--rate", type=int, default=1000, help="spans a second")
    asked, report, source = parser.parse_args(), Report(), Endless(batch=100)
    with tempfile.TemporaryDirectory() as folder:
        db, sent = Path(folder, "store.duckdb"), list[Answer]()
        for moment in (in_a_checkpoint, in_a_sweep, in_a_backup, on_a_full_disk):
            report.heading(f"Killed {moment.__name__.replace('_', ' ')}")
            checked = lost = halves = 0
            for _ in range(asked.rounds):
                with (
                    serving(db, "--retain", f"{RETAIN_SECONDS}s") as server,
                    offering(server.url, source, asked.rate) as answers,
                ):
                    time.sleep(3)
                    moment(server, db)
                    kill(server.process)
                    too_old = time.monotonic() - RETAIN_SECONDS + 1
                sent = [one for one in sent + answers if one.at - one.seconds > too_old]
                missing, orphans = faults(db, sent)
                checked, lost, halves = (
                    checked + acknowledged(sent),
                    lost + missing,
                    halves + orphans,
                )
            report.figure("Acknowledged, and too young to expire", checked, "spans", least=1)
            report.figure("Of those, lost", lost, "spans", most=0)
            report.figure("Traces with rows and no spans", halves, most=0)
        report.heading("The backup that the killed one was to replace")
        rows = restore(Path(folder, "backup"), Path(folder, "restored.duckdb")).rows
        report.figure("Restored", rows["spans"], "spans", least=1)
    return report.exit_code


if __name__ == "__main__":
    raise SystemExit(main())
