"""The tasks on which the evolutionary methods are measured, as fitness functions of a network."""

import functools
import itertools
from math import radians

import numpy as np

from autograd import cos, jit, sin

# XOR, scored as in the NEAT paper.

XOR_ROWS = [[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]
XOR_ANSWERS = [0.0, 1.0, 1.0, 0.0]
XOR_SOLVED = 16.0


def xor_score(outputs):
    """(4 − the summed error)², or the full 16 once every output is on the right side of 0.5."""
    errors = [abs(output - answer) for output, answer in zip(outputs, XOR_ANSWERS, strict=True)]
    return XOR_SOLVED if max(errors) < 0.5 else (4 - sum(errors)) ** 2


def xor(net):
    return xor_score(net.predict(XOR_ROWS)[:, 0].tolist())


# Two poles on one cart, with velocities. Masses are in kg and half-lengths in m.

CART, LONG_MASS, SHORT_MASS, LONG, SHORT = 1.0, 0.1, 0.01, 0.5, 0.05
GRAVITY, FRICTION, TICK = -9.8, 2e-6, 0.01
TRACK, FALLEN = 2.4, radians(36)
POLE_SOLVED = 100_000


def accelerations(force, a, da, b, db):
    """Of the cart, of the long pole at angle a, and of the short pole at angle b."""
    sin_a, cos_a, sin_b, cos_b = sin(a), cos(a), sin(b), cos(b)
    pull_a = GRAVITY * sin_a + FRICTION * da / (LONG_MASS * LONG)
    pull_b = GRAVITY * sin_b + FRICTION * db / (SHORT_MASS * SHORT)
    force += LONG_MASS * (LONG * da * da * sin_a + 0.75 * pull_a * cos_a)
    force += SHORT_MASS * (SHORT * db * db * sin_b + 0.75 * pull_b * cos_b)
    mass = CART + LONG_MASS * (1 - 0.75 * cos_a * cos_a) + SHORT_MASS * (1 - 0.75 * cos_b * cos_b)
    cart = force / mass
    return cart, -0.75 * (cart * cos_a + pull_a) / LONG, -0.75 * (cart * cos_b + pull_b) / SHORT


def tick(force, x, dx, a, da, b, db):
    """One fourth-order Runge-Kutta step."""
    h, half = TICK, TICK / 2
    x1, a1, b1 = accelerations(force, a, da, b, db)
    da2, db2 = da + half * a1, db + half * b1
    x2, a2, b2 = accelerations(force, a + half * da, da2, b + half * db, db2)
    da3, db3 = da + half * a2, db + half * b2
    x3, a3, b3 = accelerations(force, a + half * da2, da3, b + half * db2, db3)
    x4, a4, b4 = accelerations(force, a + h * da3, da + h * a3, b + h * db3, db + h * b3)
    return (
        x + h * (dx + h / 6 * (x1 + x2 + x3)),
        dx + h / 6 * (x1 + 2 * (x2 + x3) + x4),
        a + h * (da + h / 6 * (a1 + a2 + a3)),
        da + h / 6 * (a1 + 2 * (a2 + a3) + a4),
        b + h * (db + h / 6 * (b1 + b2 + b3)),
        db + h / 6 * (b1 + 2 * (b2 + b3) + b4),
    )


@jit
def push(output, *state):
    """The state after a network's output, from 0 to 1, has set the force for two ticks."""
    force = 20 * (output - 0.5)
    return tick(force, *tick(force, *state))


def double_pole(net, steps=POLE_SOLVED, lean=0.07):
    """The steps survived, from a start with the long pole leaning by `lean` radians."""
    x, dx, a, da, b, db = 0.0, 0.0, lean, 0.0, 0.0, 0.0
    for step in range(steps):
        output = net.predict([x / 4.8, dx / 2, a / 0.52, da / 2, b / 0.52, db / 2]).item()
        x, dx, a, da, b, db = push(output, x, dx, a, da, b, db)
        if abs(x) > TRACK or abs(a) > FALLEN or abs(b) > FALLEN:
            return step
    return steps


# Boxes: point at the centre of the larger of two boxes.


@functools.cache
def box_trials(zoom=1):
    """75 pictures with 11 · zoom cells a side, a row each, and the large boxes' centres."""
    pictures, centres = [], []
    for small in itertools.product(range(1, 11, 2), repeat=2):
        for shift in ((5, 0), (0, 5), (5, 5)):
            row, column = np.clip(np.add(small, shift) % 11, 1, 9)
            picture = np.zeros((11, 11))
            picture[small] = picture[row - 1 : row + 2, column - 1 : column + 2] = 1
            pictures.append(np.kron(picture, np.ones((zoom, zoom))).ravel())
            centres.append((row * zoom + zoom // 2, column * zoom + zoom // 2))
    return np.array(pictures), np.array(centres)


def box_distances(net, zoom=1):
    """For each trial, how many cells the most active output is from the centre."""
    pictures, centres = box_trials(zoom)
    guesses = np.divmod(net.predict(pictures).argmax(axis=1), 11 * zoom)
    return np.hypot(*(guesses - centres.T))


def box_chance(zoom=1):
    """The mean distance of a cell picked at random."""
    cells = np.array(list(itertools.product(range(11 * zoom), repeat=2)))
    return np.linalg.norm(cells[:, None] - box_trials(zoom)[1], axis=-1).mean()


BOXES_PERFECT = 10 + 75 * 30


def boxes(net):
    return 10 + np.maximum(0, 30 - box_distances(net) ** 2).sum()


# Tomita's languages 1 (only ones) and 2 (repetitions of "10"), without the empty string.

TOMITA = {1: lambda text: "0" not in text, 2: lambda text: text == "10" * (len(text) // 2)}


@functools.cache
def tomita_strings(language, shortest, longest):
    """Every string of these lengths, read off the prefixes of the longest ones.

    Returns the sequences, of shape (2^longest, longest, 1), and for each step whether the prefix
    is in the language and what it weighs. Members and non-members weigh a half each in all.
    """
    texts = ["".join(bits) for bits in itertools.product("01", repeat=longest)]
    lengths = np.arange(1, longest + 1)
    members = np.array([[TOMITA[language](text[:n]) for n in lengths] for text in texts])
    once = (lengths >= shortest) / 2.0 ** (longest - lengths)  # a prefix starts many strings
    weights = sum(once * kind / (once * kind).sum() / 2 for kind in (members, ~members))
    return np.array([[[float(bit)] for bit in text] for text in texts]), members, weights


def tomita(net, language, longest=6):
    """1 − the balanced mean error on the short strings."""
    sequences, members, weights = tomita_strings(language, 1, longest)
    return 1 - (weights * abs(net.predict(sequences)[..., 0] - members)).sum()


def tomita_accuracy(net, language, shortest=7, longest=14):
    """The mean of the shares of members and of non-members that the network gets right."""
    sequences, members, weights = tomita_strings(language, shortest, longest)
    return (weights * ((net.predict(sequences)[..., 0] > 0.5) == members)).sum()
