import pytest

from spanscore.analysis.file_names import place_for
from spanscore.analysis.uploads import jobs, receiving
from spanscore.analysis.uploads.upload import Choices, Uploads
from spanscore.evals.ledger import DEFAULT_CAPS
from spanscore.evals.packs import Overrides
from spanscore.evals.runs.runner import Runner
from spanscore.store.local import LocalStore


class Workroom:
    """Uploads with no server. It stands in for `Background`, and runs each job on the spot."""

    def __init__(self, folder):
        self.store = LocalStore(None)
        self.uploads = Uploads(self.store, folder / "store.duckdb")

    def bring(self, files, **choices):
        with receiving.inbox(self.uploads) as folder:
            for name, content in files.items():
                content = content.encode() if isinstance(content, str) else content
                place_for(folder, name).write_bytes(content)
            return receiving.keep(self.uploads, folder, Choices(**choices))

    def run(self, upload, step="grade"):
        upload = self.uploads.get(upload.id)
        plan = jobs.plan(self.uploads, upload, step, Overrides(confined=True), {})
        jobs.start(self.uploads, upload, step, plan, DEFAULT_CAPS, self)
        return self.last

    def start(self, job, run_id):
        with Runner(job, job.load_pack(), self.store, on_problem=pytest.fail, run_id=run_id) as one:
            self.last = one.run()

    def forget(self, run_id):
        pass

    def column(self, query):
        return self.store.query(query)[0].to_pylist()


@pytest.fixture
def room(tmp_path):
    room = Workroom(tmp_path)
    yield room
    room.store.close()
