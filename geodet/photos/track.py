"""GPS positions that a drone cannot have flown to."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from geodet.photos.earth import to_offsets
from geodet.photos.photo import Photo

_TOP_SPEED_M_S = 25
_LONGEST_STEP = 3  # as a multiple of the usual step


def off_track(photos: Mapping[int, Photo]) -> set[int]:
    """The keys of photos that lie out of reach of the ones taken just before and after them."""
    tracks = defaultdict(list)
    for key, photo in photos.items():
        if photo.taken and photo.lon_lat:
            tracks[photo.camera, Path(photo.path).parent].append((photo.taken, key, photo.lon_lat))
    keys = set()
    for track in map(sorted, tracks.values()):
        times, order, places = zip(*track, strict=True)
        if len(track) < 3:
            continue
        steps = np.hypot(*np.diff(to_offsets(places[0], np.array(places)), axis=0).T)
        seconds = np.diff([(time - times[0]).total_seconds() for time in times]).clip(min=1)
        usual = np.quantile(steps, 0.5, method="lower")
        leaps = steps > np.maximum(_TOP_SPEED_M_S * seconds, _LONGEST_STEP * usual)
        keys |= {order[row] for row in np.flatnonzero(np.r_[True, leaps] & np.r_[leaps, True])}
    return keys
