"""geodet and its peers in turn, as whole processes; then its other interfaces, and a GPU.

    python benchmarks/compare.py PEER_PYTHON [--rounds N] [--only NAME ...]

PEER_PYTHON belongs to an environment with geodeep, sahi, ultralytics, openvino and onnxslim.
"""

import argparse
import json
import sys
import timeit
from pathlib import Path

import geopandas
import numpy as np
import shapely
from inputs import CAR_PARK, MASHIKI, MASHIKI_CM, NAMIE, made
from measure import DATA, GEODET, WORK, detect_command, in_turn, print_header, print_row, run

import geodet
from geodet.models.devices import choose_device

HERE = Path(__file__).parent
REAL = {path.name: path for path in (CAR_PARK, MASHIKI, NAMIE)}
GSD_CM = {
    "mashiki_carpark.tif": MASHIKI_CM,
    "mashiki.tif": MASHIKI_CM,
    "namie.tif": 24,
    "rgba_2.5cm.tif": 2.5,
    "striped_12cm.tif": 12,
    "mostly_empty.tif": MASHIKI_CM,
    "packed.tif": MASHIKI_CM,
    "small_files": 12,
}
FLOOR = [sys.executable, HERE / "floor.py"]


def against_peers(peer, names, rounds):
    print_header("Input", "Cars", "geodet", "Floor", "GeoDeep", "SAHI", "Ratio", "geodet's memory")
    for name in names:
        given = [REAL.get(name) or made(name), GSD_CM[name]]
        commands = {
            "geodet": detect_command(given[0], "--device", "cpu"),
            "floor": [*FLOOR, *given],
            "geodeep": [*peer, "geodeep", WORK / "yolo26n.onnx", *given],
            "sahi": [*peer, "sahi", WORK / "yolo26n_openvino_model", *given],
        }
        ours, floor, *theirs = in_turn(commands, rounds).values()
        ratio = min(each.seconds for each in theirs) / ours.seconds
        times = (f"{each.seconds:.2f} s" for each in (ours, floor, *theirs))
        cars = json.loads(ours.output)["total"]
        print_row(name, cars, *times, f"{ratio:.1f}x", f"{ours.megabytes:.0f} MB")


def same_cars():
    """The car park, searched alone and as a part of the whole town."""
    alone, town = (geodet.detect(path).centroid for path in (CAR_PARK, MASHIKI))
    shared = sum(town.distance(car).min() < 1 for car in alone)
    print(f"\n{shared} of the car park's {len(alone)} cars are also found in mashiki.tif.")


def other_interfaces(peer, rounds):
    town = geodet.detect(MASHIKI, WORK / "town.gpkg", overwrite=True)
    lots = shapely.voronoi_polygons(shapely.multipoints(town.centroid[::5]))
    geopandas.GeoSeries(lots.geoms, crs=town.crs).to_file(WORK / "lots.gpkg")
    count = ["count", WORK / "town.gpkg", "--zones", WORK / "lots.gpkg", "--overwrite"]
    train = ["train", DATA / "neon", "--gsd-cm", 10, "--steps", 100, "--overwrite"]
    quick = {
        "Importing rasterio, pyogrio and ONNX Runtime": FLOOR,
        "`detect mashiki_carpark.tif`": detect_command(CAR_PARK),
        "`--help`": [GEODET, "--help"],
        "`info mashiki.tif`": [GEODET, "info", MASHIKI],
        f"`count`, {len(lots.geoms)} zones": [GEODET, *count, "-o", WORK / "counts.csv"],
        "`evaluate estonia`": [GEODET, "evaluate", DATA / "estonia", "--gsd-cm", 20],
    }
    stock = [*peer, "geodeep", WORK / "yolov8m.onnx", CAR_PARK, MASHIKI_CM]
    slow = {
        "`train neon --steps 100`": [GEODET, *train, "-o", WORK / "trees.geodet"],
        "GeoDeep, stock-sized, on `mashiki_carpark.tif`": stock,
    }
    print_header("Process", "Time", "Memory")
    for name, measured in (in_turn(quick, 2 * rounds + 1) | in_turn(slow, 1)).items():
        print_row(name, f"{measured.seconds:.2f} s", f"{measured.megabytes:.0f} MB")


def on_device(device):
    """From Python, once it is warm: the network alone, and end to end."""

    def best(work):
        return min(timeit.repeat(work, number=1, repeat=3))

    runner = geodet.load_model().runner(device)
    chips = [np.zeros((1024, 1024, 3), np.uint8)] * runner.batch_size
    print_header(f"Python, on {device}", "Time")
    print_row(
        "The network, a 1024 px chip", f"{best(lambda: runner(chips, 0.5)) / len(chips):.3f} s"
    )
    for path in (CAR_PARK, MASHIKI):
        seconds = best(lambda path=path: geodet.detect(path, device=device))
        print_row(f"`geodet.detect`, {path.name}", f"{seconds:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer_python")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=GSD_CM)
    arguments = parser.parse_args()
    peer = [arguments.peer_python, HERE / "peers.py"]
    if not (WORK / "yolo26n_openvino_model").exists():
        run(*peer, "models", WORK)
    against_peers(peer, arguments.only or GSD_CM, arguments.rounds)
    if not arguments.only:
        same_cars()
        other_interfaces(peer, arguments.rounds)
        for device in dict.fromkeys(["cpu", choose_device("auto")]):
            on_device(device)
