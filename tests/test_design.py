"""The layout of docs/architecture.md: imports point one way, and a name means one thing."""

import ast
import graphlib
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
TREES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text("utf-8")
    )
    for package in ("autograd", "optim", "nn")
    for path in sorted((ROOT / package).rglob("*.py"))
}
# From the bottom up. A module belongs to the longest name that it starts with.
LAYERS = [
    *(f"autograd.{name}" for name in ["base", "random", "ops", "interop", "graph", "transforms"]),
    *(f"autograd.{name}" for name in ["per_sample", "jit", "diagnose", "show"]),
    *("autograd", "autograd.numpy", "autograd.scipy", "optim", "nn"),
]


def imports_of(module):
    """Also those inside functions, and those only for annotations."""
    found = set()
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            inner = (f"{node.module}.{alias.name}" for alias in node.names)
            found |= {name if name in TREES else node.module for name in inner}
    return found & TREES.keys() - {module}


def layer_of(module):
    return LAYERS.index(max((x for x in LAYERS if f"{module}.".startswith(f"{x}.")), key=len))


def test_the_imports_form_no_circle():
    try:
        graphlib.TopologicalSorter({module: imports_of(module) for module in TREES}).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" is imported by ".join(error.args[1]))


def test_the_imports_point_down():
    upward = [(a, b) for a in TREES for b in imports_of(a) if layer_of(b) > layer_of(a)]
    assert not upward


def test_no_two_classes_share_a_name():
    classes = (x for tree in TREES.values() for x in ast.walk(tree) if isinstance(x, ast.ClassDef))
    assert not [name for name, count in Counter(x.name for x in classes).items() if count > 1]


def test_a_folder_is_taken_in_at_a_glance():
    files = (path for name in TREES if (path := ROOT.joinpath(*name.split("."))).parent != ROOT)
    sizes = Counter(path.parent for path in files if not path.is_dir())
    assert max(sizes.values()) <= 16, sizes.most_common(1)


def changes_at_import(tree):
    """The (object, attribute) that a module sets on what it has imported, outside any function."""
    imports = (x for x in tree.body if isinstance(x, ast.Import | ast.ImportFrom))
    imported = {alias.asname or alias.name for x in imports for alias in x.names}
    statements = (x for x in tree.body if not isinstance(x, ast.FunctionDef | ast.ClassDef))
    for node in (node for x in statements for node in ast.walk(x)):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            owner, name = node.value, node.attr
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "setattr":
            owner, name = node.args[0], ast.unparse(node.args[1])
        else:
            continue
        if ast.unparse(owner).partition(".")[0] in imported:
            yield ast.unparse(owner), name


def test_no_module_replaces_anothers_methods_or_rows():
    """A lower layer may declare a name, with no value, for a higher one to fill in."""
    nodes = (x for tree in TREES.values() for x in ast.walk(tree))
    declared = {
        ast.unparse(x.target) for x in nodes if isinstance(x, ast.AnnAssign) and not x.value
    }
    changes = [change for tree in TREES.values() for change in changes_at_import(tree)]
    assert changes and not [change for change in changes if change[1] not in declared]
