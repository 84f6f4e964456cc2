"""Run each command that a plain `pip install .` promises, in an environment that has only that."""

import json
import subprocess
import sys
import tempfile
import urllib.request
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path += [str(ROOT / "examples"), str(ROOT / "tests/photos")]

import rasterio  # noqa: E402
from car_park import PX_PER_M, draw_car_park  # noqa: E402
from simulator import Ground, Shot, fly  # noqa: E402

GEODET = str(Path(sys.executable).with_name("geodet"))
MOST_BYTES = 1.1e9


def geodet(folder, command, status=0):
    done = subprocess.run([GEODET, *command.split()], cwd=folder, capture_output=True, text=True)
    assert done.returncode == status and "Traceback" not in done.stderr, (command, done.stderr)
    return done.stderr if status else json.loads(done.stdout)


def predict(folder):
    image = (folder / "lot.tif").read_bytes()
    head = b'--x\r\nContent-Disposition: form-data; name="image"; filename="lot.tif"\r\n\r\n'
    command = [GEODET, "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            request = urllib.request.Request(
                server.stdout.readline().split()[-1] + "predict",
                head + image + b"\r\n--x--\r\n",
                {"Content-Type": "multipart/form-data; boundary=x"},
            )
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(request, timeout=60) as response:
                return json.load(response)
        finally:
            server.terminate()


def main(folder):
    files = (path for path in Path(sys.prefix).rglob("*") if not path.is_symlink())
    size = sum(path.stat().st_size for path in files)
    assert not find_spec("torch") and size < MOST_BYTES, size

    cars = draw_car_park(folder / "lot.tif")
    cars.to_file(folder / "labels.gpkg")
    cars.dissolve().envelope.to_file(folder / "zones.gpkg")
    with rasterio.open(folder / "lot.tif") as lot:
        ground = Ground(lot.read()[::-1].transpose(1, 2, 0).copy(), 1 / PX_PER_M)
    fly(folder / "DCIM", ground, [Shot(east, height=45) for east in (-6, 0, 6)], size=(1200, 900))

    found = geodet(folder, "detect lot.tif -o cars.gpkg --preview cars.png --json")["total"]
    assert abs(found - len(cars)) <= 0.05 * len(cars)
    assert geodet(folder, "detect DCIM -o photos.gpkg --json")["total"] > 0.7 * found
    counted = geodet(folder, "count cars.gpkg --zones zones.gpkg -o counts.csv --json")
    assert counted["counts"] == {"car": found}
    labelled = "lot.tif --labels labels.gpkg"
    assert geodet(folder, f"labels {labelled} --preview labels.png --json")["problems"] == []
    assert geodet(folder, f"evaluate {labelled} --report report.html --json")["map50"] > 0.9
    assert len(predict(folder)["detections"]) == found
    for command in (f"train {labelled} -o m.geodet", "detect lot.tif -o a.gpkg --device cuda"):
        (line,) = geodet(folder, command, status=1).splitlines()
        assert 'pip install ".[torch]"' in line
    print(f"The plain install is {size / 1e9:.2f} GB, and every command that it promises works.")


with tempfile.TemporaryDirectory() as scratch:
    main(Path(scratch))
