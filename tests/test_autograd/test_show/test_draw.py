import os
import re
import shutil
import subprocess
import sys
import xml.etree.ElementTree as xml
from itertools import pairwise

import numpy as np
import pygraphviz
import pytest

import autograd
import nn
from autograd import Tensor, Value, draw
from autograd.base.text import number
from autograd.graph.sources import record_sources
from autograd.show import colors

SVG = "{http://www.w3.org/2000/svg}"


def cards(picture):
    """The texts on each box, by the box's name."""
    groups = xml.fromstring(picture.svg()).iter(f"{SVG}g")
    found = [texts(group) for group in groups if group.get("class") == "node"]
    return {card[0]: card[1:] for card in found if card}


def texts(element):
    return [text.text.replace("\xa0", " ").strip() for text in element.iter(f"{SVG}text")]


def parsed(picture):
    return pygraphviz.AGraph(string=picture.digraph.source)


def test_each_node_shows_name_op_value_and_gradient():
    x, y, z = Value(-2.0), Value(5.0), Value(-4.0, label="third")
    q = x + y
    f = q * z
    assert cards(draw(f)) == {
        "x": ["value", "−2", "grad", "−4"],
        "y": ["value", "5", "grad", "−4"],
        "third": ["value", "−4", "grad", "3"],
        "q": ["= x + y", "value", "3", "grad", "−4"],
        "f": ["= q · third", "value", "−12", "grad", "1"],
    }
    assert x.grad == 0


def test_stored_and_hidden_gradients():
    x = Value(3.0)
    y = x * x
    y.backward()
    y.backward()
    assert cards(draw(y))["x"][-1] == "6"
    assert cards(draw(y, grads="stored"))["x"][-1] == "12"
    assert cards(draw(y, grads=False))["x"] == ["value", "3"]


def test_a_leaf_shows_the_value_that_the_graph_saw():
    x = Value(3.0)
    y = x * x
    x.data = 5.0
    assert cards(draw(y))["x"] == ["value", "3", "grad", "6"]


def test_a_square_has_two_edges_and_a_difference_is_one_node():
    a, b = Value(3.0), Value(2.0)
    assert parsed(draw(a * a)).edges() == [("n0", "n1")] * 2
    assert parsed(draw(a - b)).number_of_nodes() == 3


def test_edges_show_local_derivatives():
    a, b = Value(3.0), Value(2.0)

    def slopes(picture):
        groups = xml.fromstring(picture.svg()).iter(f"{SVG}g")
        return [texts(group) for group in groups if group.get("class") == "edge"]

    assert slopes(draw(a / b)) == [["0.5"], ["−0.75"]]
    assert slopes(draw(a / b, slopes=False)) == [[], []]


def test_the_kinds_of_node_differ_without_colour():
    neuron = nn.Neuron(1, nonlin=False)
    graph = parsed(draw(neuron([Value(1.0)]) * 2))
    outlines = {tuple(n.attr[key] for key in ("style", "penwidth", "peripheries")) for n in graph}
    assert len(outlines) >= 5  # parameter, input, op, constant, output


def test_colour_follows_sign_and_size():
    def red_minus_blue(gradient):
        red, _, blue = bytes.fromhex(colors.tint(gradient, 4.0)[1:])
        return red - blue

    shades = [red_minus_blue(g) for g in (-4.0, -1.0, -1e-9, 1e-9, 1.0, 4.0)]
    assert shades == sorted(set(shades))
    assert shades[2] < 0 < shades[3]
    assert colors.tint(np.array([1.0, np.nan]), 1.0) == colors.NOT_FINITE


def test_a_small_array_is_a_grid_of_its_numbers_coloured_by_gradient():
    w = Tensor(np.arange(6.0).reshape(3, 2))
    data = np.array([1.0, -2.0, 3.0])
    picture = draw((data @ w).sum())
    found = cards(picture)
    assert found["w"] == ["shape 3×2", "value", *"012345", "grad", "1", "1", "−2", "−2", "3", "3"]
    assert found["data"] == ["shape 3", "value", "1", "−2", "3"]
    assert picture.digraph.source.count(colors.shade(-2.0, 3.0)) == 2


