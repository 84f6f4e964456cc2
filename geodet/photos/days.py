"""Which photos were taken on one day, by a clock that may have been reset."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from geodet.photos.earth import to_offsets
from geodet.photos.photo import Photo

Day = dict[int, Photo]

_OVER_MIDNIGHT = timedelta(hours=1)
_FIRST_DRONE_YEAR = 2010
_SAME_PLACE = 0.75  # as a share of the usual step between photos


def _is_clock_set(taken: datetime | None) -> bool:
    """False for a time that a clock falls back to: New Year's Day, or a year long ago."""
    if taken is None:
        return False
    return taken.year >= _FIRST_DRONE_YEAR and (taken.month, taken.day) != (1, 1)


def split_days(photos: Mapping[int, Photo]) -> list[Day]:
    """The photos of each day, the earliest first. Keys must follow the order of the files.

    A flight stays whole if it runs on past midnight, or if the clock is reset during it. Photos
    with a time from after a reset lose that time.
    """
    days, previous = _by_date(photos), {key: last for last, key in pairwise(sorted(photos))}
    for early in list(days):
        hosts = (day for day in days if day is not early and _was_reset(day, early, previous))
        if (host := next(hosts, None)) is not None:
            host |= {key: replace(photo, taken=None) for key, photo in early.items()}
            days.remove(early)
    return [dict(sorted(day.items())) for day in days]


def _by_date(photos: Mapping[int, Photo]) -> list[Day]:
    times = {key: photo.taken or datetime.min for key, photo in photos.items()}
    order = sorted(photos, key=times.__getitem__)
    days: list[Day] = [{key: photos[key]} for key in order[:1]]
    for before, key in pairwise(order):
        if (
            times[key].date() != times[before].date()
            and times[key] - times[before] > _OVER_MIDNIGHT
        ):
            days.append({})
        days[-1][key] = photos[key]
    return days


def _was_reset(day: Day, other: Day, previous: Mapping[int, int]) -> bool:
    """Whether `other` is the rest of the flight of `day`, under a wrong date.

    Its clock must be unset, or have run backwards from one file of a folder to the next. A clock
    that jumps forwards looks like a flight that is resumed on another day. `previous` has
    the key of the file before each.
    """
    ran_back = any(
        Path(before.path).parent == Path(photo.path).parent
        and (photo.taken or datetime.min) < (before.taken or datetime.min)
        for key, photo in other.items()
        if (before := day.get(previous.get(key, -1)))
    )
    unset = not _is_clock_set(next(iter(other.values())).taken)
    return (ran_back or unset) and _adjoin(day, other)


def _adjoin(day: Day, other: Day) -> bool:
    """Whether two sets of photos overlap, and yet neither retraces the other's track."""
    small, large = sorted((list(day.values()), list(other.values())), key=len)
    assert large[0].lon_lat is not None
    places = to_offsets(large[0].lon_lat, np.array([photo.lon_lat for photo in large + small]))
    track = places[: len(large)]
    gaps = KDTree(track).query(places[len(large) :])[0]
    step = np.median(np.hypot(*np.diff(track, axis=0).T)) if len(track) > 1 else 0
    retraces = np.median(gaps) < max(_SAME_PLACE * step, large[0].gps_error_m)
    return bool(gaps.min() < small[0].radius_m and not retraces)
