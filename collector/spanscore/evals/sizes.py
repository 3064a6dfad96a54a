"""Sizes as people write them."""


def in_bytes(written: str, least: str | None = None) -> int:
    """Raises ValueError. A bare number is refused, since it could be of any unit."""
    from pydantic import ByteSize, TypeAdapter

    try:
        size = TypeAdapter(ByteSize).validate_python(written)
    except (ValueError, OverflowError):
        size = ByteSize(0)
    if not (size and written[-1].isalpha()):
        raise ValueError(f"{written!r} is no size. Write one like 500MB or 20GB.")
    if least and size < in_bytes(least):
        raise ValueError(f"{written!r} is too little to work with. Give at least {least}.")
    return int(size)
