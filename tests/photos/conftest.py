from dataclasses import replace

import pytest

from tests.photos.car_park import car_park
from tests.photos.simulator import as_tagged, fly, lawnmower


@pytest.fixture(scope="session")
def flight(tmp_path_factory):
    """A folder of 15 photos of the car park, the middle line with its yaw reversed. Read only."""
    shots = lawnmower(3, 5, side_m=30, forward_m=20)
    tagged = as_tagged(shots, wrong_yaws=0)
    tagged[5:10] = [replace(shot, yaw=shot.yaw + 180) for shot in tagged[5:10]]
    folder = tmp_path_factory.mktemp("flight")
    fly(folder, car_park(), shots, tagged)
    return folder
