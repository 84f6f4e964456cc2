"""The scale at which a model looks at a raster."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

from geodet.arrays import Floats
from geodet.errors import InputError, UsageError
from geodet.imagery.raster import Raster
from geodet.imagery.view import CELL_PX, View
from geodet.models.card import Card
from geodet.scanning.estimate import estimate_step
from geodet.scanning.scanner import Scanner
from geodet.sources.source import Imagery, Scale

MAX_ENLARGEMENT = 2
_ENOUGH_EVIDENCE = 0.3
"""One clear object gives this much. False alarms on bare ground seldom add up to it."""
_FAINT_EVIDENCE = 0.03

Size: TypeAlias = tuple[int, int]


class UnknownScaleError(InputError):
    """An image records no scale, and shows too little to estimate one from."""

    def __init__(self, raster: Raster) -> None:
        super().__init__(
            f"{raster.path} records no scale, and shows too few objects to estimate one from. "
            "Pass $gsd_cm, the ground size of a pixel in centimetres.",
            "gsd_cm",
        )
        self.size = raster.size


def find_scale(imagery: Imagery, scanner: Scanner) -> Scale:
    """The recorded scale or, if there is none and the model needs one, an estimate.

    An image that shows nothing at any scale is given the model's own, as a guess. Raises
    `UnknownScaleError` if it shows something, but too little to tell its scale by.
    """
    raster, card = imagery.raster, scanner.card
    if card.gsd_cm is None:
        return imagery.scale or Scale(None, "none")
    if imagery.scale is not None:
        _check_extent(raster, imagery.scale, card.gsd_cm)
        return imagery.scale
    step, evidence = estimate_step(raster, scanner)
    if evidence >= _ENOUGH_EVIDENCE:
        return Scale((card.gsd_cm / step, card.gsd_cm / step), "estimate")
    if evidence > _FAINT_EVIDENCE:
        raise UnknownScaleError(raster)
    # The estimate saw only samples, so an image is not empty until all of it has been seen.
    if len(scanner.scan(View(raster, (1, 1)), card.thresholds()).detections):
        raise UnknownScaleError(raster)
    return Scale((card.gsd_cm, card.gsd_cm), "guess")


def shared_scales(images: Iterable[tuple[Size, Scale]]) -> dict[Size, Scale]:
    """For each size of image, the scale on which the estimates of most such images agree.

    Tiles of one survey, or frames of one flight, can lend it to those that show too little.
    """
    estimates = defaultdict(list)
    for size, scale in images:
        if scale.basis == "estimate" and scale.gsd_cm:
            estimates[size].append(scale.gsd_cm[0])
    shared = {}
    for size, gsds_cm in estimates.items():
        median = float(np.median(gsds_cm))
        agreeing = np.abs(np.log(np.divide(gsds_cm, median))) < 0.2
        if agreeing.sum() >= 2 and agreeing.mean() >= 2 / 3:
            shared[size] = Scale((median, median), "estimate")
    return shared


def view_for(raster: Raster, card: Card, gsd_cm: tuple[float, float] | None) -> View:
    """The raster at the model's preferred resolution, enlarged only if it is past its range."""
    if card.gsd_cm is None or gsd_cm is None:
        return View(raster, (1 / card.pixel_factor, 1 / card.pixel_factor))
    target = _target_gsd_cm(raster, card, gsd_cm)
    return View(raster, (target / gsd_cm[0], target / gsd_cm[1]))


def search_view(imagery: Imagery, card: Card, scale: Scale, rotation: Floats | None = None) -> View:
    """As `view_for`, but an oblique photo is rectified for a model that works in ground units.

    `rotation` is the camera's, if it is known better than from the photo's tags.
    """
    raster, photo, gsd_cm = imagery.raster, imagery.photo, scale.gsd_cm
    if photo is None or photo.lens is None or card.gsd_cm is None or gsd_cm is None:
        return view_for(raster, card, gsd_cm)
    from geodet.photos.photo import is_oblique
    from geodet.photos.rectification import GroundPlane, RectifiedView

    if rotation is None and not photo.lens.cropped:
        rotation = photo.rotation
    if rotation is not None and is_oblique(rotation):
        # The height follows from the scale, which the user or the matches may have set.
        height_m = gsd_cm[0] / photo.gsd_cm_at(photo.depth_m(1, rotation))[0]
        plane = GroundPlane(photo.lens, rotation, height_m)
        area = plane.searchable((card.coarsest_gsd_cm or card.gsd_cm) * MAX_ENLARGEMENT / 100)
        if area.area:
            target = _target_gsd_cm(raster, card, gsd_cm)
            return RectifiedView(raster, plane, area, target / 100, np.divide(target, gsd_cm))
    return view_for(raster, card, gsd_cm)


def _target_gsd_cm(raster: Raster, card: Card, gsd_cm: tuple[float, float]) -> float:
    """The resolution to search at. Raises an `InputError` if the raster is too coarse."""
    assert card.gsd_cm is not None
    coarsest = card.coarsest_gsd_cm or card.gsd_cm
    if max(gsd_cm) > coarsest * MAX_ENLARGEMENT:
        own = f"{max(gsd_cm):.0f} cm" if max(gsd_cm) < 1000 else f"{max(gsd_cm) / 100:,.0f} m"
        raise InputError(
            f"{raster.path} is too coarse: {own}/px, where the model {card.name} works at "
            f"{card.gsd_cm:.3g} cm/px and takes at most {coarsest * MAX_ENLARGEMENT:.3g} cm/px."
        )
    return min(max(*gsd_cm, card.gsd_cm), coarsest)


def _check_extent(raster: Raster, scale: Scale, model_gsd_cm: float) -> None:
    """Refuse a given scale at which the whole image would be a speck, as when it is in metres."""
    if scale.basis == "given" and scale.gsd_cm and (given := scale.gsd_cm[0]) < 1:
        across_cm = given * max(raster.size)
        if across_cm < CELL_PX * model_gsd_cm:
            raise UsageError(
                f"$gsd_cm is {given:g}, which makes {raster.path} only {across_cm / 100:.2g} m "
                f"across. It takes centimetres: for {given:g} m, give {100 * given:g}.",
                "gsd_cm",
            )
