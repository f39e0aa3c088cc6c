"""Naming conventions that table columns and array variables share."""

import re

SECONDS_PER_UNIT = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "msecs", "millis", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "μs", "usec", "micros", "microsecond", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nsec", "nanos", "nanosecond", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("hour", "hours"), 3600.0),
}
_TIME_WORDS = {
    *("time", "times", "timestamp", "timestamps", "datetime", "elapsed", "timer", "t", "ts"),
    *("zeit", "temps", "tiempo", "tijd", "tid", "czas", "время", "时间", "時間"),
}
_TIME_UNITS = {"sec", "secs", "seconds", "ms", "msec", "millis", "milliseconds", "micros", "nanos"}
_TIME_UNITS |= {"microseconds", "nanoseconds"}
"""Units that denote a time column without a word from `_TIME_WORDS`."""
_QUALIFIERS = {"stamp", "delta", "date", "unix", "epoch", "utc", "clock", "in", "frame", "sample"}


def split_words(name: str) -> list[str]:
    """Return the lower-case words of a name such as `Time (ms)`, `timeMs` or `time_ms`."""
    name = re.sub(r"(milli|micro|nano)[ _-]?sec(?:ond)?s?", r"\1seconds", name, flags=re.I)
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).casefold())


def is_time_name(name: str) -> bool:
    """Return whether `name` denotes timestamps, as `time`, `Timestamp (ms)` and `t_s` do."""
    words = set(split_words(name))
    allowed_words = _TIME_WORDS | _QUALIFIERS | set(SECONDS_PER_UNIT)
    return words <= allowed_words and bool(words & (_TIME_WORDS | _TIME_UNITS))
