"""Everything that a reader is shown runs: the pages and the demo."""

import importlib
import inspect
import re
import runpy
import subprocess
import sys
from pathlib import Path

import jedi
import pytest

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "notebooks/README.md"])
STARRED = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


def name(path):
    return path.name


@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```python" in p.read_text("utf-8")], ids=name
)
def test_the_code_on_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in re.finditer(r"^```python\n(.*?)^```", text, re.S | re.M):
        if re.search(r"^import .*\btorch\b", block[1], re.M):
            pytest.importorskip("torch")
        padding = "\n" * text.count("\n", 0, block.start(1))  # so that errors name the page's line
        exec(compile(padding + block[1], str(page), "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_demo(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    demo = runpy.run_path(str(ROOT / "examples" / "demo.py"))
    assert "df/dx = -4, df/dy = -4, df/dz = 3" in capsys.readouterr().out
    assert (tmp_path / "graph.png").read_bytes().startswith(b"\x89PNG")
    assert demo["loss"].item() < 1e-3 and demo["step"].eager_reason is None


def test_importing_loads_no_library_but_numpy():
    script = (
        "import sys; before = set(sys.modules); import autograd, nn, optim\n"
        "print(*{m.split('.')[0] for m in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=ROOT).split()
    assert {name for name in loaded if name[0] != "_"} == {"autograd", "nn", "optim", "numpy"}


def test_the_stubs_are_up_to_date():
    for path, write in runpy.run_path(str(ROOT / "docs" / "reference.py"))["FILES"].items():
        assert (ROOT / path).read_text("utf-8") == write(), "run `make reference`"


@pytest.mark.parametrize("package", ["autograd", "nn", "optim"])
def test_an_editor_shows_a_signature_and_a_docstring_for_every_name(package):
    module, project = importlib.import_module(package), jedi.Project(ROOT)
    names = [*module.__all__, *getattr(module, "_NOT_STARRED", ())]
    paths = {f"{package}.{name}": getattr(module, name) for name in names}
    for kind in ("Value", "Tensor") if package == "autograd" else ():
        cls = getattr(module, kind)
        paths |= {f"autograd.{kind}(1).{n}": getattr(cls, n) for n in dir(cls) if n[0] != "_"}
    for path, thing in paths.items():
        if callable(thing):
            (seen,) = jedi.Script(f"import {package}\n{path}", project=project).infer()
            assert seen.docstring(raw=True).split()[:3] == thing.__doc__.split()[:3], path
            if not isinstance(thing, type):
                shown = [p for p in seen.get_signatures()[0].params if p.kind not in STARRED]
                real = [
                    p for p in inspect.signature(thing).parameters.values() if p.kind not in STARRED
                ]
                assert len(shown) == len(real) - ("(1)" in path), path  # less `self`
