"""Changes to a sample that keep enough of its form to get past a reader's first check."""

import io
import json
import zipfile
from contextlib import suppress

import yaml

ODD_VALUES = (
    *(None, True, 0, -1, 1.5, 2**31, 2**63, 2**70, 10**400, 1e308, float("nan"), float("inf")),
    *("", " ", "0", "-1", "1e999", "9" * 5000, "²", "\0", "x\ud800", "İ", "null", "{", "[{'"),
    *("0001-01-01T00:00+01:00", "9999-12-31T23:59:59-01:00", "{{ x", "(", "${X}", "1e999d", "a.b"),
    *([], [[]], [None], [{}], {}, {"": {}}, {"intValue": "-1"}, {"doubleValue": 1e308}),
)
ODD_BYTES = (
    *(b"\0", b"\xff", b"\n", b"\r", b'"', b"'", b",", b"\t", b"\\", b"{", b"[", b": ", b"- "),
    *(b"\xef\xbb\xbf", b"\\ud800", b"9" * 30, b"-", b"e999", b"&a ", b"*a", b"<<: ", b"!!set "),
)


def mutated(data, random, change_bytes=None):
    """`change_bytes` is the fuzzer's own way to change a sample, if there is a fuzzer."""
    with suppress(Exception):  # It is too damaged to be changed by its structure.
        if data.startswith(b"PK") and random.random() < 0.9:
            return _in_archive(data, random, change_bytes)
        if random.random() < 0.8:
            if data.startswith((b"{", b"[")):
                return json.dumps(_changed(json.loads(data), random)).encode()
            if b"pipeline:" in data or b"panels:" in data:
                value = _changed(yaml.load(data, yaml.CSafeLoader), random)
                return yaml.dump(value, Dumper=yaml.CSafeDumper).encode()
    if change_bytes and random.random() < 0.7:
        return change_bytes(data)
    start = random.randint(0, len(data))
    new = random.choice([b"", random.randbytes(1), random.choice(ODD_BYTES)])
    return data[:start] + new + data[start + random.choice([0, 1, 1, 8]) :]


def _in_archive(data, random, change_bytes):
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(out, "w") as new:
        chosen = random.choice([name for name in old.namelist() if "theme" not in name])
        for name in old.namelist():
            part = old.read(name)
            new.writestr(name, mutated(part, random, change_bytes) if name == chosen else part)
    return out.getvalue()


def _changed(document, random):
    """With one value dropped, or swapped for an odd one or for another of its own."""
    places = list(_places(document))
    (holder, key), (other, other_key) = random.choice(places), random.choice(places)
    roll, value = random.random(), holder[key]
    inner = [(h, k) for h, k in places if str(h[k])[:2] in ('{"', "[{") and isinstance(h[k], str)]
    if inner and roll < 0.4:
        holder, key = random.choice(inner)
        holder[key] = mutated(holder[key].encode(), random).decode(errors="replace")
    elif roll < 0.5 and not isinstance(value, str):
        del holder[key]
    elif roll < 0.65:
        holder[key] = json.loads(json.dumps(other[other_key]))
    else:
        holder[key] = random.choice(ODD_VALUES)
    return document


def _places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from _places(node[key])
