"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Sources = Annotated[
    list[str], Argument(metavar="SOURCE...", help="Rasters, drone photos, folders or URLs.")
]
Data = Annotated[
    Path,
    Argument(metavar="DATA", help="A labelling tool's export, a raster, or a TOML list of them."),
]
Output = Annotated[
    Path,
    Option("--output", "-o", metavar="OUT", help="A .gpkg, .geojson, .fgb, .shp or .csv file."),
]
Layer = Annotated[
    str | None, Option(metavar="NAME", help="The layer's name. Default: the output file's.")
]
Model = Annotated[
    str | None, Option(metavar="NAME|FILE", help="A bundled model or a model file. Default: cars.")
]
Classes = Annotated[str | None, Option(metavar="A,B", help="Only these classes.")]
Threshold = Annotated[
    float | None, Option(metavar="T", help="The lowest confidence. Default: the model's own.")
]
GsdCm = Annotated[
    float | None, Option(metavar="CM", help="The ground size of a pixel, in place of any recorded.")
]
HeightM = Annotated[
    float | None, Option(metavar="M", help="The height above ground of photos that record none.")
]
Bands = Annotated[str | None, Option(metavar="R,G,B", help="The bands to use, from 1.")]
Aoi = Annotated[Path | None, Option(metavar="FILE", help="Only objects centred in these polygons.")]
SourceCrs = Annotated[
    str | None, Option(metavar="CRS", help="The imagery's CRS, in place of any recorded.")
]
ChipSize = Annotated[
    int | None, Option(metavar="PX", help="The largest chip core. Smaller needs less memory.")
]
Device = Annotated[str, Option(metavar="auto|cpu|cuda|mps", help="Where the network runs.")]
Workers = Annotated[int | None, Option(metavar="N", help="Threads. Default: one a core.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an existing result.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Progress = Annotated[
    bool | None,
    Option("--progress/--no-progress", help="Show progress. Default: only in a terminal."),
]
Labels = Annotated[
    Path | None, Option(metavar="FILE", help="A GIS layer over the raster, or labels kept apart.")
]
LabelledAoi = Annotated[
    Path | None, Option(metavar="FILE", help="Polygons of the plots that are fully labelled.")
]
ClassField = Annotated[
    str | None,
    Option(metavar="NAME", help="The field of the layer or CSV that holds the class, or none."),
]
