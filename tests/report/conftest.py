"""One browser for all the pages. A test that opens one also fails on a console error or a stray request."""

from contextlib import ExitStack
from threading import Thread

import pytest
from playwright.sync_api import expect

from ifsce.review.server import listening
from tests.browser import CHROMIUM, PATIENCE, chromium, settle

expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("chromium is not on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def serve():
    """Starts `ifsce review` on an output folder, and gives its address."""
    with ExitStack() as running:

        def serve(out):
            served = running.enter_context(listening(out, 0))
            thread = Thread(target=served.serve)
            thread.start()
            running.callback(thread.join)
            running.callback(setattr, served.server, "should_exit", True)
            return served.address

        yield serve


@pytest.fixture
def visit(browser, serve):
    """Opens the page of an output folder, or an address. It closes before the server does."""
    context = browser.new_context(viewport={"width": 1024, "height": 600})
    context.set_default_timeout(PATIENCE)
    page, problems, own = context.new_page(), set(), ["file:", "data:", "blob:"]
    context.on("console", lambda message: problems.add(message.text))
    context.on("weberror", lambda raised: problems.add(raised.error.stack))
    context.on("request", lambda sent: sent.url.startswith(tuple(own)) or problems.add(sent.url))

    def visit(place, page=page):
        address = place if isinstance(place, str) else (place / "report/index.html").as_uri()
        own.append(address.partition("?")[0])
        page.goto(address)
        settle(page)
        return page

    visit.context, visit.problems, visit.expected = context, problems, set()
    yield visit
    context.close()
    assert problems == visit.expected
