def alerts() -> None:
    """Try alert rules on stored history."""
