from functools import partial

import pytest

from tests.worker.discovery import topics
from tests.worker.formats.conftest import registry  # noqa: F401


@pytest.fixture
def look(tmp_path):
    return partial(topics.look, tmp_path)
