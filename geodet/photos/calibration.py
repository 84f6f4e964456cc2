"""A lens from tags. Those count the pixels of the photo as it was shot, before any editing."""

import math
from dataclasses import replace

from geodet.photos.lens import Lens
from geodet.photos.tags import Tags

_MM_PER_UNIT = {2: 25.4, 3: 10, 4: 1, 5: 0.001}
_FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)
_MOST_DISAGREEMENT = 1.2
_CAMERA_ASPECTS = (4 / 3, 3 / 2, 16 / 9, 256 / 135, 5 / 4, 8 / 7)
_WIDE_LENS_MM = (22, 29)

Size = tuple[int, int]


def read_lens(tags: Tags, size: Size) -> Lens | None:
    """The most exact lens that the tags give, unless a resize has left it stale."""
    if tags.text("Camera:ModelType").lower() == "fisheye" or tags.text("GPano:ProjectionType"):
        return None
    shot = _shot_size(tags, size)
    if not _is_cropped(tags, size, shot):
        return _best_lens(tags, size)
    lens = _best_lens(tags, shot)
    return lens and replace(_centred(size, lens.focal_px[0]), cropped=True)


def _is_cropped(tags: Tags, size: Size, shot: Size) -> bool:
    """A crop that keeps the frame's shape looks like a resize, until the photo is matched."""
    if tags.text("crs:HasCrop").lower() == "true":
        return True
    if not any(_has_aspect(size, aspect) for aspect in _CAMERA_ASPECTS):
        return True
    # Cameras themselves trim the long edges, to make a 16:9 frame.
    return max(size) != max(shot) and not _has_aspect(size, max(shot) / min(shot))


def _has_aspect(size: Size, aspect: float) -> bool:
    return math.isclose(max(size) / min(size), aspect, rel_tol=0.015)


def _best_lens(tags: Tags, size: Size) -> Lens | None:
    rough = _from_equivalent(tags, size)
    for lens in (_from_maker(tags, size), _from_sensor(tags, size), rough):
        if lens is None or not 0.2 < lens.focal_px[0] / max(size) < 100:
            continue
        ratio = lens.focal_px[0] / (rough or lens).focal_px[0]
        if 1 / _MOST_DISAGREEMENT < ratio < _MOST_DISAGREEMENT:
            return lens if lens.is_sound else replace(lens, distortion=())
    return None


def _centred(size: Size, focal_px: float) -> Lens:
    return Lens(size, (focal_px, focal_px), (size[0] / 2, size[1] / 2))


def _shot_size(tags: Tags, size: Size) -> Size:
    """The frame's size as EXIF has it, which some editors update and some do not."""
    width, height = (tags.number(f"ExifImage{side}", above=1) for side in ("Width", "Height"))
    if width is None:
        return size
    return round(width), math.ceil(height or width * size[1] / size[0])


def _shrinkage(tags: Tags, size: Size) -> float:
    return max(size) / max(_shot_size(tags, size))


def _digital_zoom(tags: Tags) -> float:
    return tags.number("DigitalZoomRatio", above=1) or 1


def _from_equivalent(tags: Tags, size: Size) -> Lens | None:
    """The equivalent focal length is for the whole sensor, of which a 16:9 frame is a crop."""
    if (equivalent_mm := tags.number("FocalLengthIn35mmFilm", above=0)) is None:
        return None
    # Some cameras count digital zoom into the equivalent, which is then a multiple of a wide lens.
    low, high = _WIDE_LENS_MM
    if not low < equivalent_mm / _digital_zoom(tags) < high < equivalent_mm:
        equivalent_mm *= _digital_zoom(tags)
    long, short = max(size), min(size)
    diagonal = math.hypot(long, short if long < 1.6 * short else 0.75 * long)
    return _centred(size, equivalent_mm * diagonal / _FULL_FRAME_DIAGONAL_MM)


def _from_maker(tags: Tags, size: Size) -> Lens | None:
    middle = tags.number(
        "drone-dji:CalibratedOpticalCenterX", "drone-skydio:CalibratedOpticalCenter/X", above=0
    )
    shrinkage = _shrinkage(tags, size)
    # The optical centre tells the first width even if an editor has rewritten EXIF's.
    if middle and abs(2 * middle * shrinkage / max(size) - 1) > 0.05:
        shrinkage = max(size) / (2 * middle)
    enlargement = shrinkage * _digital_zoom(tags)
    dewarp = tags.numbers("drone-dji:DewarpData")
    if len(dewarp) == 9 and tags.number("drone-dji:DewarpFlag") != 1 and min(dewarp[:2]) > 0:
        fx, fy, right, down = (value * enlargement for value in dewarp[:4])
        return Lens(size, (fx, fy), (size[0] / 2 + right, size[1] / 2 + down), tuple(dewarp[4:]))
    focal_px = tags.number(
        "drone-dji:CalibratedFocalLength", "drone-skydio:CalibratedFocalLength/X", above=0
    )
    return None if focal_px is None else _centred(size, focal_px * enlargement)


def _from_sensor(tags: Tags, size: Size) -> Lens | None:
    focal_mm = tags.number("Camera:PerspectiveFocalLength", "FocalLength", above=0)
    resolution = tags.number("FocalPlaneXResolution", above=0)
    unit_mm = _MM_PER_UNIT.get(int(tags.number("FocalPlaneResolutionUnit") or 2))
    if not (focal_mm and resolution and unit_mm):
        return None
    px_per_mm = resolution / unit_mm * _shrinkage(tags, size) * _digital_zoom(tags)
    lens = _centred(size, focal_mm * px_per_mm)
    if len(point := tags.numbers("Camera:PrincipalPoint")) == 2:
        centre = (point[0] * px_per_mm, point[1] * px_per_mm)
        if math.dist(centre, lens.centre) < 0.05 * max(size):  # or the frame is a crop
            lens = replace(lens, centre=centre)
    if len(terms := tags.numbers("Camera:PerspectiveDistortion")) == 5:
        k1, k2, k3, p1, p2 = terms
        lens = replace(lens, distortion=(k1, k2, p1, p2, k3))
    return lens
