import socket
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import geopandas
import pytest

import geodet
from geodet.errors import GeodetError
from geodet.service.limits import Limits
from geodet.service.server import run_server
from tests.helpers import PIXELS, TINY_MODEL, real_data, run_cli
from tests.service.servers import post, serving, upload

FIELDS = ["class", "confidence", *PIXELS]


def assert_all_agree(model, paths, folder):
    with serving("-m", "geodet.cli", "serve", "--port", "0", "--model", model) as (process, url):
        answers = [upload(url, path)[1] for path in paths]
    assert url.startswith("http://127.0.0.1:") and process.returncode == 0
    for path, answer in zip(paths, answers, strict=True):
        output = folder / f"{path.stem}.gpkg"
        assert run_cli("detect", path, "-o", output, "--model", model).returncode == 0
        by_command = geopandas.read_file(output, layer=path.stem)[FIELDS].to_numpy().tolist()
        by_python = geodet.detect(path, model=model)[FIELDS].to_numpy().tolist()
        by_service = [[d["class"], d["confidence"], *d["bbox"]] for d in answer["detections"]]
        assert by_service and by_service == by_python == by_command and answer["georeferenced"]


def test_service_python_and_command_line_give_the_same_boxes(ortho, tmp_path):
    assert_all_agree(TINY_MODEL, [ortho], tmp_path)


def test_they_agree_on_a_real_orthomosaic_and_a_drone_photo(tmp_path):
    names = ["orthos/mashiki_carpark.tif", "photos/brighton_beach/DJI_0027.JPG"]
    assert_all_agree("cars", list(map(real_data, names)), tmp_path)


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
        pytest.raises(GeodetError, match="port"),
    ):
        run_server(blobs, *taken.getsockname(), Limits())


def get(url, path, **headers):
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=10)) as connection:
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status


def test_loopback_refuses_other_sites_but_for_a_named_proxy():
    arguments = ["serve", "--port", "0", "--model", TINY_MODEL, "--allow-host", "Maps.example"]
    with serving("-m", "geodet.cli", *arguments) as (_, url):
        assert get(url, "/model", Host="other.example") == 403
        assert post(url, b"", {"Origin": "https://other.example"})[0] == 403
        assert get(url, "/model", Origin=url.rstrip("/")) == 200
        assert get(url, "/model", Host="maps.example", Origin="https://maps.example") == 200
        assert get(url, "/model", Origin="https://maps.example:8443") == 200


@pytest.mark.parametrize("stalled", [140, 400])
def test_health_and_uploads_are_answered_beside_stalled_uploads(stalled, blob_url, ortho):
    address = urlsplit(blob_url)
    half = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100000\r\n\r\nhalf"
    with ExitStack() as stack:
        for _ in range(stalled):
            client = socket.create_connection((address.hostname, address.port), timeout=10)
            stack.enter_context(client).sendall(half)
        assert get(blob_url, "/health") == 200
        assert upload(blob_url, ortho)[0] == 200
