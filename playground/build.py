"""Build the playground into a folder of static files: `python playground/build.py FOLDER`."""

from __future__ import annotations

import argparse
import contextlib
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HERE = Path(__file__).resolve().parent
PAGE = ("index.html", "style.css", "page.js", "inputs.js", "link.js", "worker.js")

# Each npm package, and the files to take from it.
NPM = {
    "pyodide@314.0.8": (
        *("pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm"),
        *("python_stdlib.zip", "pyodide-lock.json"),
    ),
    "@viz-js/viz@3.31.0": ("dist/viz.js",),
}
WHEELS = ["numpy==2.6.0", "graphviz==0.21"]
TARGET = ["--python-version", "3.14", "--platform", "pyemscripten_2026_0_wasm32"]  # that Pyodide's


def build(folder: Path) -> None:
    """Write the whole playground. What is already downloaded there is kept."""
    download(folder / "lib")
    write_sources(folder)


def write_sources(folder: Path) -> None:
    """The page, and the engine as it is in this checkout."""
    for name in PAGE:
        shutil.copy(HERE / name, folder)
    with zipfile.ZipFile(folder / "stepgrad.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(HERE / "bridge.py", "bridge.py")
        for path in sorted((HERE.parent / "autograd").rglob("*")):
            if path.suffix in (".py", ".js", ".css", ".html"):
                archive.write(path, path.relative_to(HERE.parent))


def download(lib: Path) -> None:
    """Pyodide, Graphviz and the wheels, by way of npm and pip."""
    contents, versions = lib / "contents.json", [*NPM, *WHEELS]
    if contents.exists() and json.loads(contents.read_text())["versions"] == versions:
        return
    if (npm := shutil.which("npm")) is None:
        sys.exit("building the playground needs npm, which comes with Node.js")
    lib.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for package, files in NPM.items():
            pack = [npm, "pack", "--loglevel=error", package]
            name = subprocess.check_output(pack, cwd=scratch, text=True).strip()
            with tarfile.open(Path(scratch, name)) as archive:
                for file in files:
                    content = archive.extractfile(f"package/{file}")
                    assert content is not None
                    (lib / Path(file).name).write_bytes(content.read())
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", scratch]
        subprocess.check_call([*pip, "--only-binary=:all:", *TARGET, *WHEELS])
        wheels = [Path(shutil.copy(path, lib)).name for path in Path(scratch).glob("*.whl")]
    contents.write_text(json.dumps({"versions": versions, "wheels": sorted(wheels)}))


class Handler(SimpleHTTPRequestHandler):
    """Browsers insist on these types, and some systems' tables have them wrong."""

    extensions_map = {  # noqa: RUF012 - as in the base class
        ".js": "text/javascript",
        ".mjs": "text/javascript",
        ".wasm": "application/wasm",
    }

    def log_message(self, format: str, *args: object) -> None:
        pass


def server(folder: Path, port: int) -> ThreadingHTTPServer:
    """A server of the folder, for this computer alone. Port 0 takes any that is free."""
    return ThreadingHTTPServer(("127.0.0.1", port), partial(Handler, directory=str(folder)))


def main() -> None:
    parser = argparse.ArgumentParser(description="Build the playground, a static web page.")
    parser.add_argument("folder", type=Path, help="where to put it")
    parser.add_argument("--serve", action="store_true", help="then serve it on this computer")
    parser.add_argument("--port", type=int, default=8000, help="8000 by default; 0 is any free one")
    options = parser.parse_args()
    build(options.folder)
    if options.serve:
        try:
            running = server(options.folder, options.port)
        except OSError as error:
            parser.error(f"cannot serve on port {options.port} ({error}); try --port 0")
        print(f"Open http://127.0.0.1:{running.server_port}/ (Ctrl-C stops it)", flush=True)
        with running, contextlib.suppress(KeyboardInterrupt):
            running.serve_forever()


if __name__ == "__main__":
    main()
