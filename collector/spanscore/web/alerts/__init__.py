"""The pages for alerts."""
