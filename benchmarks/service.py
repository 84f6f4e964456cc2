"""`geodet serve` on loopback: one client's latency, then 16 clients of whom a tenth send rubbish.

    python benchmarks/service.py

Every answer is compared with `geodet.detect` on the same file. Linux only.
"""

import json
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from io import BytesIO
from pathlib import Path
from statistics import median, quantiles
from typing import NamedTuple
from urllib.parse import urlsplit

import numpy as np
import rasterio
from measure import DATA, GEODET, WORK, print_header, print_row
from rasterio.enums import Resampling
from rasterio.transform import from_origin
from rasterio.windows import Window
from werkzeug.datastructures import FileStorage
from werkzeug.test import encode_multipart

import geodet
from geodet.results.schema import PIXEL_COLUMNS

CLIENTS, REQUESTS, WARM_UP, TIMED = 16, 2000, 200, 100
SIDE_PX, GSD_CM, SOURCE_CM = 1000, 10, 6.3


class Case(NamedTuple):
    body: bytes
    media_type: str
    status: int
    rows: list | None = None


class Reply(NamedTuple):
    status: int
    right: bool
    milliseconds: float
    server_megabytes: float


def case(content, status, rows=None, **fields):
    image = FileStorage(BytesIO(content), "image.jpg")
    boundary, body = encode_multipart({"image": image, "gsd_cm": str(GSD_CM), **fields})
    return Case(body, f'multipart/form-data; boundary="{boundary}"', status, rows)


def write_crop(path, col, row, **profile):
    """A megapixel of the car park at 10 cm/px."""
    span = SIDE_PX * GSD_CM / SOURCE_CM
    with rasterio.open(DATA / "orthos/mashiki_carpark.tif") as source:
        window, shape = Window(col, row, span, span), (3, SIDE_PX, SIDE_PX)
        rgb = source.read([1, 2, 3], window=window, out_shape=shape, resampling=Resampling.average)
    size = {"width": SIDE_PX, "height": SIDE_PX, "count": 3, "dtype": np.uint8}
    with rasterio.open(path, "w", **size, **profile) as crop:
        crop.write(rgb)
    return path


def make_cases():
    """Eight JPEGs and a GeoTIFF, each with its own answer, and the ways to get a request wrong."""
    paths = [
        write_crop(WORK / f"upload{n}.jpg", 300 * (n % 4), 700 * (n // 4), quality=90)
        for n in range(8)
    ]
    on_map = {"crs": "EPSG:32652", "transform": from_origin(670_000, 3_630_000, 0.1, 0.1)}
    paths.append(write_crop(WORK / "upload.tif", 450, 350, tiled=True, compress="jpeg", **on_map))
    good = []
    for path in paths:
        found = geodet.detect(path, gsd_cm=GSD_CM)[["class", "confidence", *PIXEL_COLUMNS]]
        good.append(case(path.read_bytes(), 200, found.to_numpy().tolist()))

    jpeg, tiff = paths[0].read_bytes(), paths[-1].read_bytes()
    size_at = jpeg.index(b"\xff\xc0") + 5
    broken = [
        case(jpeg[: len(jpeg) // 2], 422),
        case(tiff[: len(tiff) // 2], 422),
        case(jpeg[:size_at] + b"\xf0\x00\xf0\x00" + jpeg[size_at + 4 :], 413),
        case(b"", 415),
        case(np.random.default_rng(0).bytes(100_000), 415),
        case(b'<VRTDataset rasterXSize="9" rasterYSize="9"></VRTDataset>', 415),
        case(jpeg, 400, threshold="high"),
        case(jpeg, 400, classes="unicorn"),
        case(jpeg, 422, gsd_cm="30000"),
        Case(good[0].body[:50_000], good[0].media_type, 400),
    ]
    return good, broken


@contextmanager
def serving(scratch):
    """A function that sends a case to a fresh server."""
    command = ["env", f"TMPDIR={scratch}", GEODET, "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = urlsplit(server.stdout.readline().split()[-1]).netloc
            yield lambda each: send(address, server.pid, each)
        finally:
            server.terminate()


def send(address, pid, each):
    started = time.perf_counter()
    with closing(HTTPConnection(address, timeout=60)) as connection:
        connection.request("POST", "/predict", each.body, {"Content-Type": each.media_type})
        response = connection.getresponse()
        answer = json.load(response)
    milliseconds = 1000 * (time.perf_counter() - started)
    if response.status == 200:
        rows = [[d["class"], d["confidence"], *d["bbox"]] for d in answer["detections"]]
        right = rows == each.rows
    else:
        right = response.status == each.status and "error" in answer
    resident = Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0]
    return Reply(response.status, right, milliseconds, int(resident) * 1024 / 1e6)


def main():
    good, broken = make_cases()
    mix = [
        broken[n // 10 % len(broken)] if n % 10 == 9 else good[n % len(good)]
        for n in range(REQUESTS)
    ]
    with tempfile.TemporaryDirectory() as scratch, serving(scratch) as ask:
        alone = [ask(good[n % 8]) for n in range(TIMED)]
        with ThreadPoolExecutor(CLIENTS) as clients:
            list(clients.map(ask, mix[:WARM_UP]))
            started = time.perf_counter()
            crowd = list(clients.map(ask, mix))
            seconds = time.perf_counter() - started
        left = len(list(Path(scratch).iterdir()))

    times = [reply.milliseconds for reply in alone]
    statuses = sorted(Counter(reply.status for reply in crowd).items())
    quarters = np.array_split([reply.server_megabytes for reply in crowd], 4)
    print_header("Measure", "Result")
    print_row("Objects in a 1 Mpx JPEG, median", median(len(each.rows) for each in good[:8]))
    print_row("One client: median", f"{median(times):.1f} ms")
    print_row("One client: 95th percentile", f"{quantiles(times, n=20)[-1]:.1f} ms")
    print_row(f"{CLIENTS} clients, {REQUESTS:,} requests", f"{REQUESTS / seconds:.0f} a second")
    print_row("Statuses", ", ".join(f"{status}: {number}" for status, number in statuses))
    print_row("Wrong answers", sum(not reply.right for reply in alone + crowd))
    print_row("Memory, median of each quarter", ", ".join(f"{median(q):.0f} MB" for q in quarters))
    print_row("Uploads left on disk", left)


if __name__ == "__main__":
    main()
