"""Fine-tune on one site and score on another: python examples/train_and_evaluate.py FOLDER"""

import sys
from pathlib import Path

from car_park import draw_car_park

import geodet

folder = Path(sys.argv[1])
for seed, site in enumerate(("here", "there")):
    draw_car_park(folder / f"{site}.tif", seed).to_file(folder / f"{site}.gpkg")

trained = geodet.train(
    folder / "here.tif",
    folder / "mine.geodet",
    labels=folder / "here.gpkg",
    from_model="cars",
    steps=20,  # real labels deserve minutes=10
    overwrite=True,
)
result = geodet.evaluate(folder / "there.tif", labels=folder / "there.gpkg", model=trained.model)
print(f"AP50 on the other site: {result.map50:.3f}. The training report is {trained.report}.")