def test_a_large_array_is_a_heat_map_that_loses_no_spike():
    w = Tensor(np.zeros((6, 2, 200, 300)))
    picture = draw(w[0, 0, 123, 45] - w[0, 0, 7, 299], legend=False)
    assert cards(picture)["w"] == [
        "shape 6×2×200×300, 1 of 12 planes",
        "value",
        "all 0",
        "grad",
        "−1 … 1",
    ]
    blocks = re.findall(r'bgcolor="(#\w+)"></td>', picture.digraph.source)
    assert (blocks.count(colors.POSITIVE), blocks.count(colors.NEGATIVE)) == (1, 1)
    assert len(blocks) < 1000


def test_arrays_can_be_left_at_their_range():
    w = Tensor(np.arange(12.0).reshape(3, 4))
    found = cards(draw((w * w).sum(), arrays=False))
    assert found["w"] == ["shape 3×4", "value", "0 … 11", "grad", "0 … 22"]


def test_a_formula_names_the_closed_module_that_it_reads():
    model = nn.MLP(2, [3, 1])
    error = model([1.0, 2.0]) - 1
    assert cards(draw(error, depth=0))["error"][0] == "= model − 1"


def heights(picture, axis="y"):
    """How far down or across the picture each box is, by its name."""
    groups = xml.fromstring(picture.svg()).iter(f"{SVG}g")
    titles = [group.find(f".//{SVG}text") for group in groups if group.get("class") == "node"]
    return {title.text: float(title.get(axis)) for title in titles if title is not None}


def test_a_network_shows_its_neurons_in_order_with_their_weights():
    model = nn.MLP(3, [4, 4, 1])
    output = model([2.0, 3.0, -1.0])
    picture = draw(output)
    output.backward()
    assert draw((output - 1) ** 2).digraph.graph_attr["rankdir"] == "LR"
    for count, layer in enumerate(model.layers):
        names = [f"layers.{count}.neurons.{i}" for i in range(len(layer.neurons))]
        assert sorted(names, key=heights(picture).get) == names
        *weights, bias = layer.neurons[-1].parameters()
        place = f"{count},{len(names) - 1}"
        named = {f"w[{place},{i}]": w for i, w in enumerate(weights)} | {f"b[{place}]": bias}
        lines = [(name, number(p.data), number(p.grad)) for name, p in named.items()]
        assert cards(picture)[names[-1]][1:-4] == [text for line in lines for text in line]


@pytest.mark.parametrize(("direction", "axis"), [("LR", "y"), ("TB", "x")])
def test_neurons_stay_in_order_in_a_network_too_large_to_list_its_weights(direction, axis):
    model = nn.MLP(2, [8, 8, 1])
    places = heights(draw(model([1.0, 2.0]), direction=direction), axis)
    for layer in (0, 1):
        names = [f"layers.{layer}.neurons.{i}" for i in range(8)]
        assert sorted(names, key=places.get) == names


@pytest.mark.parametrize("length", [8, 500])
@pytest.mark.parametrize("style", ["modules", "arrays", "scalars"])
def test_time_runs_one_way_through_a_recurrent_network(style, length):
    into, again, w = nn.Linear(2, 3), nn.Linear(3, 3), Value(0.5)
    cell, h = {
        "modules": (lambda x, h: into(x) + again(h), np.zeros(3)),
        "arrays": (lambda x, h: into.weight @ x + again.weight @ h, np.zeros(3)),
        "scalars": (lambda x, h: w * h + float(x[0]), 0.0),
    }[style]
    loss = 0
    for x in np.random.default_rng(0).normal(size=(length, 2)):
        h = autograd.tanh(cell(x, h))
        loss = loss + autograd.sum(h * h)
    picture = draw(loss, direction="TB")
    steps = [name for name in sorted(cards(picture), key=heights(picture).get) if "step" in name]
    middle = ["step 4", "step 5"] if length == 8 else ["steps 4 to 497"]
    assert steps == [f"step {n}" for n in (1, 2, 3)] + middle + [
        f"step {length - n}" for n in (2, 1, 0)
    ]
    assert "tanh(…)" in cards(picture)["step 2"][0]
    assert parsed(picture).number_of_edges() < 16


def test_results_with_several_numbers_and_odd_tensors():
    w, empty = Tensor([1.0, np.nan] * 9), Tensor(np.zeros((0, 2)))
    assert cards(draw(w * 2))["w"] == ["shape 18", "value", "1 … 1, 9 NaN"]
    assert cards(draw(empty.sum()))["empty"][2] == "empty"
    outputs = nn.Layer(1, 2)([1.0])
    assert {"outputs[0]", "outputs[1]"} <= set(cards(draw(outputs)))


