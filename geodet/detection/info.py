"""What geodet sees in a source, and the work that it would do."""

from typing import TYPE_CHECKING, Any

from geodet.detection.search import Search
from geodet.errors import InputError, Message
from geodet.imagery.view import overview_picture
from geodet.sources.finding import Skipped
from geodet.sources.source import Source

if TYPE_CHECKING:
    from geodet.photos.photo import Photo

_SURVEY_PX = 1024


def describe(search: Search, source: Source | Skipped) -> dict[str, Any]:
    """Facts for `geodet info`. A fault ends them with the key `error`."""
    if isinstance(source, Skipped):
        return {"source": source.source.name, "skipped": source.reason}
    facts: dict[str, Any] = {"source": source.name}
    try:
        with source.open() as imagery:
            raster, bands = imagery.raster, imagery.raster.bands
            facts |= {
                "format": raster.driver,
                "width": raster.width,
                "height": raster.height,
                "band_count": raster.band_count,
                "data_type": raster.dtype,
                "bands": list(bands.rgb),
                "palette": bands.palette is not None,
                "black": raster.tone.black,
                "white": raster.tone.white,
                "validity": bands.validity,
            }
            crs = raster.placement and raster.placement.crs
            facts["crs"] = crs and " ".join([":".join(crs.to_authority() or ()), crs.name]).strip()
            if photo := imagery.photo:
                facts |= _photo_facts(photo)
            if raster.gsd_cm:  # worth knowing even when it is the reason for a refusal
                facts |= {"gsd_cm": round(sum(raster.gsd_cm) / 2, 2), "gsd_basis": "georeferencing"}
            scale, view = search.view(imagery)
            chips = search.scanner.plan(view, search.region(imagery))
            valid_share = 1.0
            if bands.validity != "all" or raster.dtype.startswith("float"):
                picture, small = overview_picture(raster, _SURVEY_PX)
                valid, ratio = picture[..., 3] > 0, view.step / small.step
                valid_share = float(valid.mean())
                cores = ((chip, chip.core.scaled(*ratio).ranges) for chip in chips)
                chips = [c for c, (rows, cols) in cores if valid[slice(*rows), slice(*cols)].any()]
    except InputError as error:
        return facts | {"error": error}
    return facts | {
        "gsd_cm": scale.mean_cm,
        "gsd_basis": scale.basis,
        "valid_share": round(valid_share, 3),
        "model": search.scanner.card.name,
        "model_gsd_cm": scale.mean_cm and round(scale.mean_cm * float(view.step.mean()), 1),
        "chips": len(chips),
        "megapixels": round(sum(chip.context.area for chip in chips) / 1e6, 1),
    }


def _photo_facts(photo: "Photo") -> dict[str, Any]:
    lon, lat = photo.lon_lat or (None, None)
    yaw, pitch, roll, gimbal = photo.attitude or (None,) * 4
    placeable = "yes" if photo.attitude else "only if overlapping photos give it a heading"
    if photo.doubt:
        placeable = "only if another photo matches it"
    return {
        "camera": photo.camera or None,
        "taken": photo.taken and photo.taken.isoformat(" "),
        "lon": lon,
        "lat": lat,
        "gps_error_m": photo.lon_lat and round(photo.gps_error_m, 2),
        "height_m": photo.height_m and round(photo.height_m, 2),
        "yaw": yaw,
        "pitch": pitch,
        "roll": roll,
        "mount": photo.attitude and ("gimbal" if gimbal else "airframe"),
        "focal_px": photo.lens and round(photo.lens.focal_px[0], 1),
        "distortion": photo.lens and ("known" if photo.lens.distortion else "unknown"),
        "on_map": Message.around("no: {}", photo.obstacle) if photo.obstacle else placeable,
    }
