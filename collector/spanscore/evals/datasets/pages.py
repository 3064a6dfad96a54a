"""Reads Markdown pages as items."""

import os
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Literal
from unicodedata import normalize

from spanscore.errors import DataError
from spanscore.evals.datasets.files import TextFile, opened
from spanscore.evals.datasets.limits import MAX_PAGE_BYTES, MIB, WrittenOut
from spanscore.evals.item import Item

Split = Literal["page", "claims", "checklist"]

_SUFFIXES = (".md", ".markdown")
_NOTHING = {
    "page": "holds no Markdown pages; name a folder of .md files",
    "claims": "holds no statements outside headings, code and checklists; read each page whole",
    "checklist": "holds no checklist; write '- [ ] ...' lines, or a list under 'Checklist'",
}


def read_pages(folder_or_file: str | os.PathLike[str], split: Split = "page") -> Iterator[Item]:
    """A page, or a part of one, is the output. Its title and heading are the input."""
    root = Path(folder_or_file)
    if root.is_dir():
        names = sorted(path.relative_to(root) for path in root.rglob("*") if _is_page(path))
        files = {
            name.as_posix(): root / name
            for name in names
            if not any(part.startswith(".") or part == "node_modules" for part in name.parts)
        }
    else:
        files = {root.name: root}
    found = False
    for name, path in files.items():
        for item in _items(name, path, split):
            found = True
            yield item
    if not found:
        raise DataError(f"{root}: {_NOTHING[split if files else 'page']}")


def _is_page(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES and not path.is_dir()


def _items(name: str, path: Path, split: Split) -> Iterator[Item]:
    from spanscore.evals.datasets.markdown import Page

    with opened(path) as file:
        text = TextFile(path, file)
        if text.size > MAX_PAGE_BYTES:
            raise DataError(f"{path}: this page is over {MAX_PAGE_BYTES // MIB} MiB; split it")
        page = Page(path, text.read())
    about = {**page.front_matter, "file": name, "title": page.title}
    if split == "page":
        metadata = {**about, "line": page.first_line, "heading": page.first_heading}
        yield Item(id=name, input=page.title, output=page.body or None, metadata=metadata)
        return
    seen: Counter[str] = Counter()
    written_out, shared = WrittenOut(path, text.size), len(str(about))
    for part in page.claims() if split == "claims" else page.checklist():
        written_out.add(shared + len(part.heading or "") + len(part.text))
        # An id made of the words survives edits elsewhere on the page.
        digest = sha256(normalize("NFC", part.text).encode()).hexdigest()[:8]
        seen[digest] += 1
        metadata = {**about, "line": part.line, "heading": part.heading}
        if split == "checklist":
            metadata["checked"] = part.checked
        yield Item(
            id=f"{name}#{digest}" + (f"-{seen[digest]}" if seen[digest] > 1 else ""),
            input=": ".join(dict.fromkeys(filter(None, (page.title, part.heading)))),
            output=part.text,
            metadata=metadata,
        )
