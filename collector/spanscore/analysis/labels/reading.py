"""The labels of one trace."""

from typing import Any

from spanscore.store.api import Store

MOST = 200


def labels_of(store: Store, trace_id: str, session_id: str | None) -> list[dict[str, Any]]:
    """With those of its spans and of its session, the newest first."""
    query = f"""
        SELECT task, label, passed, rater, source, note, labelled_at,
            if(trace_id IS NULL, 'the session', if(subject = trace_id, NULL, 'a span')) AS of
        FROM labels WHERE trace_id = $trace OR subject = 'session:' || $session
        ORDER BY labelled_at DESC LIMIT {MOST}"""
    return list(store.query(query, {"trace": trace_id, "session": session_id}).to_pylist())
