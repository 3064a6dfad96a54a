"""A pack's alert rules: checked on live traffic by a server, or tried on stored history."""
