"""A headless Chromium that holds every page to being offline and free of errors."""

import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import sync_playwright

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
# Playwright adds those that keep Chromium from calling home. These draw WebGL without a GPU.
FLAGS = ["--disable-quic", "--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
PATIENCE_MS = 90_000


def is_local(url):
    parts = urlsplit(url)
    return parts.scheme in ("file", "data", "blob") or parts.hostname == "127.0.0.1"


@contextmanager
def browser_page(width=1000, height=700, allowed=()):
    """Yield a page. On exit, require that nothing failed and that nothing left this machine.

    Failures that hold any of the ``allowed`` words are those that the tests bring about.
    """
    executable = next(filter(None, map(shutil.which, BROWSERS)), None)
    if executable is None:
        pytest.skip("needs Chromium on PATH")
    faults = []

    def logged(message):
        if message.type == "error":
            faults.append(f"console: {message.text} ({message.location.get('url')})")

    def failed(request):
        # Chromium itself drops a request when it leaves a page, or has enough of a movie.
        if request.failure != "net::ERR_ABORTED":
            faults.append(f"failed: {request.url[:200]} ({request.failure})")

    def refuse(route):
        faults.append(f"not local: {route.request.url}")
        route.abort()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=FLAGS)
        try:
            page = browser.new_page(viewport={"width": width, "height": height})
            page.set_default_timeout(PATIENCE_MS)
            page.route(lambda url: not is_local(url), refuse)
            page.on("console", logged)
            page.on("pageerror", lambda error: faults.append(f"page: {error.stack or error}"))
            page.on("requestfailed", failed)
            yield page
            page.evaluate("0")  # Events arrive only during a call.
        except Exception as error:
            error.add_note(f"The browser's faults: {faults}")
            raise
        finally:
            browser.close()
    faults = [fault for fault in faults if not any(words in fault for words in allowed)]
    assert not faults, "\n".join(faults)
