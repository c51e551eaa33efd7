"""Dates and durations, however they are given, as datetime64 or timedelta64."""

import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

TIME_OBJECTS = (datetime.date, datetime.timedelta, np.datetime64, np.timedelta64)


def in_plain_unit(times: NDArray[Any], target: np.dtype[Any] | None) -> NDArray[Any]:
    """Without a multiple such as 10s. NaT, which may have no unit, gets one."""
    unit, multiple = np.datetime_data(times.dtype)
    if unit == "generic":
        return times.astype(
            target if target is not None and target.kind == times.dtype.kind else f"{times.dtype.kind}8[s]"
        )
    return times if multiple == 1 else times.astype(f"{times.dtype.kind}8[{unit}]")


def as_times(items: NDArray[Any], target: np.dtype[Any] | None) -> NDArray[Any]:
    """From objects or ISO 8601 text, in the finest unit that any of them has. None is NaT."""
    scalars = [_as_scalar(item) for item in items.flat]
    is_duration = any(isinstance(scalar, np.timedelta64) for scalar in scalars)
    kind = "m" if is_duration or (target is not None and target.kind == "m") else "M"
    if wrong := [s for s in scalars if s is not None and s.dtype.kind != kind]:
        raise TypeError(f"{wrong[0]!r} is no {'duration' if kind == 'm' else 'date'}")
    times = np.array(scalars, f"{kind}8").reshape(items.shape)
    for scalar, converted in zip(scalars, times.flat, strict=True):  # NumPy lets a finer unit overflow.
        if scalar is not None and converted.astype(scalar.dtype) != scalar:
            raise ValueError(f"{times.dtype}, which the other values need, cannot hold {scalar}")
    return in_plain_unit(times, target)


def _as_scalar(item: Any) -> Any:
    if item is None or item != item or (isinstance(item, str) and item == "NaT"):
        return None
    if hasattr(item, "to_numpy"):  # pandas has nanoseconds, and gives UTC.
        return item.to_numpy()
    if isinstance(item, datetime.datetime) and item.utcoffset() is not None:
        item = item.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(item, datetime.timedelta):
        return np.timedelta64(_within_int64(item // datetime.timedelta(microseconds=1), item), "us")
    if isinstance(item, np.timedelta64):
        return item
    if not isinstance(item, datetime.date | np.datetime64 | str):
        raise TypeError(f"{item!r} is no date or duration")
    if isinstance(item, str) and len(item) > len("2031") and item.isdigit():
        raise ValueError(f"NumPy would take {item!r} for a year; write dates as 2031-03-01")
    date = np.datetime64(item)
    if isinstance(item, str) and "." in item and np.datetime64(str(date), "s") != np.datetime64(item, "s"):
        raise ValueError(f"{date.dtype}, which its digits need, cannot hold {item}")
    return date


def _within_int64(microseconds: int, duration: datetime.timedelta) -> int:
    if abs(microseconds) >= 2**63:
        raise ValueError(f"timedelta64[us] cannot hold {duration}")
    return microseconds
