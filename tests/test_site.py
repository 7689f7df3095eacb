"""The built manual in Chromium. These skip until `make site` has run."""

import re
import runpy
import threading
from pathlib import Path
from urllib.parse import urlsplit

import pytest

ROOT = Path(__file__).parent.parent
SITE = ROOT / "build" / "site"
pytestmark = pytest.mark.skipif(not (SITE / "index.html").exists(), reason="needs `make site`")


@pytest.fixture
def page(browser):
    """A phone at the front page. No script may fail, and every file must be the site's own."""
    with runpy.run_path(str(ROOT / "playground" / "build.py"))["server"](SITE, 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        home, problems = f"http://127.0.0.1:{server.server_port}/", []
        page = browser.new_page(viewport={"width": 390, "height": 844}, base_url=home)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("response", lambda r: r.status < 400 or problems.append(r.url))
        page.route(
            lambda url: not url.startswith(home),
            lambda route: (problems.append(route.request.url), route.abort()),
        )
        page.goto("index.html")
        yield page
        page.close()
        server.shutdown()
    assert not problems


def test_search_leads_to_a_docstring(page):
    page.goto("search.html?q=curve_fit")
    page.locator("#search-results a", has_text="optim.curve_fit").first.click()
    entry = page.locator("dl", has=page.locator('[id="optim.curve_fit"]'))
    assert "absolute_sigma=False" in entry.inner_text() and ">>> popt" in entry.inner_text()
    assert "amsgrad=False" in page.locator('[id="optim.Adam"]').inner_text()


def test_a_lesson_has_its_formulas_and_its_player(page):
    page.goto("notebooks/01_chain_rule.html")
    assert page.locator("math").count() and page.evaluate("document.body.scrollWidth") <= 390
    player = page.frame_locator("iframe").first
    before = player.locator("#count").inner_text()
    player.locator("#next").click()
    assert player.locator("#count").inner_text() != before


def test_all_that_a_page_loads_or_links_to_is_there():
    pages = list(SITE.rglob("*.html"))
    assert SITE / "playground" / "index.html" in pages
    for path in pages:
        found = re.findall(
            r'<(a|img|link|script)\s[^<>]*?\b(?:href|src)="(.*?)"', path.read_text("utf-8")
        )
        for tag, address in found:
            url = urlsplit(address)
            if url.netloc:
                assert tag == "a", (path, address)
            elif not url.scheme:
                assert (path.parent / url.path).exists(), (path, address)
