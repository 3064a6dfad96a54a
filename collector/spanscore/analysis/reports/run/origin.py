"""What a run was made from."""

import json
from collections.abc import Iterator

from spanscore.analysis.reports.blocks import Block, Details, Passage, Table
from spanscore.analysis.reports.run.totals import Summary
from spanscore.store.api import Store

_ORIGIN = """
SELECT strftime(timezone('UTC', started_at), '%Y-%m-%d %H:%M:%S UTC') AS started, source,
    variant::TEXT AS variant, manifest::TEXT AS manifest, pack_text
FROM runs WHERE run_id = $run"""


def origin(store: Store, run: Summary) -> Iterator[Block]:
    [stored] = store.query(_ORIGIN, {"run": run["run_id"]}).to_pylist()
    manifest = json.loads(stored["manifest"] or "{}")
    facts = {
        "started": stored["started"],
        "scored": stored["source"],
        "variant": _pairs(json.loads(stored["variant"] or "{}")),
        "git commit": _commit(manifest["git"]) if manifest.get("git") else "",
        "versions": _pairs(manifest.get("versions", {})),
    }
    yield Table((), [[name, value] for name, value in facts.items() if value])
    if fingerprints := manifest.get("fingerprints"):
        rows = [
            (axis, digest, json.dumps(manifest["facts"].get(axis, {}), ensure_ascii=False)[1:-1])
            for axis, digest in fingerprints.items()
        ]
        yield Details("Fingerprints", [Table(["axis", "fingerprint", "made of"], rows)])
    yield Details("The pack", [Passage("As written, with any key taken out", stored["pack_text"])])


def _commit(git: Summary) -> str:
    branch = f" on {git['branch']}" if git["branch"] else ""
    return f"{git['commit']}{branch}{', with uncommitted changes' if git['dirty'] else ''}"


def _pairs(values: Summary) -> str:
    return ", ".join(f"{name} {value}" for name, value in values.items())
