"""Right engines of several designs pass, and beginners' slips are named."""

import sys

import pytest

from autograd import GradcheckError, Value, check_engine, draw, gradcheck, primitive

CLOSURES = """
import math
class V:
    def __init__(self, data, children=()):
        self.data, self.grad = data, 0.0
        self._backward, self._prev = lambda: None, list(children)
    def __add__(self, other):
        other = other if isinstance(other, V) else V(other)
        out = V(self.data + other.data, (self, other))
        def _backward():
            self.grad += out.grad
            other.grad += out.grad
        out._backward = _backward
        return out
    def __mul__(self, other):
        other = other if isinstance(other, V) else V(other)
        out = V(self.data * other.data, (self, other))
        def _backward():
            self.grad += other.data * out.grad
            other.grad += self.data * out.grad
        out._backward = _backward
        return out
    def _unary(self, data, share):
        out = V(data, (self,))
        def _backward():
            self.grad += share(out.grad)
        out._backward = _backward
        return out
    def __pow__(self, n):
        assert isinstance(n, (int, float))
        return self._unary(self.data**n, lambda g: n * self.data ** (n - 1) * g)
    def exp(self):
        e = math.exp(self.data)
        return self._unary(e, lambda g: e * g)
    def log(self):
        return self._unary(math.log(self.data), lambda g: g / self.data)
    def relu(self):
        return self._unary(max(self.data, 0), lambda g: (self.data > 0) * g)
    def tanh(self):
        t = math.tanh(self.data)
        out = V(t, [self])
        def _backward():
            self.grad += (1 - t * t) * out.grad
        out._backward = _backward  # of tanh
        return out
    def sigmoid(self):
        e = self.exp()
        return e / (e + 1)
    def __neg__(self): return self * -1
    def __sub__(self, other): return self + (-other)
    def __rsub__(self, other): return other + (-self)
    def __radd__(self, other): return self + other
    def __rmul__(self, other): return self * other
    def __truediv__(self, other): return self * other**-1
    def __rtruediv__(self, other): return other * self**-1
    def backward(self):
        order, seen = [], set()
        def visit(v):
            if v not in seen:
                seen.add(v)
                for child in v._prev: visit(child)
                order.append(v)
        visit(self)
        self.grad = 1.0
        for v in reversed(order): v._backward()
"""
SLOPES = """
import numpy as np
class V:
    def __init__(self, data, slopes=()):
        self.data, self.grad, self.slopes = np.float64(data), None, slopes
    def __add__(a, b): return V(a.data + b.data, ((a, 1), (b, 1)))
    def __sub__(a, b): return V(a.data - b.data, ((a, 1), (b, -1)))
    def __mul__(a, b): return V(a.data * b.data, ((a, b.data), (b, a.data)))
    def __truediv__(a, b): return V(a.data / b.data, ((a, 1 / b.data), (b, -a.data / b.data**2)))
    def __pow__(a, b):
        out = a.data**b.data
        return V(out, ((a, b.data * out / a.data), (b, out * np.log(a.data))))
    def ln(a): return V(np.log(a.data), ((a, 1 / a.data),))
    def cos(a): return V(np.cos(a.data), ((a, -np.sin(a.data)),))
    def backward(self, grad=1):
        print("at", self.data)
        if not self.slopes:
            self.grad = grad + (self.grad or 0)
        for node, slope in self.slopes: node.backward(grad * slope)
"""
TAPE = """
import math
TAPE = []
class V:
    def __init__(self, data, *edges):
        self.data, self.grad, self.edges, self.place = data, 0, edges, len(TAPE)
        self.start = min([self.place, *(x.start for x, _ in edges)])
        TAPE.append(self)
    def add(a, b): return V(a.data + b.data, (a, 1), (b, 1))
    def mul(a, b): return V(a.data * b.data, (a, b.data), (b, a.data))
    def sin(a): return V(math.sin(a.data), (a, math.cos(a.data)))
    def exp(a): raise NotImplementedError
    def backward(self):
        self.grad = 1
        for v in reversed(TAPE[self.start : self.place + 1]):
            for x, slope in v.edges: x.grad += slope * v.grad
            if v.edges: v.grad = 0
"""
# A tape that is cleared after each pass, and so stays in disorder after an error at sqrt(0).
CLEARED = """
import math
from dataclasses import dataclass
tape = []
@dataclass(slots=True)
class V:
    data: float
    grad: float = 0.0
    def record(a, op, data, b=None):
        tape.append((op, out := V(data), a, b))
        return out
    def __add__(a, b): return a.record("+", a.data + b.data, b)
    def __mul__(a, b): return a.record("*", a.data * b.data, b)
    def __truediv__(a, b): return a.record("/", a.data / b.data, b)
    def sqrt(a): return a.record("sqrt", math.sqrt(a.data))
    def sin(a): return a.record("sin", math.sin(a.data))
    def backward(self):
        self.grad = 1.0
        for op, out, a, b in reversed(tape):
            g = out.grad
            if op == "+": a.grad += g; b.grad += g
            if op == "*": a.grad += g * b.data; b.grad += g * a.data
            if op == "/": a.grad += g / b.data; b.grad -= g * out.data / b.data
            if op == "sqrt": a.grad += g / (2 * out.data)
            if op == "sin": a.grad += g * math.cos(a.data)
        tape.clear()
"""
RECURSION = """
class V:
    def __init__(self, data, *edges): self.data, self.grad, self.edges = data, 0.0, edges
    def __add__(a, b): return V(a.data + b.data, (a, 1), (b, 1))
    def __mul__(a, b): return V(a.data * b.data, (a, b.data), (b, a.data))
    def __abs__(a): return V(abs(a.data), (a, 1 if a.data > 0 else -1))
    def backward(self, g=1.0):
        self.grad += g
        for x, slope in self.edges: x.backward(slope * g)
"""


