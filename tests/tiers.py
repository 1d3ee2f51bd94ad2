"""Which tests `make test` runs, and in what order. It leaves out the slow ones, as is any that needs a server."""

import pytest

_SERVERS = {"kafka", "plane"}  # fixtures
# These go first, or one core would finish the last of them while the other had nothing to do.
_LONGEST = (
    "tests/worker/runtime/test_signals.py",
    "tests/deploy/test_compose.py",
    "tests/worker/kafka/test_outages.py",
    "tests/chaos/",
    "tests/worker/runtime/test_rebalances.py",
    "tests/worker/runtime/test_service.py",
)


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    for item in items:
        if _SERVERS.intersection(item.fixturenames) and not _is_smoke(item):
            item.add_marker(pytest.mark.slow)
        if item.get_closest_marker("slow") and not item.get_closest_marker("timeout"):
            item.add_marker(pytest.mark.timeout(900))  # these run with more processes than cores
    items.sort(key=lambda item: not item.nodeid.startswith(_LONGEST))


def _is_smoke(item):
    """On the client of `--client` alone."""
    chosen = item.config.getoption("client")
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return item.get_closest_marker("smoke") and parameters.get("worker_client", chosen) == chosen
