"""Headless Chromium, and a page that notes its errors and requests."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
SCREENS = {
    "desktop": {"viewport": {"width": 1280, "height": 900}},
    "phone": {"viewport": {"width": 375, "height": 740}, "is_mobile": True, "has_touch": True},
}


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert path, "Install Chromium, as with `apt-get install chromium`."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@contextmanager
def visit(browser, address, screen="desktop", **options):
    """The page at `address`, with its charts drawn. On leaving, it must have made no error and no outside request."""
    with browser.new_context(**SCREENS[screen], timezone_id="Asia/Tokyo", **options) as context:
        context.set_default_timeout(120_000)
        page, requests = context.new_page(), []
        page.problems = []
        page.on("console", lambda message: message.type in ("error", "warning") and page.problems.append(message.text))
        page.on("pageerror", lambda error: page.problems.append(error.stack))
        page.on("dialog", lambda dialog: (page.problems.append("a dialog opened"), dialog.dismiss()))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        assert page.problems == []
        page.wait_for_selector("body[data-drawn]")
        yield page
        assert page.problems == []
        assert [url for url in requests if not url.startswith((address, "data:"))] == []
