"""The page in Chromium, on a real `serve` and Kafka."""

import csv
import os
import re
import subprocess
import sys
from contextlib import closing
from datetime import datetime
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.deploy.tools import ROOT, serving
from tests.support.pipeline import Message
from tests.support.processes import WorkerProcess
from tests.support.proxy import SlowLink
from tests.support.serving import NOW, Api, ThreadServer, message

PHONE = {"viewport": {"width": 340, "height": 700}}
NAMES = ["<script>alert(1)</script>", "=1+1", "a/b?c#d&e=%20 +", "泵" * 1000]


def series(sensor, field="level", **parameters):
    return "#/series?" + urlencode({"sensor": sensor, "field": field} | parameters)


def drawn(page, name):
    """The points of a line of the chart, by time."""
    expect(page.locator("#plot .js-line").first).to_be_attached()
    trace = page.evaluate("name => plot.data.find(trace => trace.name === name)", name)
    return {time: value for time, value in zip(trace["x"], trace["y"], strict=True) if time}


def times_shown(page):
    return page.evaluate("plot.layout.xaxis.range")


def figure(page, label):
    return page.locator(".figures:visible > div", has=page.locator("dt", has_text=label)).locator(".value")


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")


def milliseconds(text):
    return datetime.fromisoformat(text).timestamp() * 1000


@pytest.fixture
def published(new_pipeline):
    """Gives the config of a pipeline whose output topic holds these messages."""

    def publish(*messages):
        pipeline = new_pipeline()
        pipeline.write(list(messages), topic=pipeline.cluster.create_topic(pipeline.config.output.topic, 1, {}).name)
        return pipeline.config

    return publish


def test_a_sensor_is_found_read_and_followed_while_its_watch_fires_and_clears(new_pipeline, visit):
    pipeline = new_pipeline(model={"path": None}).create_input()
    with ThreadServer(pipeline.config, [{"name": "overflow", "sensors": "s4", "above": 70, "within": "6h"}]) as server:
        page = visit(server, permissions=["clipboard-read", "clipboard-write"])
        expect(page.get_by_role("heading", name="No forecasts yet")).to_be_visible()
        WorkerProcess(pipeline)
        pipeline.feed(8)
        expect(page.get_by_text("warming up", exact=True)).to_have_count(6)
        pipeline.feed(92)
        pipeline.drain()
        server.wait(lambda: server.metric("serve_forecasts_total") == 600)
        expect(figure(page, "Warming up")).to_have_text("0")

        page.keyboard.press("/")
        page.keyboard.type("S4")
        expect(page.locator("#fleet-rows tr")).to_have_count(1)
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", level=1)).to_have_text("s4 value")

        *_, before, latest = (one for one in pipeline.published() if one["sensor"] == "s4")
        origin = milliseconds(latest["origin"])
        sent = {one.time / 1000: one.values["value"] for one in pipeline.sent if one.sensor == "s4"}
        assert len(readings := drawn(page, "reading")) > 90
        assert readings == pytest.approx({time: sent[time] for time in readings})
        assert list(drawn(page, "forecast").values()) == pytest.approx([sent[origin], *latest["forecast"]])
        assert drawn(page, "earlier")[origin] == pytest.approx(before["forecast"][0], abs=0.01)
        assert drawn(page, "band")[milliseconds(latest["start"])] == latest["quantiles"]["0.9"][0]
        expect(figure(page, "Within the band")).to_have_text(re.compile(r"\d+%"))
        expect(page.locator("#plot")).to_contain_text("overflow · above 70")

        chart = page.get_by_role("application")
        chart.press("ArrowLeft")
        expect(page.locator("#readout")).to_contain_text(f"Reading{sent[origin]:.2f}")
        chart.press("ArrowRight")
        expect(page.locator("#readout")).to_contain_text(f"ahead{latest['forecast'][0]:.2f}")

        box = chart.bounding_box()
        page.mouse.move(box["x"] + 300, box["y"] + 100)
        expect(page.locator("#readout")).to_contain_text("earlier")
        whole = times_shown(page)
        page.mouse.down()
        page.mouse.move(box["x"] + 600, box["y"] + 100, steps=3)
        page.mouse.up()
        page.wait_for_url(re.compile("from="))
        assert whole[0] < (zoomed := times_shown(page))[0] < zoomed[1] < whole[1]

        pipeline.send([Message("s4", 100, {"value": 95.0})])
        expect(figure(page, "Latest reading")).to_have_text("95.0")
        expect(page.locator("#series-state .chip").first).to_have_text("overflow now")
        expect(chart).to_be_focused()
        assert times_shown(page) == pytest.approx(zoomed, abs=1)

        page.get_by_role("button", name="Copy link").click()
        expect(page.get_by_text("Link copied")).to_be_visible()
        other = visit(server, "#" + page.evaluate("navigator.clipboard.readText()").partition("#")[2])
        assert drawn(other, "reading")
        assert times_shown(other) == pytest.approx(zoomed, abs=1)
        other.close()

        chart.dblclick()
        expect(page.get_by_role("button", name="Reset")).to_be_disabled()
        expect(page.locator("#legend")).to_contain_text("Anomaly")
        assert drawn(page, "anomalies")[origin + 3_600_000] == 95

        page.get_by_role("link", name="Watches 1 firing").click()
        expect(page.locator("table.firing tbody")).to_contain_text("s4 valueoverflow above 70Crossed")
        pipeline.step = 101
        pipeline.feed(40)
        expect(page.get_by_text("All clear")).to_be_visible()
        expect(page.locator("#firing-badge")).to_be_empty()


