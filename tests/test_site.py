"""The built manual. Most of these skip until `make site` has run."""

import doctest
import functools
import html
import re
import runpy
import shutil
import threading
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

ROOT = Path(__file__).parent.parent
SITE = ROOT / "build" / "site"
needs_site = pytest.mark.skipif(not (SITE / "index.html").exists(), reason="needs `make site`")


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


@needs_site
def test_search_leads_to_a_docstring(page):
    page.goto("search.html?q=curve_fit")
    page.locator("#search-results a", has_text="optim.curve_fit").first.click()
    entry = page.locator("dl", has=page.locator('[id="optim.curve_fit"]'))
    assert "absolute_sigma=False" in entry.inner_text() and ">>> popt" in entry.inner_text()
    assert "amsgrad=False" in page.locator('[id="optim.Adam"]').inner_text()


@needs_site
def test_a_lesson_has_its_formulas_and_its_player(page):
    page.goto("notebooks/01_chain_rule.html")
    assert page.locator("math").count() and page.evaluate("document.body.scrollWidth") <= 390
    player = page.frame_locator("iframe").first
    before = player.locator("#count").inner_text()
    player.locator("#next").click()
    assert player.locator("#count").inner_text() != before


@needs_site
def test_all_that_a_page_loads_or_links_to_is_there():
    @functools.cache
    def anchors(path):
        return {"", *map(html.unescape, re.findall(r'\bid="(.*?)"', path.read_text("utf-8")))}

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
                target = (path.parent / url.path).resolve() if url.path else path
                assert target.exists(), (path, address)
                assert not url.fragment or unquote(url.fragment) in anchors(target), (path, address)


@needs_site
def test_every_example_of_the_api_runs_as_shown(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    faults, ran = [], set()
    for path in SITE.glob("docs/api/*.html"):
        for entry in path.read_text("utf-8").split('<dt class="sig'):
            blocks = re.findall(r"<pre>(.*?)</pre>", entry, re.S)
            shown = html.unescape(re.sub("<.*?>", "", "\n".join(blocks)))
            name = re.match(r'[^>]*id="(.*?)"|', entry)[1] or path.stem
            fresh = {"__name__": "__main__"}
            test = doctest.DocTestParser().get_doctest(shown, fresh, name, str(path), 0)
            if runner.run(test, out=faults.append).attempted:
                ran.add(name)
    assert not faults, "".join(faults)
    assert ran >= {"optim.curve_fit", "nn.Playback", "autograd.numpy", "autograd.scipy.stats"}


@needs_site
def test_the_stand_ins_list_what_they_replace():
    for module, own, foreign in [("numpy", "zeros", "sum"), ("scipy.stats", "norm", "ttest_ind")]:
        text = (SITE / f"docs/api/autograd.{module}.html").read_text("utf-8")
        assert f'id="autograd.{module}.{own}"' in text and f"{module}.{foreign}" not in text


def test_a_readers_own_files_stay_out_of_the_site(tmp_path):
    for name in ("docs", "notebooks"):
        shutil.copytree(ROOT / name, tmp_path / name)
    for path in ROOT.glob("*.md"):
        shutil.copy(path, tmp_path)
    own = {"notes.md", "docs/mine.md", "notebooks/todo.md", "notebooks/01_chain_rule-Copy1.ipynb"}
    for name in own:
        (tmp_path / name).write_text("no title, and [a dead link](nowhere.md)")
    runpy.run_path(str(tmp_path / "docs/site/build.py"))["gather"](source := tmp_path / "source")
    gathered = {path.relative_to(source).as_posix() for path in source.rglob("*")}
    assert not gathered & own
    assert gathered >= {"docs/playback.md", "CHANGELOG.md", "notebooks/16_evolution.ipynb"}
