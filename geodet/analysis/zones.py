"""Which objects lie in which zones, and how large the zones are."""

import geopandas
import numpy as np
import pandas
import shapely

from geodet.antimeridian import centroids, repeated, unwrapped
from geodet.arrays import Floats, Ints
from geodet.errors import InputError
from geodet.results.mapping import to_crs
from geodet.vector.reading import on_earth

_SQUARE_METRES_A_HECTARE = 10_000
_SLIVER = 1e-3
# The fields of a count, and those that its formats add.
_OWN_FIELDS = {"zone_no", "class", "count", "searched_share", "area_ha", "per_ha"}
_OWN_FIELDS |= {"lon", "lat", "geom"}


def in_zones(objects: geopandas.GeoSeries, zones: geopandas.GeoSeries) -> Ints:
    """(2, n): the positions of an object and of a zone that holds its centre.

    Zones that overlap each get the object. Of zones that meet at its centre, only the first does.
    """
    centres, copies = _centres(objects, zones), repeated(zones)
    shapes = copies.ravel()
    zone, centre = shapely.STRtree(centres).query(shapes, "intersects")
    keep = shapely.contains_xy(shapes[zone], shapely.get_coordinates(centres[centre]))
    (on_border,) = np.nonzero(~keep)
    keep[on_border[np.unique(centre[on_border], return_index=True)[1]]] = True
    return np.stack([centre[keep], zone[keep] // copies.shape[1]])


def searched_shares(zones: geopandas.GeoSeries, searched: geopandas.GeoSeries) -> Floats:
    """The share of each zone that lies on the searched ground, which is one shape."""
    if searched.crs is not None and zones.crs is not None:
        dense = searched.segmentize(searched.iloc[0].length / 256 or 1)  # long sides may bend
        searched = to_crs(dense, zones.crs, "the searched ground")
    ground = shapely.union_all(shapely.make_valid(repeated(searched), method="structure"))
    shapes = zones.to_numpy()
    shapely.prepare(ground)
    shares: Floats = shapely.contains(ground, shapes).astype(float)
    partly = (shares == 0) & shapely.intersects(ground, shapes)
    inside = shapely.area(shapely.intersection(shapes[partly], ground))
    shares[partly] = inside / shapely.area(shapes[partly])
    return shares


def count_table(
    zones: geopandas.GeoDataFrame, counts: pandas.DataFrame, shares: Floats
) -> geopandas.GeoDataFrame:
    """A row for each zone and class, from `counts` with a row a zone and a column a class.

    `shares` is how much of each zone was searched, or NaN if that is not known.
    """
    # A zone that only borders on the searched ground has a sliver of it, and no objects.
    shares = np.where((shares < _SLIVER) & ~counts.any(axis=1), 0, shares)
    rows = np.repeat(np.arange(len(zones)), counts.shape[1])
    tally, area_ha, shares = counts.to_numpy().ravel(), hectares(zones.geometry)[rows], shares[rows]
    searched_ha = pandas.Series(area_ha * np.nan_to_num(shares, nan=1)).where(shares != 0)

    table = _own_fields_freed(zones).iloc[rows]
    table.insert(0, "zone_no", table.index + 1)
    table = table.reset_index(drop=True)
    table["class"] = pandas.Series(np.tile(counts.columns, len(zones)), dtype=str)
    # An object that was added by hand counts even where nothing was searched.
    table["count"] = pandas.Series(tally, dtype="Int64").where((shares != 0) | (tally > 0))
    table["searched_share"] = shares.round(6)
    table = table.assign(area_ha=area_ha.round(6), per_ha=(tally / searched_ha).round(4))
    return geopandas.GeoDataFrame(table, geometry=zones.geometry.array.take(rows))


def hectares(zones: geopandas.GeoSeries) -> Floats:
    """True areas on the ground, whatever the CRS's units and distortion. NaN with no CRS."""
    if zones.crs is None:
        return np.full(len(zones), np.nan)
    if on_earth(zones):
        # A long side that is straight in the zones' own CRS is not a geodesic, but its parts are.
        dense = shapely.segmentize(zones.to_numpy(), shapely.length(zones.to_numpy()) / 32)
        degrees = geopandas.GeoSeries(dense, crs=zones.crs).to_crs(4326)
        measure = degrees.crs.get_geod().geometry_area_perimeter
        oriented = shapely.orient_polygons(unwrapped(degrees))
        areas: Floats = np.array([measure(zone)[0] for zone in oriented])
    else:  # a local site grid
        areas = shapely.area(zones.to_numpy()) * zones.crs.axis_info[0].unit_conversion_factor ** 2
    if not (areas > 0).all():
        raise InputError(f"The zones' coordinates lie outside their CRS, {zones.crs.name}.")
    return areas / _SQUARE_METRES_A_HECTARE


def _centres(objects: geopandas.GeoSeries, zones: geopandas.GeoSeries) -> geopandas.GeoSeries:
    """In the zones' CRS, as a point converts exactly and a zone's straight sides do not."""
    centres = geopandas.GeoSeries(centroids(objects), crs=objects.crs)
    if centres.crs == zones.crs or centres.empty:
        return centres.to_numpy()
    if centres.crs is None:
        if on_earth(zones):
            raise InputError(
                "The detections are in pixels or have no CRS, so zones on a map do not apply."
            )
        return centres.to_numpy()
    return to_crs(centres, zones.crs, "the detections").to_numpy()


def _own_fields_freed(zones: geopandas.GeoDataFrame) -> pandas.DataFrame:
    """The zones' fields, with `zone_` before any whose name a count needs."""
    fields = pandas.DataFrame(zones.drop(columns="geometry"))
    needed = _OWN_FIELDS if on_earth(zones) else _OWN_FIELDS | {"x", "y"}
    taken = {str(name).lower() for name in fields} | needed

    def free(name: str) -> str:
        return free(f"zone_{name}") if name.lower() in taken else name

    return fields.rename(columns={n: free(n) for n in fields if str(n).lower() in needed})
