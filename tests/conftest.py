import os
import signal

import pytest
from hypothesis import settings

from tests.helpers import TurnedBlobModel, blob_model, write_raster

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# A background job starts with Ctrl-C ignored, and so would the programs that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture
def blobs():
    return blob_model()


@pytest.fixture
def turned_blobs(blobs):
    return TurnedBlobModel(blobs.card, b"", b"")


@pytest.fixture
def ortho(tmp_path):
    return write_raster(tmp_path / "ortho.tif")
