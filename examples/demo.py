"""Find the cars in one orthomosaic: python examples/demo.py FOLDER"""

import sys
from pathlib import Path

from car_park import draw_car_park

import geodet

folder = Path(sys.argv[1])
drawn = draw_car_park(folder / "car_park.tif")
cars = geodet.detect(
    folder / "car_park.tif", folder / "cars.gpkg", preview=folder / "cars.png", overwrite=True
)
print(cars[["class", "confidence", "width_m", "height_m"]].head())
print(f"\nFound {len(cars)} of {len(drawn)} cars. Look at {folder / 'cars.png'},")
print(f"or open {folder / 'car_park.tif'} and {folder / 'cars.gpkg'} in QGIS.")
print("This car park is drawn. For real drone imagery, see https://openaerialmap.org.")
