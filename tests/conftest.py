"""Real browsers and a real JupyterLab, for the tests of the players."""

import base64
import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from http.client import HTTPConnection
from pathlib import Path

import pytest

SCREENS = {
    "phone": (390, 844),
    "small": (1280, 720),
    "laptop": (1366, 768),
    "projector": (1920, 1080),
}
KEYS = {
    "Enter": "\ue007", "Escape": "\ue00c", "End": "\ue010", "Home": "\ue011", "Tab": "\ue004",
    "ArrowLeft": "\ue012", "ArrowUp": "\ue013", "ArrowRight": "\ue014", "ArrowDown": "\ue015",
}  # fmt: skip


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("needs Chromium")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path):
    """Opens some HTML from a file, offline. No script may fail, and nothing else may be fetched."""
    page, problems = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r.url))

    def show(html, screen="laptop"):
        page.set_viewport_size(dict(zip(("width", "height"), SCREENS[screen], strict=True)))
        (tmp_path / "page.html").write_text(html, "utf-8")
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield show
    page.close()
    assert not problems


class Driver:
    """What the tests ask of Firefox and WebKit. Playwright drives only builds of its own."""

    def show(self, html, screen="laptop"):
        self.resize(*SCREENS[screen])
        (self.folder / "page.html").write_text(html, "utf-8")
        self.goto((self.folder / "page.html").as_uri())
        return self

    def wait_for(self, expression):
        deadline = time.monotonic() + 120
        while not self.evaluate(f"Boolean({expression})"):
            assert time.monotonic() < deadline, self.evaluate("document.body.innerText")
            time.sleep(0.05)

    def press(self, *keys):
        values = [KEYS.get(key, key) for key in keys]
        self.act(
            "key", [{"type": kind, "value": x} for x in values for kind in ("keyDown", "keyUp")]
        )

    def point_at(self, selector):
        box = self.evaluate(f"document.querySelector({selector!r}).getBoundingClientRect()")
        x, y = round(box["x"] + box["width"] / 2), round(box["y"] + box["height"] / 2)
        self.act("pointer", [{"type": "pointerMove", "x": x, "y": y}])


