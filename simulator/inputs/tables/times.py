"""Times as microseconds since 1970, UTC. A time without an offset is taken to be in UTC."""

import re
from collections.abc import Callable, Iterable

import polars as pl

from simulator.inputs.tables.chunks import Chunk
from simulator.inputs.tables.labels import label_text
from simulator.messages import InputError

_ADVICE = "Write times as 2024-02-01T13:45:00Z, or as seconds since 1970."
_ISO_FORMATS = ("%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR_FIRST = r"^(?<year>\d{4})[-/.](?<month>\d\d?)[-/.](?<day>\d\d?)"
_YEAR_LAST = r"^(?<first>\d\d?)[-/.](?<second>\d\d?)[-/.](?<year>\d{4}|\d\d)"
_DAY_THEN_NAME = r"^(?<day>\d\d?)\.?[ -](?<month>[a-z]{3})[a-z]*\.?,?[ -](?<year>\d{4})"
_NAME_THEN_DAY = r"^(?<month>[a-z]{3})[a-z]*\.? (?<day>\d\d?),? (?<year>\d{4})"
_CLOCK = (
    r"(?:(?:t|,? +)(?<hour>\d\d?):(?<minute>\d\d)(?::(?<seconds>\d\d(?:[.,]\d+)?))?"
    r" ?(?<half>am|pm)?)? ?(?:z|utc|gmt)?(?:(?<sign>[+-])(?<hours>\d\d):?(?<minutes>\d\d)?)?$"
)
_ZONE = r"(?: |\[)([A-Za-z]+(?:/[A-Za-z][\w+\-]*)+)\]?$"
_OFFSET = r":\d\d(?:[.,]\d+)? ?(?:z|[+-]\d\d:?(?:\d\d)?)$"
_REWRITES = (
    (r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", ""),
    (r"([+-]\d\d:?\d\d) \(?[a-z]{2,5}\)?$", "${1}"),  # +0100 CET
    (r"^(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)", "${1}-${2}-${3}t${4}:${5}:${6}"),
)


class Times:
    """`whole_column` reads the column afresh, to learn whether days or months come first."""

    def __init__(self, whole_column: Callable[[], Iterable[Chunk]]) -> None:
        self._whole_column = whole_column
        self._day_first: bool | None = None

    def read(self, chunk: Chunk) -> pl.Series:
        times = self._convert(chunk)
        chunk.refuse("time", times.is_null(), _ADVICE)
        return times

    def _convert(self, chunk: Chunk) -> pl.Series:
        values = chunk.frame["time"]
        if values.dtype in (pl.Datetime, pl.Date):
            return values.dt.epoch("us")
        if values.dtype.is_numeric():
            return _from_numbers(values)
        text = label_text(chunk, "time").str.strip_chars()
        times = pl.repeat(None, len(text), dtype=pl.Int64, eager=True)
        for parse in (_from_iso, _from_number_text, lambda rest: self._from_words(chunk, rest)):
            unread = (times.is_null() & text.is_not_null()).arg_true()
            if len(unread):
                times = times.scatter(unread, parse(text.gather(unread)))
        return times

    def _from_words(self, chunk: Chunk, text: pl.Series) -> pl.Series:
        zones, text = text.str.extract(_ZONE), _rewritten(text)
        patterns = [_YEAR_FIRST, _DAY_THEN_NAME, _NAME_THEN_DAY]
        if text.str.contains(_YEAR_LAST + _CLOCK).any():
            if self._day_first is None:
                self._day_first = self._settle_order(chunk)
            first, second = ("day", "month") if self._day_first else ("month", "day")
            patterns.append(_YEAR_LAST.replace("first", first).replace("second", second))
        times = pl.repeat(None, len(text), dtype=pl.Int64, eager=True)
        for pattern in patterns:
            if times.has_nulls():
                fields = text.str.extract_groups(pattern + _CLOCK).struct.unnest()
                times = times.fill_null(_from_fields(fields))
        # An offset beside the zone's name has already been applied.
        return _in_zones(times, zones.set(text.str.contains(_OFFSET).fill_null(False), None))

    def _settle_order(self, doubtful: Chunk) -> bool:
        """A day above 12 settles it. Dates that then do not fit are refused by row."""
        for chunk in self._whole_column():
            fields = _rewritten(label_text(chunk, "time")).str.extract_groups(_YEAR_LAST).struct
            for name in ("first", "second"):
                if (fields[name].cast(pl.Int32, strict=False) > 12).any():
                    return name == "first"
        dated = _rewritten(label_text(doubtful, "time")).str.contains(_YEAR_LAST)
        raise InputError(
            f"{doubtful.describe('time', dated.arg_true()[0])}, and no date in the column shows "
            f"whether the day or the month comes first. {_ADVICE}"
        )


def _rewritten(text: pl.Series) -> pl.Series:
    """As the patterns expect it: in lower case, with no weekday and no zone's name."""
    text = text.str.strip_chars().str.replace(_ZONE, "")
    text = text.str.to_lowercase().str.replace_all(r"\s", " ")
    for written, plainly in _REWRITES:
        text = text.str.replace(written, plainly)
    # 24-02-13 may well start with its year.
    return text.set(text.str.contains(r"^\d\d?-\d\d?-\d\d(\D|$)"), None)


def _in_zones(times: pl.Series, zones: pl.Series) -> pl.Series:
    """From local clocks to UTC. An unknown zone gives null, and a repeated hour its first."""
    for zone in zones.drop_nulls().unique():
        rows = (zones == zone).arg_true()
        local = times.gather(rows).cast(pl.Datetime("us")).dt
        try:
            moved = local.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        except pl.exceptions.PolarsError:
            return times.scatter(rows, None)
        times = times.scatter(rows, moved.dt.epoch("us"))
    return times


def _from_numbers(numbers: pl.Series) -> pl.Series:
    """20260313 is a date, if all are. As time since 1970, it would be in that year."""
    if numbers.cast(pl.Float64).log10().floor().is_in([7.0, 11.0, 13.0]).all():
        digits = numbers.cast(pl.String).str.strip_suffix(".0").str.pad_end(14, "0")
        dates = digits.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False)
        if dates.count() == numbers.count() and dates.dt.year().is_between(1970, 2200).all():
            return dates.dt.epoch("us")
    return _from_epoch(numbers)


def _from_epoch(numbers: pl.Series) -> pl.Series:
    """Seconds, milliseconds, microseconds or nanoseconds: only one gives a date of our era."""
    number = pl.col("number")
    size = number.cast(pl.Float64).abs()
    whole = number.cast(pl.Int64, strict=False)

    def scaled(factor: int) -> pl.Expr:
        fraction = ((number.cast(pl.Float64) - whole) * factor).round()
        return whole * factor + fraction.cast(pl.Int64, strict=False)

    micros = (
        pl.when(size < 1e11)
        .then(scaled(1_000_000))
        .when(size < 1e14)
        .then(scaled(1000))
        .when(size < 1e17)
        .then(whole)
        .otherwise(whole // 1000)
    )
    return numbers.to_frame("number").select(micros).to_series()


def _from_number_text(text: pl.Series) -> pl.Series:
    whole = _from_numbers(text.cast(pl.Int64, strict=False))
    if not whole.has_nulls():
        return whole
    decimals = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return whole.fill_null(_from_numbers(decimals))


def _from_iso(text: pl.Series) -> pl.Series:
    """The quick way, for rows shaped like the first."""
    shape = re.match(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(?:\.\d+)?(.*)", text[0])
    if shape is None:
        return pl.repeat(None, len(text), dtype=pl.Int64, eager=True)
    form = _ISO_FORMATS[shape[1] == " "] + {"": "", "Z": "Z"}.get(shape[2], "%#z")
    # The parser would take the 01 of 01-02-03 for a year.
    text = text.set(~text.str.contains(r"^\d{4}-"), None)
    return text.str.to_datetime(form, time_unit="us", strict=False).dt.epoch("us")


def _from_fields(fields: pl.DataFrame) -> pl.Series:
    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False).fill_null(0)

    year = pl.col("year").str.pad_start(3, "0").str.pad_start(4, "2")
    month = pl.col("month").replace({name: str(n) for n, name in enumerate(_MONTHS, 1)})
    date = pl.concat_str(year, month, "day", separator="-").str.to_date("%Y-%m-%d", strict=False)
    afternoon = (pl.col("half") == "pm").cast(pl.Int64) * 12
    hour = (number("hour") % 12 + afternoon).fill_null(number("hour"))
    seconds = pl.col("seconds").str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
    east = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    minutes = hour * 60 + number("minute") - east * (number("hours") * 60 + number("minutes"))
    micros = date.dt.epoch("us") + minutes * 60_000_000 + (seconds * 1e6).round().cast(pl.Int64)
    valid = (number("hour") < 24) & (number("minute") < 60) & (seconds < 61)
    return fields.select(pl.when(valid).then(micros)).to_series()
