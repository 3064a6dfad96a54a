"""The pages for review."""
