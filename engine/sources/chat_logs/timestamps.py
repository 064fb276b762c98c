"""Reading a log's times, in any country's style, well enough to measure the gaps between them."""

import re
from collections.abc import Sequence
from itertools import pairwise

NUMERIC_DATE = r"\d{1,4} ?[./年년-] ?\d{1,2} ?[./月월-] ?\d{1,4}+[.日일]?"
"""The pattern of `2/4/23`, `04.02.2023`, `2023. 2. 4.` or `2023年2月4日`."""
CLOCK = r"\d{1,2}(?:[:.]| h )\d\d(?:[:.]\d\d)?"
"""The pattern of `22:10`, `10:10:05`, `22.10` or `22 h 10`."""

_DATE = re.compile(
    rf"(?P<numeric>{NUMERIC_DATE})|\d{{1,2}}[ -][a-z]{{3,9}}[ -]\d{{2,4}}"
    r"|[a-z]{3,9} \d{1,2}, \d{4}",
    re.IGNORECASE,
)
# Also SillyTavern's `09h 30m 05s`.
_CLOCK_PARTS = re.compile(r"(\d{1,2})(?:[:.]| ?h ?)(\d\d)(?:(?:[:.]|m ?)(\d\d))?")
_AFTERNOON = re.compile(r"p\.? ?m|下午|晚上|傍晚|中午|午後|오후|nachm|abends|م", re.IGNORECASE)
_MORNING = re.compile(r"a\.? ?m\b|上午|凌晨|清晨|午前|오전|vorm|nachts|ص", re.IGNORECASE)
_EPOCH = re.compile(r"(\d{9,10})(?:\d{3})?(?:\.\d+)?")
# A spreadsheet saves a time as the days since 1900.
_SERIAL = re.compile(r"\d{5}(?:\.\d+)?")
_DIGITS = re.compile(r"\d+")
_MAX_STAMP_CHARS = 60
_DAY_SECONDS = 24 * 60 * 60
# Whether the day comes first, and whether the year does.
_ORDERS = ((False, False), (True, False), (False, True))


def to_seconds(stamps: Sequence[str]) -> list[float | None]:
    """Return each time in seconds from a common start, or None for one that cannot be read."""
    parts = [_split(stamp[:_MAX_STAMP_CHARS].strip()) for stamp in stamps]
    days = _days([date for date, _ in parts if date])
    return [
        None if day is None or seconds is None else day * _DAY_SECONDS + seconds
        for day, seconds in ((days.get(date), seconds) for date, seconds in parts)
    ]


def _split(stamp: str) -> tuple[str, int | None]:
    """Return a stamp's date, and its seconds since that day began."""
    if epoch := _EPOCH.fullmatch(stamp):
        return "1970/01/01", int(epoch[1])
    if _SERIAL.fullmatch(stamp):
        return "1899/12/30", round(float(stamp) * _DAY_SECONDS)
    date = _DATE.search(stamp)
    if not date:
        return "", None
    rest = f"{stamp[: date.start()]} {stamp[date.end() :]}"
    clock = _CLOCK_PARTS.search(rest)
    hours, minutes, seconds = map(int, clock.groups("0")) if clock else (0, 0, 0)
    if _AFTERNOON.search(rest):
        hours = hours % 12 + 12
    elif _MORNING.search(rest):
        hours %= 12
    text = "/".join(_DIGITS.findall(date[0])) if date["numeric"] else date[0]
    return text, (hours * 60 + minutes) * 60 + seconds


def _days(dates: Sequence[str]) -> dict[str, int]:
    """Number the days. Of the ways to read `2/4/23`, the right one keeps them closest together."""
    distinct = list(dict.fromkeys(dates))
    readings = [_read_dates(distinct, *order) for order in _ORDERS]

    def faults(days: dict[str, int]) -> tuple[int, int]:
        return -len(days), sum(abs(second - first) for first, second in pairwise(days.values()))

    return min(readings, key=faults)


def _read_dates(dates: Sequence[str], day_first: bool, year_first: bool) -> dict[str, int]:
    from dateutil.parser import parse

    days = {}
    for date in dates:
        try:
            parsed = parse(date, dayfirst=day_first, yearfirst=year_first)
        except (ValueError, OverflowError):
            continue
        days[date] = parsed.toordinal()
    return days
