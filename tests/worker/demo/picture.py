"""Makes the manual's pictures of the page again, from the demo: python -m tests.worker.demo.picture"""

import io
import re
import signal
import subprocess
import sys
from pathlib import Path

from PIL import Image

from statecast.demo.plant import Plant
from tests.support.browser import chromium
from tests.support.serving import Api

DOCS = Path(__file__).parents[3] / "docs"
SERIES = {"sensor": "tank-3", "field": "level"}


def limit_is_hours_away(api):
    watches = api.ask("history", **SERIES)["series"]["watches"]
    return any(watch["firing"] and (watch["seconds_to_limit"] or 0) >= 4 * 3600 for watch in watches)


def save(page, name, last):
    """From the top of the page to the end of the element `last`."""
    box = page.locator(last).first.bounding_box()
    clip = {"x": 0, "y": 0, "width": page.viewport_size["width"], "height": box["y"] + box["height"] + 15}
    picture = Image.open(io.BytesIO(page.screenshot(clip=clip, full_page=True))).convert("RGB")
    picture.save(DOCS / name, lossless=True, quality=100, method=6)


def main():
    command = [sys.executable, "-m", "statecast", "demo"]
    with chromium() as browser, subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            address = re.search(r"page (\S+:(\d+))", demo.stdout.readline())
            api = Api()
            api.port = address[2]
            while not (api.is_ready() and api.count("series") == len(Plant.series) and limit_is_hours_away(api)):
                assert demo.stdout.readline(), "the demo has ended"
            demo.send_signal(signal.SIGSTOP)  # the plant stands still for its picture
            page = browser.new_page(viewport={"width": 1180, "height": 760}, device_scale_factor=2, timezone_id="UTC")
            page.goto(address[1])
            page.locator("#fleet-rows tr").first.wait_for()
            save(page, "fleet.webp", "#fleet .card")
            page.get_by_role("link", name=" ".join(SERIES.values())).click()
            page.locator("#plot .js-line").first.wait_for(state="attached")
            page.mouse.move(0, 0)
            save(page, "page.webp", "#series .card")
        finally:
            demo.terminate()
            demo.send_signal(signal.SIGCONT)
            demo.communicate()


if __name__ == "__main__":
    main()
