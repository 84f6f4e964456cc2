"""`geodet info`"""

from typing import Any

from typer import Exit

from . import options as o
from .printing import complain, print_json, print_table, worded


def info(
    sources: o.Sources,
    model: o.Model = None,
    gsd_cm: o.GsdCm = None,
    height_m: o.HeightM = None,
    bands: o.Bands = None,
    aoi: o.Aoi = None,
    source_crs: o.SourceCrs = None,
    chip_size: o.ChipSize = None,
    json: o.Json = False,
) -> None:
    """Show what geodet sees in imagery, and the work that it would do."""
    from geodet.detection.info import describe
    from geodet.detection.options import SearchOptions
    from geodet.detection.search import Search
    from geodet.models.store import model_for
    from geodet.scanning.scanner import Scanner
    from geodet.sources.finding import find_sources
    from geodet.sources.source import ReadOptions

    reading = ReadOptions.parse(
        bands=bands, source_crs=source_crs, gsd_cm=gsd_cm, height_m=height_m
    )
    options = SearchOptions.parse(aoi=aoi, chip_size=chip_size)
    with Scanner(model_for(model, None), chip_size=chip_size) as scanner:
        search = Search(scanner, options)
        described = [describe(search, source) for source in find_sources(sources, reading)]
    if json:
        print_json(described)
    for facts in described:
        if not json and (rows := _rows(facts)):
            print(facts["source"])
            print_table([(f"  {name}", text) for name, text in rows], text_columns=2)
        if "error" in facts:
            complain(facts["error"])
    raise Exit(1 if any("error" in facts for facts in described) else 0)


def _rows(facts: dict[str, Any]) -> list[tuple[str, str]]:
    """A row for each key that the facts have."""
    templates = [
        ("skipped", "skipped", "{skipped}"),
        ("width", "size", "{width:,} x {height:,} px, {format}"),
        (
            "bands",
            "bands",
            "{bands} of {band_count}, {data_type}, {black:g} to {white:g} as black to white",
        ),
        ("crs", "CRS", "{crs}"),
        ("camera", "camera", "{camera}"),
        ("taken", "taken", "{taken}"),
        ("lon", "position", "lon {lon:.6f}, lat {lat:.6f}, to about {gps_error_m:g} m"),
        ("height_m", "height", "{height_m:g} m"),
        ("yaw", "attitude", "yaw {yaw:g}, pitch {pitch:g}, roll {roll:g} degrees ({mount})"),
        ("focal_px", "lens", "focal length {focal_px:,.0f} px, distortion {distortion}"),
        ("on_map", "on the map", "{on_map}"),
        ("gsd_cm", "scale", "{gsd_cm} cm/px ({gsd_basis})"),
        ("valid_share", "valid", "{valid_share:.0%} ({validity})"),
        ("chips", "work", "{chips:,} chips, {megapixels} Mpx for the model {model}"),
        ("model_gsd_cm", "read at", "{model_gsd_cm} cm/px"),
    ]
    if "on_map" in facts:
        facts = facts | {"on_map": worded(facts["on_map"])}
    return [
        (name, "none" if facts[key] is None else template.format(**facts))
        for key, name, template in templates
        if key in facts
    ]
