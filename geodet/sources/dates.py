"""When a raster was taken. Photos have their own tags for that."""

import re
from contextlib import suppress
from datetime import datetime

from geodet.imagery.raster import Raster

# GDAL's name for satellite and aerial products, and the tag that OpenDroneMap fills.
_TAGS = (("IMAGERY", "ACQUISITIONDATETIME"), (None, "TIFFTAG_DATETIME"))
_DATE = re.compile(
    r"(?<!\d)((?:19|20)\d\d)([-_.:]?)(\d\d)\2(\d\d)(?:[ T](\d\d):(\d\d):(\d\d))?(?!\d)"
)


def date_in_tags(raster: Raster) -> datetime | None:
    texts = (raster.tags(namespace).get(name, "") for namespace, name in _TAGS)
    return next(filter(None, map(date_in_name, texts)), None)


def date_in_name(text: str) -> datetime | None:
    """The last date that is written year first.

    >>> date_in_name("2024/site_2024-06-01.tif"), date_in_name("tile_20481024.tif")
    (datetime.datetime(2024, 6, 1, 0, 0), None)
    """
    for year, _, *rest in reversed(_DATE.findall(text)):
        month, day, hour, minute, second = (int(part or 0) for part in rest)
        with suppress(ValueError):
            if (date := datetime(int(year), month, day, hour, minute, second)) < datetime.now():
                return date
    return None
