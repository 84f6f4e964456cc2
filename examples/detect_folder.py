"""A folder of rasters into one layer: python examples/detect_folder.py FOLDER"""

import sys
from pathlib import Path

from car_park import draw_car_park

import geodet

folder = Path(sys.argv[1])
drawn = sum(len(draw_car_park(folder / f"lots/{n}.tif", seed=n, east_m=100 * n)) for n in range(3))
cars = geodet.detect(folder / "lots", folder / "lots.gpkg", overwrite=True)
print(cars.groupby("source").size().to_string())
print(f"Found {len(cars)} of {drawn} cars.")
