"""Calling the user's own agent on each row of a dataset, and gathering the spans that it makes."""
