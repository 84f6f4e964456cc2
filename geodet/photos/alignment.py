"""From photos and their keypoints to flights with a pose for each photo.

The pictures outrank the tags: a tag that the matches contradict is replaced by what they show.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from geodet.arrays import Floats
from geodet.boxes import Detections
from geodet.photos.adjustment import Cameras, adjust
from geodet.photos.days import split_days
from geodet.photos.flight import Flight, split_sites
from geodet.photos.links import Links, Matcher, neighbours
from geodet.photos.patterns import link_by_boxes
from geodet.photos.photo import NEAR_HORIZON, Attitude, Photo, heading
from geodet.photos.relocation import relocate
from geodet.photos.survey import count_merged
from geodet.photos.tag_check import corrected_tags
from geodet.photos.track import off_track
from geodet.progress import Progress, part_of

NO_HEADING = "no heading, in its tags or from overlapping photos"
BAD_POSITION = "its GPS position is far off, and its picture does not show where it belongs"
_ROUNDS = 3
_FAR_TURN = 0.4  # of the camera's axis, in radians


@dataclass(frozen=True)
class Alignment:
    """One flight, adjusted. Lists have an entry for each of its photos."""

    flight: Flight
    cameras: Cameras
    tagged: list[Photo]
    """The photos as their tags had them."""
    unplaced: list[str | None]
    """Why a photo has no place, if so."""

    def corrections(self) -> dict[str, Floats]:
        """How far each photo's heading, position and height have moved from its tags."""
        tagged, cameras = self.tagged, self.cameras
        turns = heading(cameras.rotations) - heading(np.array([p.rotation for p in tagged]))
        turns[[photo.attitude is None for photo in tagged]] = np.nan
        places = self.flight.to_offsets(np.array([photo.lon_lat for photo in tagged]))
        return {
            "heading_fix": (turns + 180) % 360 - 180,
            "shift_m": np.hypot(*(cameras.positions[:, :2] - places).T),
            "height_fix_m": cameras.heights - [photo.height_m for photo in tagged],
        }

    def without(self, rows: Collection[int], why: str) -> Self:
        """With these photos left unplaced."""
        unplaced = [why if row in rows else old for row, old in enumerate(self.unplaced)]
        cameras = replace(self.cameras, placed=np.array([each is None for each in unplaced]))
        return replace(self, cameras=cameras, unplaced=unplaced)

    def gsd_cm(self, row: int) -> tuple[float, float]:
        """The usual ground width and height of a photo's pixels, in its adjusted pose."""
        photo, cameras = self.flight.photos[row], self.cameras
        return photo.gsd_cm_at(photo.depth_m(cameras.heights[row], cameras.rotations[row]))


def align(
    photos: Mapping[int, Photo],
    found: Mapping[int, Detections],
    matcher: Matcher | None,
    progress: Progress,
) -> list[Alignment]:
    """One result for each site on each day, the earliest first.

    Keys must follow the order of the files, and `found` has each photo's boxes. `matcher` is None
    if the run has a single input.
    """
    alignments = []
    for day in split_days(photos):
        suspects = off_track(day)
        if matcher is None:
            solved = [(flight, adjust(flight, Links.of())) for flight in split_sites(day)]
        else:
            solved = _solve_day(day, suspects, matcher, part_of(progress, len(day) / len(photos)))
            solved = [_join_blocks(*each, found, suspects, matcher) for each in solved]
        for flight, cameras in solved:
            unplaced = [
                _why_unplaced(
                    photo, photos[key], cameras, row, key in suspects, alone=matcher is None
                )
                for row, (key, photo) in enumerate(zip(flight.keys, flight.photos, strict=True))
            ]
            placed = replace(cameras, placed=np.array([why is None for why in unplaced]))
            alignments.append(Alignment(flight, placed, [photos[k] for k in flight.keys], unplaced))
    return alignments


def _solve_day(
    day: dict[int, Photo], suspects: set[int], matcher: Matcher, progress: Progress
) -> list[tuple[Flight, Cameras]]:
    """Link and adjust each site, again and again while that moves photos to other neighbours."""
    for flight in split_sites(day):
        day = day | corrected_tags(flight, matcher)
    solved = [
        (each, adjust(each, matcher.links(each, part_of(progress, len(each) / len(day)))))
        for each in split_sites(day)
    ]
    for _ in range(_ROUNDS):
        moved = {key: photo for each in solved for key, photo in _turned_obliques(*each)}
        moved |= relocate(solved, suspects, matcher)
        if not moved:
            break
        day = day | moved
        solved = [(each, adjust(each, matcher.links(each))) for each in split_sites(day)]
    return solved


def _turned_obliques(flight: Flight, cameras: Cameras) -> Iterator[tuple[int, Photo]]:
    """Tilted photos that face another way than was thought, and so have other neighbours."""
    moves = np.hypot(*(cameras.rotations - flight.rotations)[:, :2, 2].T)
    for row in np.flatnonzero(cameras.placed & (moves > _FAR_TURN)):
        attitude = Attitude.of(cameras.rotations[row])
        yield flight.keys[row], replace(flight.photos[row], matched_attitude=attitude)


def _join_blocks(
    flight: Flight,
    cameras: Cameras,
    found: Mapping[int, Detections],
    suspects: set[int],
    matcher: Matcher,
) -> tuple[Flight, Cameras]:
    """Link by their boxes the neighbours that keypoints left in different blocks."""
    if cameras.blocks.max() == 0:
        return flight, cameras
    keyed = zip(flight.keys, flight.photos, strict=True)
    trusted = np.array([not (photo.doubt or key in suspects) for key, photo in keyed])
    pairs = neighbours(flight)
    pairs = pairs[trusted[pairs].all(axis=1) & np.not_equal(*cameras.blocks[pairs.T])]
    boxes = [found[key] for key in flight.keys]
    if not len(more := link_by_boxes(flight, cameras, pairs, boxes)):
        return flight, cameras
    joined = adjust(flight, Links.concatenate([matcher.links(flight), more]))
    newly_placed = joined.placed.sum() > cameras.placed.sum()
    if newly_placed or count_merged(flight, joined, boxes) <= count_merged(flight, cameras, boxes):
        return flight, joined
    return flight, cameras


def _why_unplaced(
    photo: Photo, tagged: Photo, cameras: Cameras, row: int, is_off_track: bool, alone: bool
) -> str | None:
    """`alone` is whether the photo is the run's only input, and so can spoil no other's count."""
    doubt = photo.doubt or tagged.doubt
    if not cameras.placed[row]:
        return doubt or NO_HEADING
    if cameras.links[row]:
        return None
    if photo.relocated or is_off_track:
        return BAD_POSITION
    if alone and doubt == NEAR_HORIZON and len(photo.ground_rays):
        return None
    return doubt
