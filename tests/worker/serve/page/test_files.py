import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from statecast.serve import page


@pytest.fixture
def get():
    app = FastAPI()
    app.include_router(page.router)
    return TestClient(app).get


def test_the_page_may_run_only_its_own_scripts(get):
    policy = get("/").headers["Content-Security-Policy"]
    assert "default-src 'none'; script-src 'self';" in policy
    assert "unsafe" not in policy


def test_a_file_is_compressed_if_wanted_and_not_sent_twice(get):
    packed, plain = (get("/static/main.js", headers={"Accept-Encoding": one}) for one in ("gzip", "identity"))
    assert [one.headers.get("Content-Encoding") for one in (packed, plain)] == ["gzip", None]
    assert packed.text == plain.text
    assert plain.headers["Content-Type"] == "text/javascript; charset=utf-8"
    assert get("/static/main.js", headers={"If-None-Match": plain.headers["ETag"]}).status_code == 304
    assert get("/static/api.js", headers={"If-None-Match": plain.headers["ETag"]}).status_code == 200


@pytest.mark.parametrize("name", ["absent.js", "..%2f__init__.py", "%2e%2e", "%00"])
def test_no_other_file_is_served(get, name):
    assert get(f"/static/{name}").status_code == 404