def test_any_name_stays_text_and_fits_a_phone(published, visit):
    config = published(*(message(name, field=name, inputs={name: {"effect": [1] * 4, "known": 4}}) for name in NAMES))
    with ThreadServer(config, [{"name": "<a href='x'>low</a>", "below": 60}]) as server:
        page = visit(server, "#/watches", **PHONE)
        expect(page.locator("table.firing .sensor")).to_have_count(len(NAMES))
        assert fits(page)
        page.get_by_role("link", name="Fleet").click()
        for name in NAMES:
            page.get_by_role("searchbox").fill(name[:300])
            expect(page.locator("#fleet-rows .sensor")).to_have_text([name])
            assert fits(page)
            page.locator("#fleet-rows a").click()
            expect(page.locator("#series .name:visible", has_text=name)).to_have_text([name] * 3)
            expect(page.locator("#plot")).to_contain_text("<a href='x'>low</a> · below 60")
            assert fits(page)
            with page.expect_download() as download:
                page.get_by_role("button", name="Download CSV").click()
            rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
            assert [row["sensor"] for row in rows] == ["'=1+1" if name == "=1+1" else name] * 5
            page.go_back()
            expect(page.locator("#fleet-rows a")).to_be_focused()


def test_a_large_fleet_is_paged_and_sorted(published, visit):
    config = published(*(message(f"s{number:03}", anomaly=9 if number == 77 else 1) for number in range(120)))
    with ThreadServer(config) as server:
        page = visit(server)
        names = page.locator("#fleet-rows .sensor")
        expect(names.first).to_have_text("s077")
        page.get_by_label("Sort by").select_option("name")
        expect(names).to_have_text([f"s{number:03}" for number in range(50)])
        for shown in ("51.100 of 120", "101.120 of 120"):
            page.get_by_role("link", name="Next").click()
            expect(page.get_by_text(re.compile(shown))).to_be_visible()
        expect(names).to_have_count(20)
        expect(page.get_by_role("link", name="Next")).to_be_disabled()
        page.get_by_role("searchbox").fill("absent")
        expect(page.get_by_text("No series matches")).to_be_visible()
        page.goto(page.url.partition("#")[0] + series("absent"))
        expect(page.get_by_role("heading", name="No such series")).to_be_visible()


def test_held_steps_gaps_inputs_and_a_model_without_a_band_are_shown(published, visit):
    inputs = {"temp": {"effect": [1, -7.5, 2, 0], "known": 4}, "price": {"effect": [0.5, 0.5, 0, 0], "known": 2}}
    config = published(
        *(message(step=step, reading=40.0) for step in (-30, -29, -3)),
        *(message(step=step, reading=40.0, held=True, inputs=inputs) for step in (-2, -1)),
        message("plain", band=None, reading=None),
    )
    with ThreadServer(config) as server:
        page = visit(server, series("tank"))
        assert list(drawn(page, "held")) == [(NOW + 60 * step) * 1000 for step in (-3, -2, -1)]
        assert list(drawn(page, "reading")) == [(NOW + 60 * step) * 1000 for step in (-30, -29, -3)]
        assert page.evaluate("plot.data.find(trace => trace.name === 'reading').y") == [40, 40, None, 40, None]
        assert list(drawn(page, "bare").values()) == [48.5, 57, 48, 50]
        expect(figure(page, "Held value")).to_have_text("40.0")
        expect(page.locator(".inputs li")).to_contain_text(
            ["known throughoutup to \N{MINUS SIGN}7.5", "runs out after 2 min"]
        )
        expect(page.locator("#series-state")).to_contain_text("input missing")

        page.goto(page.url.replace("tank", "plain"))
        expect(page.get_by_text("this model gives no band")).to_be_visible()
        page.get_by_text("The latest forecast as a table").click()
        expect(page.locator("#steps td")).to_have_text(["50.0"] * 4)


