import socket
import subprocess
import sys
from functools import partial

import pytest
from geopandas.testing import assert_geodataframe_equal

import geodet
from geodet.boxes import Boxes
from geodet.detection.api import PartialResultError
from geodet.errors import GeodetError, UsageError
from tests.detection.faulty import FaultyModel, die_once, end_process
from tests.helpers import ROOT, scene, turned_scene, write_image, write_raster
from tests.photos.car_park import car_park
from tests.photos.simulator import as_tagged, fly, lawnmower

distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster(tmp_path):
    """The address of a real scheduler, its process and those of two workers, all on loopback."""
    file = str(tmp_path / "scheduler.json")
    shared = ["--scheduler-file", file, "--host", "127.0.0.1"]
    shared += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", "--no-nanny", "--nthreads", "1"]
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *role, *shared], cwd=ROOT)
        for role in (["scheduler", "--port", "0"], worker, worker)
    ]
    try:
        with distributed.Client(scheduler_file=file, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            address = client.scheduler.address
        yield address, *processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_the_result_is_the_local_one_even_if_a_worker_dies(cluster, tmp_path, blobs, turned_blobs):
    address, scheduler, *workers = cluster
    card, shots = tmp_path / "card", lawnmower(2, 3, side_m=30, forward_m=20)
    fly(card, car_park(), shots, as_tagged(shots))
    cars = [(x, y, x + 40, y + 20) for x in range(5, 2500, 97) for y in range(5, 2500, 83)]
    write_raster(card / "large.tif", scene(cars, 2560, 2560), tiled=True)  # 100 chips, 4 blocks
    write_image(card / "plain.png")
    local = geodet.detect(card, model=blobs, chip_size=256)
    chips = blobs.runner().chips

    remote = partial(geodet.detect, card, chip_size=256, scheduler=address)
    assert_geodataframe_equal(remote(model=blobs), local)
    assert blobs.runner().chips == chips  # none ran here
    van = write_raster(
        tmp_path / "van.tif", turned_scene(Boxes.from_centres([(90, 90)], [(50, 20)], 0.5))
    )
    (turned,) = geodet.detect(van, model=turned_blobs, scheduler=address).angle_deg
    assert turned == pytest.approx(118.6, abs=2)
    assert_geodataframe_equal(
        remote(model=FaultyModel(partial(die_once, tmp_path / "died", 40))), local
    )
    assert {worker.poll() for worker in workers} == {9, None}

    # A raster that opens here, and fails on a worker.
    whole = (card / "large.tif").read_bytes()
    (card / "large.tif").write_bytes(whole[: len(whole) // 2])
    with pytest.raises(
        PartialResultError, match=r"On the worker .*large\.tif is damaged"
    ) as caught:
        remote(model=blobs)
    assert len(caught.value.detections) == len(local) - len(cars)

    with pytest.raises(GeodetError, match="Lost the scheduler"):
        remote(model=FaultyModel(partial(end_process, scheduler.pid)))


def test_a_scheduler_that_is_not_there(ortho, blobs, monkeypatch):
    monkeypatch.setattr("geodet.detection.cluster.CONNECT_SECONDS", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(GeodetError, match="Cannot reach a scheduler"):
            geodet.detect(ortho, model=blobs, scheduler=f"127.0.0.1:{reserved.getsockname()[1]}")
    with pytest.raises(UsageError, match="tcp://host:8786"):
        geodet.detect(ortho, model=blobs, scheduler="nonsense://")
