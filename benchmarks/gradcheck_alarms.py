"""How often gradcheck rejects a correct random program, and how often it misses a wrong one.

python -m benchmarks.gradcheck_alarms [number of programs]
"""

import sys
import warnings
from collections import Counter

import numpy as np

from autograd import GradcheckError, gradcheck, primitive
from tests.test_autograd.programs import random_program

SLIGHTLY_WRONG = primitive("slightly wrong", lambda x: x, lambda g, out, x: 1.001 * g)


def outcome(f, arguments, order=1):
    try:
        return "passed, with a kink" if gradcheck(f, *arguments, order=order).kinks else "passed"
    except GradcheckError as error:
        return f"failed, naming {error.op!r}"


def outcomes(seed):
    f, arguments = random_program(seed)
    rng = np.random.default_rng(seed)
    height, steepness, offset = (10 ** rng.uniform([-12, -6, -3], [12, 6, 9])).tolist()

    def distorted(*args):
        return height * (offset + f(*(steepness * x for x in args)))

    yield "correct, to second order", outcome(f, arguments, order=2)
    yield "correct, scaled and offset", outcome(distorted, [x / steepness for x in arguments])
    yield "one rule off by 0.1%", outcome(lambda x, *rest: f(SLIGHTLY_WRONG(x), *rest), arguments)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 1000)
    counts = Counter(pair for seed in seeds for pair in outcomes(seed))
    for (kind, result), count in sorted(counts.items()):
        print(f"{kind:<28}{result:<36}{count:>6}")
