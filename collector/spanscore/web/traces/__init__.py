"""The list of traces, a trace and a session."""
