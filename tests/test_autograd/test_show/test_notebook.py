"""Pictures and the player in a real JupyterLab, and in its export to HTML."""

import json

import pytest

from autograd import Stepper, Value

NETWORK = """import nn
from autograd import Stepper, draw
model = nn.MLP(2, [3, 1], activation="tanh")
loss = (model([1.0, -2.0]) - 1) ** 2
Stepper(loss)"""


def assert_shows_one_picture_and_no_source(page):
    (picture,) = page.locator(".jp-OutputArea").first.locator("img").all()
    assert picture.is_visible() and picture.bounding_box()["width"] > 300
    assert page.locator(".jp-OutputArea").first.inner_text().strip() == ""


def test_in_jupyterlab(lab, tmp_path):
    page = lab(NETWORK, "draw(loss)")
    frame, player = page.locator("iframe"), page.frame_locator("iframe")
    player.locator("#next").click()
    assert player.locator("#count").text_content().startswith("2 /")
    assert page.locator(".jp-RenderedImage img").is_hidden()
    assert (
        frame.bounding_box()["height"]
        <= page.locator(".jp-WindowedPanel-outer").bounding_box()["height"]
    )

    # The digits are 13 points high, and this graph is too wide for the notebook.
    points = r'decodeURIComponent(img.src).match(/viewBox="\S+ \S+ (\S+)/)[1]'
    digits = f"img => 13 * img.width / {points}"
    assert page.locator(".jp-RenderedSVG img").evaluate(digits) >= 11

    with page.expect_response(lambda x: x.request.method == "PUT" and "/contents/" in x.url):
        player.locator("#next").press("Control+s")
    assert json.loads((tmp_path / "n.ipynb").read_text("utf-8"))["cells"][0]["outputs"]
    player.locator("#next").press("Escape")
    page.wait_for_function("document.activeElement.matches('.jp-Cell')")
    player.locator("#next").press("Shift+Enter")
    page.wait_for_selector("text=[3]:")

    with page.expect_download() as download:
        page.evaluate(
            "void jupyterapp.commands.execute('notebook:export-to-format', {format: 'html'})"
        )
        page.click(".jp-Dialog .jp-mod-accept")
    exported = download.value.path().read_text("utf-8")

    # A copy that was changed elsewhere is not trusted, and so runs no script.
    saved = (tmp_path / "n.ipynb").read_text("utf-8")
    (tmp_path / "other.ipynb").write_text(saved.replace("import nn", "import nn "), "utf-8")
    page.evaluate("void jupyterapp.commands.execute('docmanager:open', {path: 'other.ipynb'})")
    page.wait_for_selector(".jp-RenderedImage img:visible")

    page.goto("about:blank")
    page.context.set_offline(True)  # an export asks other hosts for MathJax
    page.set_content(exported)
    assert_shows_one_picture_and_no_source(page)


@pytest.mark.parametrize("sanitised", [True, False])
def test_the_export_to_html(browser, sanitised):
    nbconvert, v4 = pytest.importorskip("nbconvert"), pytest.importorskip("nbformat").v4
    bundle = Stepper(Value(3.0).exp() * 2)._repr_mimebundle_()
    outputs = [v4.new_output("display_data", {kind: bundle[kind]}) for kind in bundle]
    notebook = v4.new_notebook(cells=[v4.new_code_cell("steps", outputs=outputs)])
    exported, _ = nbconvert.HTMLExporter(sanitize_html=sanitised).from_notebook_node(notebook)
    page = browser.new_page(offline=True)
    page.set_content(exported)
    if sanitised:
        assert_shows_one_picture_and_no_source(page)
    else:
        page.frame_locator("iframe").locator("#next").click()
        assert "exp(x1)" in page.frame_locator("iframe").locator("#text").text_content()
        assert page.is_hidden("img")
    page.close()
