"""Opens an HTML report in a headless browser, and reads it as its user does."""

import re
import shutil
from contextlib import contextmanager


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        yield browser
        browser.close()


@contextmanager
def firefox():
    """Debian's own build, driven by WebDriver BiDi, which cannot emulate media or stop scripts.

    It needs Playwright 1.58: 1.66 sends a command that Firefox 153 does not know.
    """
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.firefox.launch(
            channel="moz-firefox", executable_path=shutil.which("firefox-esr")
        )
        yield browser
        browser.close()


@contextmanager
def opened(browser, path, fragment="", **options):
    """On leaving, the page must have asked for nothing but itself, and logged no error."""
    address = path.resolve().as_uri()
    with browser.new_context(permissions=["clipboard-read"], **options) as context:
        page = context.new_page()
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url.partition("#")[0]))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(address + fragment)
        if options.get("java_script_enabled", True):
            page.wait_for_selector("body.live")
        yield page
    assert set(requests) <= {address}, requests
    assert not errors, errors


def counts(page):
    """What the page says that it found, as {"symbol": 418, "finding": 3}."""
    found = re.findall(r"([\d,]+) (symbol|time|finding|line)", page.text_content("#shown"))
    return {noun: int(number.replace(",", "")) for number, noun in found}


def open_largest_list(page):
    """Returns the list."""
    sizes = page.locator(".symbols .count").all_text_contents()
    lengths = [int(size.split()[0].replace(",", "")) for size in sizes]
    largest = page.locator(".symbols").nth(lengths.index(max(lengths)))
    if largest.get_attribute("open") is None:
        largest.locator("> summary").click()
    largest.locator("li").first.wait_for()
    return largest
