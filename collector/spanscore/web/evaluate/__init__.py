"""Scoring uploaded files, with no code."""
