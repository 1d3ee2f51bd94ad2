"""The manual's links lead somewhere, and so do the pointers to it from the code, the chart and the alerts."""

import re
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(DOCS.glob("*.md"))]


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.M | re.S)


def links(page):
    return [link for link in re.findall(r"]\((\S+?)\)", prose(page)) if "://" not in link]


def anchors(page):
    """As GitHub makes them of headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_resolves(page):
    assert [link for link in links(page) if not resolves(link, page)] == []


def test_the_index_lists_every_page():
    assert {page.name for page in DOCS.glob("*.md")} - set(links(DOCS / "README.md")) == {"README.md"}


def test_every_pointer_to_the_manual_resolves():
    patterns = ("models/**/*.py", "worker/**/*.py", "benchmarks/*.py", "deploy/**/*.yaml")
    texts = (file.read_text() for pattern in patterns for file in ROOT.glob(pattern))
    pointers = {pointer for text in texts for pointer in re.findall(r"(?<![\w/])docs/[\w-]+\.md(?:#[\w-]+)?", text)}
    assert pointers
    assert [pointer for pointer in pointers if not resolves(pointer, ROOT / "README.md")] == []


def test_telegrafs_buffer_holds_every_forecast_that_it_reads_ahead():
    blocks = re.findall(r"```toml\n(.*?)```", (DOCS / "telegraf.md").read_text(), re.S)
    config = tomllib.loads(blocks[-1])
    (consumer,) = config["inputs"]["kafka_consumer"]
    default_horizon = 24
    assert config["agent"]["metric_buffer_limit"] > consumer["max_undelivered_messages"] * default_horizon