def test_modules_are_boxes_and_fold_to_a_depth():
    model = nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 1))
    x = np.ones((4, 2))
    loss = model(x).sum()
    assert {"0.weight", "0.bias", "2.weight", "2.bias"} <= set(cards(draw(loss)))
    assert draw(loss).digraph.source.count("subgraph cluster") == 4
    assert set(cards(draw(loss, depth=1))) == {"x", "0", "1", "2", "loss"}
    assert set(cards(draw(loss, depth=0))) == {"x", "model", "loss"}
    assert "13 parameters" in cards(draw(loss, depth=0))["model"]


def test_scalar_parameters_sit_in_their_neuron_and_carry_their_path():
    model = nn.MLP(2, [3, 1])
    picture = draw(model([1.0, 2.0]))
    assert not picture.folded
    for path, _ in model.named_parameters():
        assert f'"{path}"' in picture.svg()


def test_two_models_get_distinct_paths():
    encoder, decoder = nn.Linear(2, 1), nn.Linear(1, 2)
    names = set(cards(draw(decoder(encoder(np.ones((1, 2)))).sum())))
    assert {"encoder.weight", "decoder.weight"} <= names


def test_a_shared_activation_makes_no_loop():
    tanh = nn.Tanh()
    model = nn.Sequential(nn.Linear(1, 1), tanh, nn.Linear(1, 1), tanh)
    graph = parsed(draw(model(Tensor([[1.0]])).sum(), depth=1))
    assert (graph.number_of_nodes(), graph.number_of_edges()) == (6, 5)


def test_a_loss_of_100_000_nodes_folds_and_says_so():
    w, b = Value(0.5), Value(0.1)
    loss = sum((w * x + b - 1.0) ** 2 for x in np.linspace(0, 1, 20_000).tolist())
    picture = draw(loss)
    assert picture.folded.startswith("100,002 nodes folded")
    assert picture.folded in picture.svg()
    loss.backward()
    found = cards(picture)
    assert len(found) < 10
    assert float(found["w"][-1].replace("−", "-")) == pytest.approx(w.grad, rel=1e-3)


def test_a_tangle_folds_too():
    rng = np.random.default_rng(0)
    ops = [autograd.add, autograd.subtract, autograd.maximum, autograd.minimum, autograd.hypot]
    ops += [autograd.arctan2, autograd.multiply]
    nodes = [Value(0.5), Value(0.25)]
    for _ in range(2000):
        nodes.append(ops[rng.integers(7)](nodes[-1], nodes[rng.integers(len(nodes))]))
    picture = draw(nodes[-1], max_nodes=12)
    assert "one after another" in picture.folded
    assert parsed(picture).number_of_nodes() <= 12


def test_highlighted_nodes_stay_in_view():
    y = Value(1.0)
    for step in range(200):
        y = y * 1.01
        if step == 100:
            culprit = y
    picture = draw(y, highlight=[culprit])
    assert "culprit" in cards(picture)
    assert picture.digraph.source.count(colors.BACKWARD) == 1


def test_the_graph_of_a_derivative():
    x = Value(0.5)
    slope = autograd.grad(lambda x: x**3)(x)
    found = cards(draw(slope))
    assert found["slope"][2] == "0.75"
    assert found["x"][-1] == "3"


def test_source_lines_appear_where_they_were_recorded():
    with record_sources():
        y = Value(1.0).exp()
    assert cards(draw(y))["y"][1].startswith("test_draw.py:")


LABELS = [
    'say "hi"',
    "{a|b}",
    r"\N\n\l\\",
    "a\\",
    "<script>x</script>",
    "&amp; &",
    "вес 重み وزن",
    "]]>",
]


@pytest.mark.parametrize("label", LABELS)
def test_labels_appear_as_typed(label):
    picture = draw(Value(1.0, label=label).exp().named(label + "!"))
    assert {label, label + "!"} == set(cards(picture))
    assert "<script" not in picture.svg()


def test_a_very_long_label_wraps():
    label = "0123456789" * 2000
    assert "".join(texts(xml.fromstring(draw(Value(1.0, label=label)).svg()))).count(label) == 1


def test_a_helper_passes_on_its_callers_names():
    def show(node):
        return draw(node)

    x = Value(1.0)
    y = x.exp()
    assert set(cards(show(y))) == {"x", "y"}


def test_control_characters_are_spelled_out():
    assert r"a\x00b" in cards(draw(Value(1.0, label="a\0b")))


