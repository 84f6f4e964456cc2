"""The least that any detector must do: start, and decode the pixels that it needs on all cores.

python floor.py [SOURCE GSD_CM]
"""

import os
import sys
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime  # noqa: F401
import pyogrio  # noqa: F401
import rasterio

for source, gsd_cm in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
    for path in sorted(Path(source).glob("*.tif")) or [source]:
        with rasterio.open(path) as raster:
            usable = [factor for factor in raster.overviews(1) if factor * float(gsd_cm) <= 16]
        level = {"overview_level": len(usable) - 1} if usable else {}
        with rasterio.open(path, num_threads="all_cpus", **level) as raster:
            for top in range(0, raster.height, 512):
                raster.read(window=((top, min(top + 512, raster.height)), (0, raster.width)))
