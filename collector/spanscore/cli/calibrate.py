def calibrate() -> None:
    """Check judges against people."""
