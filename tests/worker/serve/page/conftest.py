from contextlib import ExitStack, closing

import pytest
from playwright.sync_api import expect

from tests.support.browser import CHROMIUM, chromium

_PATIENCE_MS = 120_000  # for a machine that is very busy


@pytest.fixture(scope="module")  # not for longer: Playwright occupies this thread's event loop
def browser():
    if not CHROMIUM:
        pytest.skip("needs Chromium, which .ci/run installs")
    expect.set_options(timeout=_PATIENCE_MS)
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens a server's page. The test fails if a script throws, a dialog opens, or the page's policy is broken."""
    faults = []
    with ExitStack() as stack:

        def visit(server, place="", **options):
            origin = f"http://127.0.0.1:{server.port}/"
            context = browser.new_context(**{"timezone_id": "UTC", "color_scheme": "light"} | options)
            stack.enter_context(closing(context)).set_default_timeout(_PATIENCE_MS)
            page = context.new_page()
            page.on("pageerror", lambda error: faults.append(error.stack))
            page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
            page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
            page.on("request", lambda one: origin in one.url or faults.append(one.url))
            if place is not None:
                page.goto(origin + place)
            return page

        yield visit
    assert not faults
