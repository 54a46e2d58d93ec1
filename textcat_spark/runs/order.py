"""Which of a parent's runs is newer. Serving and pruning both go by this."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

Numbers = tuple[int, ...]

_TIME = r"(?:[T_ -]?(\d\d)(?:[:._-]?(\d\d)(?:[:._-]?(\d\d))?)?)?"
_YEAR_FIRST = [
    re.compile(rf"(?<!\d)((?:19|20)\d\d){rest}(?!\d)")
    for rest in (
        rf"(\d\d)(\d\d){_TIME}",
        *(rf"{first}(\d\d?){second}(\d\d?){_TIME}" for first, second in ("--", "__", (r"\.", r"\."), "年月")),
        r"(\d\d)",
        r"[-_.年](\d\d?)",
    )
]
_YEAR_LAST = re.compile(r"(?<![^\W_])\d\d?([-_.])\d\d?\1(19|20)\d\d(?!\d)")


@dataclass(frozen=True)
class Age:
    name: str
    finished: float
    date: Numbers | None  # only if the name plainly is one
    readings: list[Numbers]  # the other ways in which names of its shape might be in order

    def surely_newer(self, other: "Age") -> bool:
        """Whether this run, which comes before `other` in the order, is newer by every reading."""
        if self.date and other.date:
            precision = min(len(self.date), len(other.date))
            return self.date[:precision] > other.date[:precision] or self.finished >= other.finished
        if self.date or other.date:
            return False
        readings = zip(self.readings, other.readings, strict=True) if _shape(self.name) == _shape(other.name) else ()
        return self.finished >= other.finished and all(mine >= theirs for mine, theirs in readings)


def newest_first(finished: dict[str, float]) -> list[Age]:
    """By finishing time, except that the runs with dates in their names go by those among themselves."""
    shapes = defaultdict(list)
    for name in finished:
        shapes[_shape(name)].append(name)
    ages = []
    for names in shapes.values():
        dates = list(map(_date, names))
        is_plain = all(dates)  # 2027-12 is no month beside 2027-13
        for name, date, readings in zip(names, dates, _readings(names), strict=True):
            ages.append(Age(name, finished[name], date if is_plain else None, readings))
    ages.sort(key=lambda age: (age.finished, age.readings, age.name), reverse=True)
    by_date = iter(sorted((age for age in ages if age.date), key=lambda age: age.date or (), reverse=True))
    return [next(by_date) if age.date else age for age in ages]


def _shape(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def _date(name: str) -> Numbers | None:
    found = next(filter(None, (pattern.search(name) for pattern in _YEAR_FIRST)), None)
    if found and not _YEAR_LAST.search(name):
        parts = tuple(int(part) for part in found.groups() if part)
        for length in (len(parts), 3):  # what follows a day may be no time
            with suppress(ValueError):
                datetime(*(*parts[:length], 1)[: max(length, 3)])  # type: ignore[arg-type]
                return parts[:length]
    return None


def _readings(names: list[str]) -> list[list[Numbers]]:
    """For names of one shape: their numbers as they stand or, if a year follows others, day first and month first."""
    rows = [tuple(map(int, re.findall(r"\d+", _spaced(name)))) for name in names]
    places = range(1, min(map(len, rows)))
    year = next((place for place in places if all(1900 <= row[place] < 2100 for row in rows)), None)
    if year is None:
        return [[row] for row in rows]
    orders = [step for step, month in ((-1, year - 1), (1, year - 2)) if all(row[month] <= 12 for row in rows)]
    return [[(row[year], *row[:year][::step], *row[year + 1 :]) for step in orders or (-1, 1)] for row in rows]


def _spaced(name: str) -> str:
    return re.sub(r"(?<!\d)([0-3]\d)([0-3]\d)(20\d\d)(?!\d)", r"\1-\2-\3", name)
