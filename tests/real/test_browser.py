"""The HTML report in headless Chromium."""

import html
import re
import shutil
from contextlib import contextmanager

import pytest

from tests.support import forge
from tests.support.cli import PLUGIN, V1, V2, run, write
from tests.support.toolchain import llvm_exports

pytestmark = pytest.mark.toolchain


@contextmanager
def opened(path, **options):
    """On leaving, the page must have made no request and logged no error."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_context(permissions=["clipboard-read"], **options).new_page()
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", errors.append)
        page.goto(path.as_uri())
        yield page
        browser.close()
    assert (requests, errors) == ([path.as_uri()], [])


def search(page, text, outcome):
    page.fill("#search", text)
    page.wait_for_selector(f"#shown:text-is('{outcome}')")


@pytest.fixture
def report(here):
    run("matrix", V1, V2, "-c", PLUGIN, "-o", "report.html")
    return here / "report.html"


def test_search_filters_and_links(report):
    with opened(report) as page:
        page.click("td.fail a")
        assert "against v2" in page.inner_text(":target h2")
        page.keyboard.press("/")
        page.keyboard.type("perimeter")
        page.wait_for_selector("#shown:text-is('1 match')")
        assert page.locator(".group:visible").count() == 1
        page.uncheck("input[value=missing]")
        search(page, "", "2 matches")
        assert page.inner_text("ins") == "unsigned"


def test_copy_by_keyboard(report):
    with opened(report) as page:
        item = page.locator("li", has_text="perimeter")
        item.locator("summary").press("Enter")
        item.locator("button").press("Enter")
        page.wait_for_selector("button:text-is('Copied')")
        assert page.evaluate("navigator.clipboard.readText()") == "?perimeter@geo@@YAHAEBVBox@1@@Z"
        item.locator("a").press("Enter")
        assert "perimeter" in page.inner_text(":target")


def test_without_javascript_in_the_dark_and_on_paper(report):
    with opened(report, java_script_enabled=False) as page:
        assert "geo::perimeter" in page.inner_text("main")
        assert page.is_hidden("#tools")
    with opened(report, color_scheme="dark") as page:
        red = "parseInt(getComputedStyle(document.body).color.slice(4))"
        assert page.evaluate(red) > 200
        page.emulate_media(media="print")
        assert page.evaluate(red) < 50


def test_hostile_names_stay_text(here):
    write("old.dll", forge.dll(forge.HOSTILE_NAMES))
    run("diff", "old.dll", write("new.dll", forge.dll(["f"])), "-o", "report.html")
    with opened(here / "report.html") as page:
        assert "</script><b>" in page.inner_text("main")
        assert page.locator("li b, script").count() == 1


@pytest.mark.wheels
def test_large_diff(here, torch_lib):
    folders = [torch_lib("2.1.0"), torch_lib("2.5.1")]
    run("diff", *folders, "-o", "report.html")
    report = here / "report.html"
    assert report.stat().st_size <= 10_000_000
    old, new = ({name for _, name in llvm_exports(f / "torch_cpu.dll")} for f in folders)
    shown = re.findall("<samp>(.*?)</samp>", report.read_text())
    assert old ^ new <= set(map(html.unescape, shown))
    with opened(report) as page:
        search(page, min(old - new), "1 match")
        assert page.locator("li:visible p.t, li:visible p.a").count() == 1