class Firefox(Driver):
    """As much of WebDriver BiDi as the tests need."""

    def __init__(self, socket, folder):
        self.socket, self.folder, self.problems = socket, folder, []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])
        self.context = self.send("browsingContext.getTree")["contexts"][0]["context"]

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        while (reply := json.loads(self.socket.recv()))["type"] == "event":
            if reply["params"]["level"] == "error":
                self.problems.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]

    def resize(self, width, height):
        size = {"width": width, "height": height}
        self.send("browsingContext.setViewport", context=self.context, viewport=size)

    def goto(self, url):
        self.send("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def enter_frame(self):
        (frame,) = self.send("browsingContext.getTree")["contexts"][0]["children"]
        self.context = frame["context"]

    def evaluate(self, expression):
        """The value of some JavaScript, by way of JSON."""
        where = {"target": {"context": self.context}, "awaitPromise": False}
        found = self.send("script.evaluate", expression=f"JSON.stringify({expression})", **where)
        assert found["type"] == "success", found
        return json.loads(found["result"]["value"])

    def act(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self.send("input.performActions", context=self.context, actions=[source])

    def screenshot(self, path):
        found = self.send("browsingContext.captureScreenshot", context=self.context)
        path.write_bytes(base64.b64decode(found["data"]))


class WebKit(Driver):
    """As much of WebDriver as the tests need, for WebKitGTK."""

    def __init__(self, port, folder):
        self.port, self.folder, self.session = port, folder, "/session"
        self.session += "/" + self.send("", capabilities={})["sessionId"]

    def send(self, command, method="POST", **params):
        with contextlib.closing(HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            body = json.dumps(params) if method == "POST" else None
            connection.request(method, self.session + command, body)
            reply = connection.getresponse()
            value = json.load(reply)["value"]
        assert reply.status == 200, value
        return value

    def resize(self, width, height):
        across, down = self.evaluate("[outerWidth - innerWidth, outerHeight - innerHeight]")
        self.send("/window/rect", width=width + across, height=height + down)

    def goto(self, url):
        self.send("/url", url=url)

    def enter_frame(self):
        self.send("/frame", id=0)

    def evaluate(self, expression):
        script = f"return JSON.stringify({expression})"
        return json.loads(self.send("/execute/sync", script=script, args=[]))

    def act(self, device, actions):
        self.send("/actions", actions=[{"type": device, "id": device, "actions": actions}])

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.send("/screenshot", "GET")))


@contextlib.contextmanager
def serving(command, pattern, log, **options):
    """Runs a program until the block ends, and gives the address that it says it listens at."""
    with log.open("w") as file:
        process = subprocess.Popen(command, stdout=file, stderr=file, **options)
    try:
        deadline = time.monotonic() + 120
        while not (found := re.search(pattern, log.read_text())):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield found[1]
    finally:
        process.terminate()
        process.wait()


@pytest.fixture
def firefox(tmp_path):
    websocket = pytest.importorskip("websocket")
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("needs Firefox")
    (tmp_path / "profile").mkdir()
    command = [program, "--headless", "--offline", "--profile", tmp_path / "profile"]
    command += ["--remote-debugging-port", "0"]
    with serving(command, r"BiDi listening on (ws://\S+)\n", tmp_path / "firefox.log") as address:
        connection = websocket.create_connection(f"{address}/session", 120, suppress_origin=True)
        driver = Firefox(connection, tmp_path)
        yield driver
        connection.close()
    assert not driver.problems


@pytest.fixture
def webkit(tmp_path):
    """WebKitGTK has no headless mode, so it gets a screen of its own."""
    if not (shutil.which("WebKitWebDriver") and shutil.which("Xvfb")):
        pytest.skip("needs Debian's webkit2gtk-driver and xvfb")
    resource = pytest.importorskip("resource")
    if resource.getrlimit(resource.RLIMIT_DATA)[0] != resource.RLIM_INFINITY:
        pytest.skip("WebKit reserves gigabytes of addresses, and aborts under `ulimit -d`")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    screen = ["Xvfb", "-displayfd", "1", "-screen", "0", "2000x1200x24"]
    with serving(screen, r"(?m)^(\d+)\n", tmp_path / "screen.log") as display:
        env = os.environ | {"DISPLAY": f":{display}", "HOME": str(tmp_path)}
        with serving(["WebKitWebDriver", f"--port={port}"], "()", tmp_path / "webkit.log", env=env):
            deadline, driver = time.monotonic() + 120, None
            while driver is None:
                try:
                    driver = WebKit(port, tmp_path)
                except ConnectionRefusedError:  # it does not say when it is ready
                    assert time.monotonic() < deadline
                    time.sleep(0.1)
            yield driver
            driver.send("", "DELETE")


@pytest.fixture(params=["firefox", "webkit"])
def other_browser(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def lab(browser, tmp_path):
    """Opens a notebook of some cells in a JupyterLab of its own, on a laptop's screen."""
    pytest.importorskip("jupyterlab")
    import nbformat

    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")
    env = os.environ | {name: str(tmp_path / f".{name}") for name in folders}
    env["PYTHONPATH"] = str(Path(__file__).parent.parent)
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--port=0"]
    command += ["--ip=127.0.0.1", "--expose-app-in-browser", "--LabApp.extension_manager=readonly"]
    command += ["--LabApp.news_url=None"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    pattern, log = r"(http://127\.0\.0\.1:\d+/lab\?token=\w+)\n", tmp_path / ".log"
    with serving(command, pattern, log, cwd=tmp_path, env=env) as address:
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.set_default_timeout(60_000)

        def lab(*cells):
            kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
            cells = [*map(nbformat.v4.new_code_cell, cells)]
            nbformat.write(
                nbformat.v4.new_notebook(cells=cells, metadata=kernel), tmp_path / "n.ipynb"
            )
            page.goto(address.replace("/lab?", "/lab/tree/n.ipynb?"))
            session = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session"
            page.wait_for_function(f"{session}?.kernel?.status === 'idle'")
            page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
            return page

        yield lab
        page.close()


@pytest.fixture
def odeint_in_python(monkeypatch):
    """Without `jit`, `odeint` takes its steps in Python, as for an f that cannot be compiled."""
    monkeypatch.setattr(sys.modules["autograd.jit.ode"], "_compiled_solution", lambda *_: None)
