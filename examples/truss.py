"""Finite elements: share a fixed volume of steel among the bars of a truss, to make it stiffest.

At the optimum every bar is equally stressed.
"""

import autograd.numpy as np
import optim

joints = np.array([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0], [2.0, 0.0]])
bars = [(0, 2), (1, 3), (1, 2), (2, 3), (2, 4), (3, 4)]
lengths = np.array([np.linalg.norm(joints[j] - joints[i]) for i, j in bars])
free = np.arange(4, 10)  # joints 0 and 1 are fixed to the wall
load = np.array([0.0] * 9 + [-1.0])


def areas(shares):
    return np.exp(shares) / np.sum(np.exp(shares) * lengths)


def displacements(areas):
    K = np.zeros((10, 10))
    for (i, j), area, length in zip(bars, areas, lengths, strict=True):
        direction = (joints[j] - joints[i]) / length
        stretch = np.concatenate([-direction, direction])
        dofs = [2 * i, 2 * i + 1, 2 * j, 2 * j + 1]
        K[np.ix_(dofs, dofs)] += area / length * np.outer(stretch, stretch)
    u = np.zeros(10)
    u[free] = np.linalg.solve(K[np.ix_(free, free)], load[free])
    return u


def loss(shares):
    """The compliance: the work that the load does."""
    return load @ displacements(areas(shares))


start = np.zeros(len(bars))
fit = optim.minimize(loss, start)
u = np.asarray(displacements(areas(fit.x))).reshape(-1, 2)
stress = np.array([(u[j] - u[i]) @ (joints[j] - joints[i]) for i, j in bars]) / lengths**2
print(f"compliance {float(loss(start)):.1f} → {fit.fun:.1f}; stresses {stress.round(2)}")