@pytest.mark.parametrize(
    ("ending", "start"),
    [("svg", b"<?xml"), ("PNG", b"\x89PNG"), ("pdf", b"%PDF"), ("dot", b"digraph")],
)
def test_saving(tmp_path, ending, start):
    draw(Value(1.0) * 2).save(tmp_path / f"graph.{ending}")
    assert (tmp_path / f"graph.{ending}").read_bytes().startswith(start)


def test_the_digraph_can_be_edited_and_shows_in_a_notebook():
    picture = draw(Value(1.0) * 2)
    picture.digraph.node("note", "look here")
    bundle, _ = picture._repr_mimebundle_()
    assert "look here" in bundle["image/svg+xml"]
    assert bundle["image/png"].startswith("iVBOR")


def test_a_wide_picture_shrinks_for_a_notebook_but_stays_legible():
    def size(ops):
        y = Value(1.0)
        for _ in range(ops):
            y = y.sin()
        svg = xml.fromstring(draw(y, direction="LR")._repr_mimebundle_()[0]["image/svg+xml"])
        width = float(svg.get("width"))
        return width, 13 * width / float(svg.get("viewBox").split()[2])

    assert size(1)[1] > 17
    assert size(4)[0] == 860
    assert size(30)[1] > 11.5


def test_drawing_with_no_standard_error(monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    assert "exp(x1)" in draw(Value(1.0).exp()).svg()


@pytest.mark.skipif(not shutil.which("dot"), reason="needs the system's Graphviz")
def test_without_pygraphviz_the_systems_dot_draws(monkeypatch, tmp_path):
    w = Tensor([[1.0, -2.0]])
    y = (w * w).sum()
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    assert cards(draw(y))["w"][-2:] == ["2", "−4"]
    for ending in ("png", "pdf", "tex", "html"):
        autograd.Stepper(y).save(tmp_path / f"steps.{ending}")
    assert (tmp_path / "steps.png").read_bytes().startswith(b"\x89PNG")


def test_with_no_graphviz_at_all_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ImportError, match=r"(?i)Install it with `.*install graphviz"):
        draw(Value(1.0)).svg()


def test_no_system_graphviz_is_needed_and_nothing_is_printed(tmp_path):
    code = f"import autograd; autograd.draw(autograd.Value(1)).save({str(tmp_path / 'g.png')!r})"
    env = os.environ | {"PATH": "", "PYTHONPATH": os.path.dirname(autograd.__path__[0])}
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, env=env, check=True)
    assert done.stderr == b""
    assert (tmp_path / "g.png").exists()


def test_bad_input(tmp_path):
    x = Value(1.0)
    with pytest.raises(ValueError, match=r"unknown format.*\.svg"):
        draw(x).save(tmp_path / "graph.docx")
    assert not list(tmp_path.iterdir())
    with pytest.raises(TypeError, match="needs a Value or a Tensor"):
        draw(2.0)
    with pytest.raises(TypeError, match=r"draw\(model\(x\)\)"):
        draw(nn.Neuron(1))
    for option, value in [("depth", -1), ("max_nodes", 10**6), ("grads", "x"), ("direction", "up")]:
        with pytest.raises(ValueError, match=option):
            draw(x, **{option: value})


def test_the_legend_explains_pink_only_where_it_is_used():
    assert "NaN or ∞" in draw(Value(0.0).sqrt()).svg()
    assert "NaN or ∞" not in draw(Value(1.0).sqrt()).svg()


def test_a_closed_module_that_reads_its_own_result_gets_a_box_for_each_pass():
    shared, x = nn.Linear(1, 1), Tensor([1.0])
    shared.weight.data, shared.bias.data = np.array([[2.0]]), np.array([1.0])
    between = -shared(x)
    y = shared(between).sum()
    picture = draw(y, depth=0)
    found, graph = cards(picture), parsed(picture)
    assert found["shared#1"][-4:] == ["value", "3", "grad", "−2"]
    assert found["shared#2"][-4:] == ["value", "−5", "grad", "1"]
    names = {node: re.search("<b>(.*?)</b>", node.attr["label"])[1] for node in graph}
    chain = ["x", "shared#1", "between", "shared#2", "y"]
    arrows = {*pairwise(chain), *(("parameters", x) for x in chain[1::2])}
    assert {(names[tail], names[head]) for tail, head in graph.edges()} == arrows