def engine(source, old="", new=""):
    assert old in source
    scope = {}
    exec(source.replace(old, new) if old else source, scope)
    return scope["V"]


def failure(*args):
    with pytest.raises(GradcheckError) as caught:
        check_engine(*args)
    return caught.value


@pytest.mark.parametrize(
    ("source", "has", "lacks"),
    [
        ([CLOSURES], "c / x", "x ** y"),
        ([SLOPES], "x.log()", "x + c"),
        ([SLOPES, "np.float64", "np.float32"], "x ** y", "x ** c"),
        ([SLOPES, "grad + (self.grad or 0)", "V(grad) + (self.grad or V(0))"], "x / y", "-x"),
        ([TAPE], "x.sin()", "x.exp()"),
        ([CLEARED], "x.sqrt()", "x.exp()"),
        ([CLEARED, "backward(self)", "backward(self, tape=tape)"], "x.sqrt()", "x.exp()"),
        ([RECURSION], "abs(x)", "x - y"),
    ],
)
def test_right_engines_pass(source, has, lacks, capsys):
    debugger = sys.gettrace()
    passed, missing = repr(check_engine(engine(*source))).splitlines()
    assert has in passed and lacks in missing
    assert not capsys.readouterr().out and sys.gettrace() is debugger


def test_micrograd_and_our_own_pass():
    assert "Not in the class: nothing" in check_engine(Value)
    micrograd = pytest.importorskip("micrograd.engine")
    assert "x ** y" in check_engine(micrograd.Value).splitlines()[1]


WALK = "for v in reversed(order): v._backward()"
BREADTH_FIRST = """queue = [self]
        for v in queue:
            v._backward()
            queue += [x for x in dict.fromkeys(v._prev) if x not in queue]"""
IGNORED = "upstream gradient ignored"
FRESH = "(self):\n        order, seen = [], set()"
SLIPS = [
    (CLOSURES, "(1 - t * t)", "(t * t - 1)", "tanh", "sign flipped"),
    (CLOSURES, "(1 - t * t)", "(1 - t)", "tanh", None),
    (CLOSURES, "(1 - t * t)", "2 * (1 - t * t)", "tanh", "constant factor 2"),
    (CLOSURES, "t) * out.grad", "t)", "tanh", IGNORED),
    (CLOSURES, "t) * out.grad", "t) * out.grad**2", "tanh", "not linear in g"),
    (CLOSURES, "+= (1 - t", "= (1 - t", "tanh", "overwritten"),
    (CLOSURES, "_backward  # of", "_backward()  # of", "tanh", None),
    (CLOSURES, "out._backward = _backward  # of", "# of", "tanh", "always zero"),
    (CLOSURES, "V(t, [self])", "V(t)", "tanh", None),
    (CLOSURES, "math.tanh", "math.tan", "tanh", "wrong value"),
    (CLOSURES, "g: n * self", "g: self", "**", None),
    (CLOSURES, "(n - 1) * g", "(n - 1)", "**", IGNORED),
    (CLOSURES, "self.data**n", "self.dat**n", "**", None),
    (CLOSURES, "g: e * g", "g: e", "exp", IGNORED),
    (CLOSURES, "math.log(", "math.log10(", "log", "wrong value"),
    (CLOSURES, "(self.data > 0) * g", "g", "relu", None),
    (CLOSURES, "other + (-self)", "self - other", "-", "wrong value"),
    (CLOSURES, "other * self**-1", "self / other", "/", "wrong value"),
    (CLOSURES, "return self + other", "return other + self", "+", None),
    (CLOSURES, "self * -1", "V(-self.data)", "neg", "always zero"),
    (CLOSURES, "return self * -1", "self * -1", "neg", None),
    (CLOSURES, "other.grad += out.grad", "other.grad = out.grad", "+", "overwritten"),
    (CLOSURES, "self.grad += out.grad", "self.grad += 1", "+", IGNORED),
    (CLOSURES, "self.grad += other.data", "self.grad = other.data", "*", "overwritten"),
    (CLOSURES, "+= other.data", "+= self.data", "*", None),
    (CLOSURES, "other.data * out.grad", "other.data", "*", IGNORED),
    (CLOSURES, "* other.data, (self, other)", "* other.data", "*", None),
    (CLOSURES, "+ other.data, (self, other)", "+ other.data, (self,)", "+", None),
    (CLOSURES, "+=", "=", None, "overwritten"),
    (CLOSURES, "self.grad = 1.0", "", None, "no seed"),
    (CLOSURES, "data, 0.0", "data, 1.0", None, None),
    (CLOSURES, "data, 0.0", "data, None", None, None),
    (CLOSURES, "data, 0.0", "int(data), 0.0", None, "wrong value"),
    (CLOSURES, "reversed(order)", "order", None, "wrong order"),
    (CLOSURES, "reversed(order)", "seen", None, "wrong order"),
    (CLOSURES, WALK, BREADTH_FIRST, None, "wrong order"),
    (CLOSURES, WALK, "for v in order[::-1]: v.grad = 1; v._backward()", None, None),
    (CLOSURES, WALK, "self._backward()", None, None),
    (CLOSURES, "reversed(order)", "order[::-1][:50]", None, None),
    (CLOSURES, "seen.add(v)", "", None, "counted twice"),
    (CLOSURES, "v not in seen:", "v.data not in [x.data for x in seen]:", None, None),
    (CLOSURES, "visit(child)", "visit(child); order.append(v)", None, "constant factor 3"),
    (SLOPES, "(b, -1)", "(b, 1)", "-", "sign flipped"),
    (SLOPES, "-a.data / b.data**2", "-a.data / b.data", "/", None),
    (SLOPES, "-np.sin", "np.sin", "cos", "sign flipped"),
    (SLOPES, "np.log(a.data))))", "np.log(-a.data))))", "**", "not finite"),
    (SLOPES, "grad * slope", "slope", None, IGNORED),
    (SLOPES, " + (self.grad or 0)", "", None, "overwritten"),
    (SLOPES, "grad=1", "grad=0", None, "always zero"),
    (TAPE, "reversed(", "list(", None, "wrong order"),
    (TAPE, "x.grad +=", "x.grad -=", None, "sign flipped"),
    (TAPE, "in v.edges:", "in dict(v.edges).items():", None, None),
    (CLOSURES, FRESH, "(self, order=[], seen=set()):", None, "counted twice"),
    (CLOSURES, FRESH, "(self, order=[]):\n        seen = set()", None, "counted twice"),
    (CLOSURES, FRESH, "(self, seen=set()):\n        order = []", None, None),
    (CLOSURES, "seen.add(v)", "seen.add(v); order.insert(0, v)", None, "constant factor 2"),
    (CLOSURES, "t) * out.grad", "t) * out.data", "tanh", None),
    (CLOSURES, "** (n - 1)", "** n", "**", None),
    (CLOSURES, "V(data, (self,))", "V(data, (self))", "**", None),
    (CLEARED, "reversed(tape)", "tape", None, None),
    (CLEARED, "(2 * out.data)", "out.data", "sqrt", "constant factor 2"),
    (CLEARED, "+= g * math.cos", "-= g * math.cos", "sin", "sign flipped"),
    (CLEARED, "cos(a.data)", "cos(out.data)", "sin", None),
    (CLEARED, "a.data / b.data", "a.data // b.data", "/", "wrong value"),
    (RECURSION, "slope * g", "slope * self.grad", None, "counted twice"),
    (RECURSION, "else -1", "else 1", "abs", None),
    (
        RECURSION,
        "return V(abs(a.data),",
        "a.data = abs(a.data); return V(a.data,",
        "abs",
        "wrong value",
    ),
]


@pytest.mark.parametrize("slip", SLIPS, ids=lambda slip: f"{slip[1]} to {slip[2]}"[:60])
def test_a_slip_is_named(slip):
    error = failure(engine(*slip[:3]))
    assert (error.op, error.pattern) == slip[3:], str(error)
    assert error.draw().svg().count('stroke-width="3"')


def test_the_message_is_the_smallest_program_and_both_numbers():
    error = failure(engine(CLOSURES, "+=", "="))
    assert str(error).splitlines()[1:] == [
        "    x = V(3.0)",
        "    out = x + x",
        "    out.backward()",
        "x.grad is 1, but should be 2",
    ]
    assert (error.input, error.analytic, error.numeric) == ("x", 1, 2)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (WALK, "while order: order[-1]._backward()", "does not seem to end"),
        (WALK, "while True: pass", "does not seem to end"),
        ("def backward", "def backprop", "no backward() yet"),
        ("self.grad = 1.0", "self.grad = one", "NameError: name 'one'"),
        ("def __init__", "def init", "takes no arguments"),
        ("self.grad = 1.0", "raise SystemExit", "SystemExit"),
        (".grad", ".gradient", "no attribute 'grad'"),
    ],
)
def test_an_engine_that_gives_no_number_gets_a_sentence(old, new, words):
    error = failure(engine(CLOSURES, old, new))
    assert words in str(error) and (error.op, error.pattern) == (None, None)


def test_the_program_in_a_message_about_stale_state_gives_the_wrong_number():
    for source in (
        (CLOSURES, FRESH, "(self, order=[]):\n        seen = set()"),
        (CLOSURES, FRESH, "(self, seen=set()):\n        order = []"),
    ):
        error, scope = failure(engine(*source)), {"V": engine(*source)}
        exec("\n".join(x.strip() for x in str(error).splitlines() if x.startswith(" ")), scope)
        assert scope["x"].grad == error.analytic != 1


def test_a_tape_that_its_user_resets_passes():
    assert "passed" in check_engine(engine(CLEARED, "tape.clear()", ""))
    assert "passed" in check_engine(engine(TAPE, "if v.edges: v.grad = 0", ""))


def test_an_op_that_returns_a_numpy_float_is_told_so():
    error = failure(engine(SLOPES, "V(np.cos(a.data), ((a, -np.sin(a.data)),))", "np.cos(a.data)"))
    assert error.op == "cos" and "expected a node" in str(error)


def test_a_class_without_ops_does_not_pass():
    assert "no operator yet" in str(failure(engine(TAPE.partition("    def add")[0])))


def neuron(w, x):
    return (1 - (w * x + 2).tanh()) ** 2


def test_one_expression_and_its_picture(tmp_path):
    assert check_engine(engine(CLOSURES, "math.log(", "math.log2("), neuron, 0.5, -1)
    error = failure(engine(CLOSURES, "(1 - t * t)", "(t * t - 1)"), neuron, 0.5, -1)
    assert (error.op, error.pattern, error.input) == ("tanh", "sign flipped", "w")
    assert "out = f(w, x)" in str(error) and "out = x.tanh()" in str(error)
    error.save(tmp_path / "why.svg")
    assert "−0.03428, should be 0.03428" in (tmp_path / "why.svg").read_text("utf-8")
    assert "<img" in error._repr_mimebundle_()["text/html"]
    with pytest.raises(ValueError, match="have a derivative"):
        check_engine(Value, lambda x: x.relu(), 0.0)


def test_gradcheck_says_when_it_checked_only_our_rules():
    V = engine(CLOSURES, "+=", "=")
    assert "check_engine" in repr(gradcheck(lambda x, y: (V(x) * V(y)).data, 2.0, 3.0))
    double = primitive("double", lambda x: 2 * x, lambda g, out, x: 2 * g)
    assert "own rules" not in repr(gradcheck(double, 2.0))


def test_draw_says_what_a_foreign_node_is(torch):
    with pytest.raises(TypeError, match=r"another engine.*check_engine"):
        draw(engine(TAPE)(2.0))
    with pytest.raises(TypeError, match="PyTorch"):
        draw(torch.ones(2))


def test_ipython_shows_the_picture_of_a_raised_error_once(monkeypatch):
    shown = []
    monkeypatch.setattr(pytest.importorskip("IPython.display"), "display", shown.append)
    error = failure(engine(CLOSURES, "+=", "="))
    assert error._render_traceback_() == error._render_traceback_() != []
    assert len(shown) == 1
