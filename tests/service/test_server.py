import socket

import cv2
import geopandas
import numpy as np
import pytest

import geodet
from geodet.errors import GeodetError
from geodet.service.limits import Limits
from geodet.service.server import run_server
from tests.helpers import PIXELS, real_data, run_cli, write_raster
from tests.service.servers import post, serving, upload


@pytest.fixture(scope="module")
def url():
    with serving("-m", "geodet.cli", "serve", "--port", "0") as (process, url):
        yield url
    assert process.returncode == 0


def drawn_cars(folder):
    """Car-sized patches on asphalt. The bundled model need only find something in them."""
    random = np.random.default_rng(0)
    pixels = random.integers(80, 110, (600, 900, 3), np.uint8)
    for left in range(30, 850, 60):
        for top in range(30, 520, 110):
            pixels[top + 3 : top + 49, left + 3 : left + 22] = 35
            pixels[top : top + 45, left : left + 18] = random.integers(120, 255, 3)
            pixels[
                [*range(top + 10, top + 17), *range(top + 33, top + 38)], left + 2 : left + 16
            ] = 30
    return write_raster(folder / "a.tif", cv2.GaussianBlur(pixels, (3, 3), 0).transpose(2, 0, 1))


@pytest.mark.parametrize("real", [False, True])
def test_service_python_and_command_line_give_the_same_boxes(real, url, tmp_path):
    path = real_data("orthos/mashiki_carpark.tif") if real else drawn_cars(tmp_path)
    assert run_cli("detect", path, "-o", tmp_path / "a.gpkg", "--threshold", 0.01).returncode == 0
    fields = ["class", "confidence", *PIXELS]
    by_command = geopandas.read_file(tmp_path / "a.gpkg", layer="a")[fields].to_numpy().tolist()
    by_python = geodet.detect(path, threshold=0.01)[fields].to_numpy().tolist()
    _, answer = upload(url, path, threshold="0.01")
    by_service = [[d["class"], d["confidence"], *d["bbox"]] for d in answer["detections"]]
    assert by_service and by_service == by_python == by_command


def test_the_default_address_is_loopback(url):
    assert url.startswith("http://127.0.0.1:")


@pytest.mark.parametrize("chunked", [False, True])
def test_a_client_that_sends_too_much_can_read_why(chunked, blob_url):
    body = [bytes(10**6)] * 30
    status, answer = post(blob_url, body if chunked else b"".join(body), {})
    assert status == 413 and "limit of 2 MB" in answer["error"]


def test_malformed_requests_get_json_too(blob_url):
    assert post(blob_url, b"", {"Content-Length": "many"})[0] == 400
    assert (
        post(blob_url, b"--x\r\nhalf", {"Content-Type": "multipart/form-data; boundary=x"})[0]
        == 400
    )


def test_a_port_in_use_is_one_message(blobs):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(GeodetError, match="--port"),
    ):
        run_server(blobs, *taken.getsockname(), Limits())