def test_a_limit_that_only_a_forecast_has_passed_is_due_and_an_old_forecast_says_so(published, visit):
    config = published(
        message("full", reading=90.0),
        message("late", step=-10, median=[80.0] * 600),
        *(message("old", step=step) for step in (-130, -129, -105, -104, -102, -101, -100)),
    )
    with ThreadServer(config, [{"name": "overflow", "above": 70}]) as server:
        page = visit(server, "#/watches")
        expect(page.locator(".firing .left strong")).to_have_text(["Crossed", "Due"])
        page.get_by_role("link", name="late level").click()
        expect(page.locator("#series-state .chip")).to_have_text(["overflow due"])
        page.get_by_role("link", name="Fleet").click()
        expect(page.locator("#fleet-rows tr", has_text="old").locator(".sparkline .reading")).to_have_count(2)
        page.get_by_role("link", name="old level").click()
        expect(page.locator("#series-state .chip")).to_have_text(["out of date"])
        assert list(drawn(page, "earlier")) == [(NOW + 60 * step) * 1000 for step in (-129, -104, -101, -100)]
        assert page.evaluate("plot.data.find(trace => trace.name === 'earlier').y") == [50, None, 50, 50, 50, None]


def test_times_follow_the_chosen_zone_and_colours_the_chosen_theme(published, visit):
    """Berlin's clocks went back at 01:00 UTC."""
    hours = [f"2020-10-25T0{hour}:00:00Z" for hour in range(3)]
    config = published(*(message(origin=hours[at], start=hours[at + 1], step_seconds=3600) for at in range(2)))
    with ThreadServer(config) as server:
        page = visit(server, series("tank"), timezone_id="Europe/Berlin", color_scheme="dark")
        expect(page.get_by_label("Times in")).to_have_value("Europe/Berlin")
        assert list(drawn(page, "reading")) == list(map(milliseconds, hours[:2]))
        for key, time in (("Home", "02:00"), ("ArrowRight", "02:00"), ("ArrowRight", "03:00")):
            page.get_by_role("application").press(key)
            expect(page.locator("#readout strong")).to_have_text(f"Sun 25 Oct 2020, {time}")

        line = page.locator("#plot .js-line").last
        in_the_dark = line.evaluate("line => line.style.stroke")
        page.get_by_label("Times in").select_option("Australia/Adelaide")
        page.get_by_role("button", name="Dark theme", pressed=True).click()
        expect(line).not_to_have_css("stroke", in_the_dark)
        page.reload()
        expect(page.locator("#series-figures")).to_contain_text("Sun 25 Oct 2020, 11:30")
        expect(page.locator("header")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_it_asks_for_the_token_and_works_under_a_path(published, visit):
    with ThreadServer(published(message()), token="open-sesame") as server:
        page, root = visit(server, None), f"http://127.0.0.1:{server.port}/"

        def proxy(route):
            assert route.request.url.startswith(f"{root}plant/")
            route.continue_(url=route.request.url.replace("/plant/", "/"))

        page.route(f"{root}**", proxy)
        page.goto(f"{root}plant/{series('tank')}")
        for token, outcome in (("wrong", "That token was refused"), ("open-sesame", "Latest reading")):
            page.get_by_label("Token").fill(token)
            page.keyboard.press("Enter")
            expect(page.get_by_text(outcome)).to_be_visible()
        page.reload()
        assert drawn(page, "forecast")
        with page.expect_download() as download:
            page.get_by_role("button", name="Download CSV").click()
        assert download.value.suggested_filename == "tank-level.csv"


def test_it_says_when_kafka_or_the_server_is_gone_and_keeps_what_it_showed(kafka, published, visit):
    config = published(message())
    with closing(SlowLink(kafka)) as link:
        linked = config.kafka.model_copy(update={"bootstrap_servers": link.bootstrap_servers})
        with ThreadServer(config.model_copy(update={"kafka": linked})) as server:
            page = visit(server)
            expect(page.locator("#connection")).to_have_text("Live")
            link.close()
            expect(page.get_by_role("alert")).to_contain_text("Cut off from Kafka")
    expect(page.get_by_role("alert")).to_contain_text("Cut off from the server")
    expect(page.get_by_role("link", name="tank level")).to_be_visible()


def test_the_page_works_from_a_wheel_installed_elsewhere(published, visit, tmp_path):
    config, api, site = published(message()), Api(), tmp_path / "site"
    python = [sys.executable, "-m"]
    subprocess.run([*python, "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run(
        [*python, "pip", "install", "--no-deps", "--no-index", "--no-compile", "-t", site, wheel], check=True
    )
    settings = f"kafka: {{bootstrap_servers: '{config.kafka.bootstrap_servers}'}}\nserve: {{port: {api.port}}}\n"
    (tmp_path / "serve.yaml").write_text(f"{settings}output: {{topic: {config.output.topic}}}\n")
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    where = "from statecast.serve import page; print(page.__file__)"
    assert subprocess.check_output([sys.executable, "-c", where], text=True, **outside).startswith(str(site))

    command = ["env", f"PYTHONPATH={site}", site / "bin/statecast", "serve", "--config", tmp_path / "serve.yaml"]
    with serving(command, tmp_path / "serve.log") as server:
        server.wait_until(api.is_ready)
        page = visit(api)
        page.get_by_role("link", name="tank level").click()
        assert list(drawn(page, "forecast").values()) == [50] * 5
