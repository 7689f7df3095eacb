"""Sphinx's settings for the manual, which build.py gathers and builds."""

import inspect
import re
import runpy
import textwrap
from pathlib import Path

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.util.inspect import stringify_signature

imports = runpy.run_path(str(Path(__file__).with_name("examples.py")))["imports"]

project = html_title = "stepgrad"
root_doc = "README"
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.viewcode"]

myst_heading_anchors = 4
myst_enable_extensions = ["dollarmath"]
nb_execution_mode = "off"  # the notebooks are saved with their outputs, and the tests run them

default_role = "code"
smartquotes = autodoc_inherit_docstrings = False
autodoc_typehints = "none"
autodoc_preserve_defaults = True
autodoc_member_order = "bysource"
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_static_path = html_css_files = ["manual.css"]
html_math_renderer = "mathml"
html_show_copyright = html_show_sourcelink = html_copy_source = False


def with_imports(app, what, name, thing, options, lines):
    """An example runs as it is shown."""
    module = app.env.ref_context.get("py:module", name) if what != "module" else name
    if needed := imports("\n".join(lines), module, name.rpartition(".")[2]):
        first = next(i for i, line in enumerate(lines) if line.startswith(">>>"))
        lines[first:first] = [f">>> {line}" for line in needed]


def as_restructured_text(app, what, name, thing, options, lines):
    """Docstrings are plain text with `code`, doctests and indented formulas as its markup."""
    paragraphs = []
    for paragraph in "\n".join(lines).strip("\n").split("\n\n"):
        if paragraph.startswith(">>>"):
            paragraphs.append(paragraph)
        elif re.search("^ ", paragraph, re.M) and not paragraph.startswith("- "):
            paragraphs.append(".. code-block:: text\n\n" + textwrap.indent(paragraph, "    "))
        else:
            paragraphs.append(re.sub(r"`[^`]+`|[|*_\\]", escaped, paragraph))
    lines[:] = [*"\n\n".join(paragraphs).split("\n"), ""]


def escaped(match):
    # An escaped space is dropped, and lets code touch the letters beside it.
    text, is_first = match[0], not match.string[: match.start()][-1:].strip()
    return "\\ " * (not is_first) + text + "\\ " if text[0] == "`" else "\\" + text


def from_init(app, what, name, thing, options, signature, returned):
    """Autodoc would show the arguments of a base's `__new__`, which takes any."""
    if what == "class" and signature == "(*args, **kwargs)":
        init = inspect.signature(thing.__init__)
        init = init.replace(parameters=list(init.parameters.values())[1:])
        return stringify_signature(init, show_annotation=False, show_return_annotation=False), None


def is_foreign(app, what, name, thing, skip, options):
    """scikit-learn adds methods to its subclasses, and documents them itself."""
    return str(getattr(thing, "__module__", "")).startswith("sklearn") or None


def mend_links_back(app, page, template, context, tree):
    """Viewcode takes all of a source file to be documented under one module's name."""
    modules = {entry.docname: name for name, entry in app.env.domains["py"].modules.items()}
    link = r'(id="([\w.]+)">\s*<a class="viewcode-back" href="[./]*([\w./]+)\.html#)[^"]*'
    if page.startswith("_modules/"):
        context["body"] = re.sub(link, lambda m: f"{m[1]}{modules[m[3]]}.{m[2]}", context["body"])


def write_mathml(writer, node):
    """Browsers set MathML by themselves, where Sphinx would fetch MathJax from another host."""
    is_block = isinstance(node, nodes.math_block)
    formula = convert(node.astext(), display="block" if is_block else "inline")
    writer.body.append(f'<div class="math-wrapper">{formula}</div>' if is_block else formula)
    raise nodes.SkipNode


def setup(app):
    app.connect("autodoc-process-docstring", with_imports)
    app.connect("autodoc-process-docstring", as_restructured_text)
    app.connect("autodoc-process-signature", from_init)
    app.connect("autodoc-skip-member", is_foreign)
    app.connect("html-page-context", mend_links_back)
    app.add_html_math_renderer("mathml", (write_mathml, None), (write_mathml, None))
