"""The same tables in Delta Lake, for many processes at once. docs/scale.md gives the format.

A transaction reads one version through DuckDB, and commits the rows that it added and the ids of
those that it deleted. Collectors only append to an inbox, and so never conflict with anything.
"""
