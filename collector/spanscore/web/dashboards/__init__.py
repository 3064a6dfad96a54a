"""Dashboards, and the page that stands in for them while the store is empty."""
