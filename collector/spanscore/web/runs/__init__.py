"""Runs, comparisons, campaigns and histories."""
