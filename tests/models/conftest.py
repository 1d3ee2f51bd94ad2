import os

import pytest

from statecast_models.device.backends import open_backend, open_framework
from statecast_models.training.plan import make_plan
from statecast_models.training.recipe import Recipe
from statecast_models.training.run import train
from tests.support.models import HOUR, START, daily_waves, table

ASKED = os.environ.get("KERAS_BACKEND")


@pytest.fixture(scope="session", params=[ASKED] if ASKED else ["numba", "tensorflow"])
def backend(request):
    """The default on a CPU and then TensorFlow, or else the one that KERAS_BACKEND names."""
    return open_backend("cpu") if request.param == "numba" else open_framework()


@pytest.fixture(scope="session")
def waves():
    return daily_waves(1500, 6)


@pytest.fixture(scope="session")
def trained(waves):
    """Really trained, on the first 1,000 hours of `waves`."""
    plan = make_plan(table(waves), Recipe(horizon=12, units=16, updates=150), START + 800 * HOUR, START + 1000 * HOUR)
    return train(plan, open_backend())
