"""`check`, which marks the exercises of the course. It prints a verdict, and never raises."""

import numpy as np

from autograd import Node


def check(answer, truth, hint="", tolerance=0.01):
    """Say whether the answer is right.

    `truth` is the right value, or a function that is given the answer and says whether it is right.
    An answer of None, or a function that raises NotImplementedError, has not been given yet.
    """
    try:
        if answer is None:
            raise NotImplementedError
        right = truth(answer) if callable(truth) else close(answer, truth, tolerance)
        print("Right." if right else f"Not yet. {hint}")
    except NotImplementedError:
        print("Not answered yet. Write your answer above, and run this cell again.")
    except Exception as error:  # a slip in an answer must not stop "Run all"
        print(f"Not yet. {hint}\n{type(error).__name__}: {error}")


def close(found, truth, tolerance=1e-6):
    """Do they have one shape, and differ by at most this share of the largest true entry?"""
    found, truth = (
        np.asarray(x.data if isinstance(x, Node) else x, dtype=float) for x in (found, truth)
    )
    if found.shape != truth.shape:
        raise ValueError(f"the shape should be {truth.shape}, and is {found.shape}")
    return bool(np.all(abs(found - truth) <= tolerance * abs(truth).max() + 1e-12))
