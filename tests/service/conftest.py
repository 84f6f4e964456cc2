import tempfile

import pytest

from tests.service.servers import serving

BLOB_SERVER = """
from geodet.models.card import ClassInfo
from geodet.service.limits import Limits
from geodet.service.server import run_server
from tests.helpers import blob_model
classes = [ClassInfo("car", 0.5, diagonal_px=45), ClassInfo("<b>pool</b>, open", 0.5)]
run_server(blob_model(classes=classes), "127.0.0.1", 0, Limits(megabytes=2))
"""


@pytest.fixture(scope="session")
def blob_url():
    with serving("-c", BLOB_SERVER) as (_, url):
        yield url


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The temporary folder of this process."""
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder
