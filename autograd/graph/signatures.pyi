# Generated from the docstrings by `make reference`.
from typing import Any

from autograd.base.symbolic import Symbolic

def method(op: Any, swapped: bool = False) -> Any: ...
def abs(x: Any, /) -> Any:
    """|x|; slope 0 at 0"""

def add(x: Any, y: Any, /) -> Any:
    """x + y"""

def arccos(x: Any, /) -> Any:
    """The inverse of cos"""

def arccosh(x: Any, /) -> Any:
    """The inverse of cosh"""

def arcsin(x: Any, /) -> Any:
    """The inverse of sin"""

def arcsinh(x: Any, /) -> Any:
    """The inverse of sinh"""

def arctan(x: Any, /) -> Any:
    """The inverse of tan"""

def arctan2(y: Any, x: Any, /) -> Any:
    """arctan2(y, x): the angle of the point (x, y), from −π to π"""

def arctanh(x: Any, /) -> Any:
    """The inverse of tanh"""

def cos(x: Any, /) -> Any:
    """The cosine"""

def cosh(x: Any, /) -> Any:
    """(eˣ + e⁻ˣ) / 2"""

def detach(x: Any, /) -> Any:
    """x as a constant: no gradient flows"""

def divide(x: Any, y: Any, /) -> Any:
    """x / y"""

def erf(x: Any, /) -> Any:
    """The error function, (2/√π) ∫₀ˣ exp(−t²) dt"""

def exp(x: Any, /) -> Any:
    """eˣ"""

def expm1(x: Any, /) -> Any:
    """eˣ − 1, accurate for small x"""

def floor(x: Any, /) -> Any:
    """x rounded down; slope 0 everywhere"""

def hypot(x: Any, y: Any, /) -> Any:
    """√(x² + y²) without overflow; gradient 0 at 0"""

def log(x: Any, /) -> Any:
    """The natural logarithm"""

def log1p(x: Any, /) -> Any:
    """log(1 + x), accurate for small x"""

def matmul(a: Any, b: Any, /) -> Any:
    """The matrix product x @ y, of vectors and of batches of matrices too"""

def maximum(x: Any, y: Any, /) -> Any:
    """The larger of x and y; a tie shares the gradient"""

def minimum(x: Any, y: Any, /) -> Any:
    """The smaller of x and y; a tie shares the gradient"""

def multiply(x: Any, y: Any, /) -> Any:
    """x · y"""

def negative(x: Any, /) -> Any:
    """−x"""

def power(x: Any, y: Any, /) -> Any:
    """xʸ; NaN where that is not real"""

def relu(x: Any, /) -> Any:
    """max(x, 0); slope 0 at 0"""

def sigmoid(x: Any, /) -> Any:
    """1 / (1 + e⁻ˣ), from 0 to 1"""

def sign(x: Any, /) -> Any:
    """−1, 0 or 1; slope 0 everywhere"""

def sin(x: Any, /) -> Any:
    """The sine"""

def sinh(x: Any, /) -> Any:
    """(eˣ − e⁻ˣ) / 2"""

def softplus(x: Any, /) -> Any:
    """log(1 + eˣ) without overflow: a smooth relu"""

def sqrt(x: Any, /) -> Any:
    """√x"""

def subtract(x: Any, y: Any, /) -> Any:
    """x − y"""

def tan(x: Any, /) -> Any:
    """The tangent"""

def tanh(x: Any, /) -> Any:
    """sinh(x) / cosh(x), from −1 to 1"""

def where(condition: Any, x: Any, y: Any, /) -> Any:
    """where(condition, x, y): x where the condition holds, and y elsewhere"""

class Methods(Symbolic):
    def neg(self, /) -> Any:
        """−x"""

    def abs(self, /) -> Any:
        """|x|; slope 0 at 0"""

    def sign(self, /) -> Any:
        """−1, 0 or 1; slope 0 everywhere"""

    def exp(self, /) -> Any:
        """eˣ"""

    def expm1(self, /) -> Any:
        """eˣ − 1, accurate for small x"""

    def log(self, /) -> Any:
        """The natural logarithm"""

    def log1p(self, /) -> Any:
        """log(1 + x), accurate for small x"""

    def sqrt(self, /) -> Any:
        """√x"""

    def log2(self, /) -> Any:
        """The logarithm to base 2"""

    def log10(self, /) -> Any:
        """The logarithm to base 10"""

    def cbrt(self, /) -> Any:
        """The cube root"""

    def sin(self, /) -> Any:
        """The sine"""

    def cos(self, /) -> Any:
        """The cosine"""

    def tan(self, /) -> Any:
        """The tangent"""

    def arcsin(self, /) -> Any:
        """The inverse of sin"""

    def arccos(self, /) -> Any:
        """The inverse of cos"""

    def arctan(self, /) -> Any:
        """The inverse of tan"""

    def sinh(self, /) -> Any:
        """(eˣ − e⁻ˣ) / 2"""

    def cosh(self, /) -> Any:
        """(eˣ + e⁻ˣ) / 2"""

    def tanh(self, /) -> Any:
        """sinh(x) / cosh(x), from −1 to 1"""

    def arcsinh(self, /) -> Any:
        """The inverse of sinh"""

    def arccosh(self, /) -> Any:
        """The inverse of cosh"""

    def arctanh(self, /) -> Any:
        """The inverse of tanh"""

    def arctan2(self, x: Any, /) -> Any:
        """arctan2(y, x): the angle of the point (x, y), from −π to π"""

    def hypot(self, y: Any, /) -> Any:
        """√(x² + y²) without overflow; gradient 0 at 0"""

    def erf(self, /) -> Any:
        """The error function, (2/√π) ∫₀ˣ exp(−t²) dt"""

    def sigmoid(self, /) -> Any:
        """1 / (1 + e⁻ˣ), from 0 to 1"""

    def softplus(self, /) -> Any:
        """log(1 + eˣ) without overflow: a smooth relu"""

    def relu(self, /) -> Any:
        """max(x, 0); slope 0 at 0"""

    def gelu(self, /) -> Any:
        """x Φ(x), where Φ is the normal distribution function"""

    def maximum(self, y: Any, /) -> Any:
        """The larger of x and y; a tie shares the gradient"""

    def minimum(self, y: Any, /) -> Any:
        """The smaller of x and y; a tie shares the gradient"""

    def floor(self, /) -> Any:
        """x rounded down; slope 0 everywhere"""

    def ceil(self, /) -> Any:
        """x rounded up; slope 0 everywhere"""

    def trunc(self, /) -> Any:
        """x rounded toward 0; slope 0 everywhere"""

    def rint(self, /) -> Any:
        """The nearest whole number, or the even one of two; slope 0 everywhere"""

    def identity(self, /) -> Any:
        """x itself"""

    def detach(self, /) -> Any:
        """x as a constant: no gradient flows"""
