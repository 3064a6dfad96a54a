"""Shows a sheet's value as its number format does, with English names and separators."""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal

# Excel shows these two as the reader's own country writes dates.
_LOCAL_DATES = {"mm-dd-yy": "yyyy-mm-dd", "m/d/yy h:mm": "yyyy-mm-dd hh:mm"}
_LITERAL = r'"[^"]*"|\\.|[_*].|\[[^]]*]'
_NUMBER_TOKENS = re.compile(rf"{_LITERAL}|[#0,]*\.?[#0]+(?:E[+-]0+)?|.", re.IGNORECASE)
_DATE_TOKENS = re.compile(rf"{_LITERAL}|AM/PM|y+|m+|d+|h+|s+|\.0+|.", re.IGNORECASE)
_LONGEST_FORMAT = 255  # as in Excel
_EXACT = Context(prec=1000, rounding=ROUND_HALF_UP)


def shown(value: object, number_format: str) -> str:
    number_format = number_format[:_LONGEST_FORMAT]
    match value:
        case bool():
            return "TRUE" if value else "FALSE"
        case int() | float():
            return _number(value, number_format) or general(value)
        case date() | time() | timedelta():
            return _moment(value, _LOCAL_DATES.get(number_format, number_format).split(";")[0])
    return str(value)


def general(number: float) -> str:
    """A number in a cell that has no format and is wide enough: 15 digits at most."""
    return str(number) if isinstance(number, int) else f"{number:.15g}"


def _number(value: float, number_format: str) -> str | None:
    """None for General, and for formats that are not followed: fractions, conditions, scales."""
    if number_format == "General" or re.search(r"\[[<>=]|\?/|[#0],(?![#0])", number_format):
        return None
    sections = number_format.split(";")
    has_own_sign = value < 0 and len(sections) > 1
    tokens = _NUMBER_TOKENS.findall(sections[1 if has_own_sign else 0])
    places = [n for n, token in enumerate(tokens) if re.match(r"[#0,]*\.?[#0]", token)]
    if not places or abs(value) > 1e300:
        return None
    size = abs(Decimal(general(value))).scaleb(2 * tokens.count("%"))
    texts = [_literal(token) for token in tokens]
    if len(places) == 1:
        texts[places[0]] = _digits(size, tokens[places[0]])
    elif size == int(size) and not any("." in tokens[place] for place in places):
        digits = str(int(size))  # Groups, as in a telephone number, fill from the right.
        for place in reversed(places):
            cut = 0 if place == places[0] else -len(tokens[place])
            digits, texts[place] = digits[:cut], digits[cut:].zfill(tokens[place].count("0"))
    else:
        return None
    return "-" * (value < 0 and not has_own_sign) + "".join(texts).strip()


def _digits(size: Decimal, pattern: str) -> str:
    pattern, scientific, _ = pattern.upper().partition("E")
    whole, _, fraction = pattern.partition(".")
    if scientific:
        return f"{float(size):.{len(fraction)}E}"
    rounded = size.quantize(Decimal(1).scaleb(-len(fraction)), context=_EXACT)
    before, _, after = format(rounded, ",f" if "," in whole else "f").partition(".")
    after = after.rstrip("0").ljust(fraction.count("0"), "0")
    return before.lstrip("0").zfill(whole.count("0")) + (f".{after}" if after else "")


def _moment(value: date | time | timedelta, number_format: str) -> str:
    midnight = datetime.min.replace(year=1900)  # noqa: DTZ901 (a sheet has no time zones)
    if isinstance(value, timedelta):
        if value.days < 0:
            return f"-{_moment(-value, number_format)}"
        moment = midnight + value % timedelta(days=1)
    elif isinstance(value, time):
        moment = datetime.combine(midnight, value)
    else:
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    seconds = int((value if isinstance(value, timedelta) else moment - midnight).total_seconds())
    tokens = _DATE_TOKENS.findall(number_format)
    hour = (moment.hour % 12 or 12) if "am/pm" in number_format.lower() else moment.hour
    numbers = {"d": moment.day, "h": hour, "s": moment.second, "m": moment.month}
    names = {"yy": "%y", "yyyy": "%Y", "mmm": "%b", "mmmm": "%B", "ddd": "%a", "dddd": "%A"}
    texts = []
    for index, written in enumerate(tokens):
        token = written.lower()
        if token in names or token == "am/pm":
            texts.append(moment.strftime(names.get(token, "%p")))
        elif elapsed := re.fullmatch(r"\[([hms])\1?]", token):
            count = seconds // {"h": 3600, "m": 60, "s": 1}[elapsed[1]]
            texts.append(str(count).zfill(len(token) - 2))
        elif token in ("m", "mm") and _means_minutes(tokens, index):
            texts.append(str(moment.minute).zfill(len(token)))
        elif token[0] in numbers:
            texts.append(str(numbers[token[0]]).zfill(min(len(token), 2)))
        elif token.startswith(".0"):
            texts.append(f".{moment.microsecond:06}"[: len(token)])
        else:
            texts.append(_literal(written))
    return "".join(texts).strip()


def _means_minutes(tokens: list[str], index: int) -> bool:
    """An "m" is the month, except after hours or before seconds."""

    def units(part: list[str]) -> list[str]:
        return [found[1] for token in part if (found := re.match(r"\[?([ymdhs])", token.lower()))]

    return units(tokens[:index])[-1:] == ["h"] or units(tokens[index + 1 :])[:1] == ["s"]


def _literal(token: str) -> str:
    if token.startswith("["):  # A colour, a locale, or a currency as in [$€-407].
        return token[2:-1].partition("-")[0] if token.startswith("[$") else ""
    if token.startswith(("_", "*", "?")):  # Padding.
        return ""
    return token[1:] if token.startswith("\\") else token.strip('"')
