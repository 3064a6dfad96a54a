"""Scoring in a process that is watched, so that a hang or a crash is one call's error."""
