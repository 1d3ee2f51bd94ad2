from contextlib import closing

import pytest

from tests.worker.formats.registry import LocalRegistry


@pytest.fixture(scope="module")
def registry():
    with closing(LocalRegistry()) as registry:
        yield registry
