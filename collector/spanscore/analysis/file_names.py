"""Names for files that come from, or go to, a browser."""

import re
from itertools import count
from pathlib import Path, PureWindowsPath
from unicodedata import normalize

_UNSAFE = re.compile(r"[^\w .,&+'’()-]+")
_LONGEST_STEM_BYTES = 150
_LONGEST_SUFFIX = 12


def safe_name(name: str, unnamed: str) -> str:
    """One that any file system takes, and that is not hidden. It keeps its suffix."""
    name = _UNSAFE.sub("_", normalize("NFC", name)).rstrip(". ")
    suffix = name[name.rindex(".") :] if "." in name else ""
    stem = name.removesuffix(suffix).lstrip(". ").encode()[:_LONGEST_STEM_BYTES]
    return (stem.decode(errors="ignore") or unnamed) + suffix[:_LONGEST_SUFFIX]


def place_for(folder: Path, name: str) -> Path:
    """A path in the folder that no file has, whatever the name holds."""
    safe = Path(safe_name(PureWindowsPath(name).name, "upload"))
    paths = (folder / f"{safe.stem}{f' ({n})' * (n > 1)}{safe.suffix}" for n in count(1))
    return next(path for path in paths if not path.exists())
