"""A mixture of three Gaussians with full covariances, fitted by maximum likelihood."""

import autograd.numpy as np
import optim
from autograd.scipy.special import logsumexp
from autograd.scipy.stats import multivariate_normal

rng = np.random.default_rng(0)
centres = np.array([[-2.0, 0.0], [2.0, 1.0], [0.0, 3.0]])
points = np.vstack([c + rng.normal(size=(100, 2)) @ [[0.6, 0.2], [0.0, 0.4]] for c in centres])


def covariance(raw):
    """Any square matrix gives a valid covariance: L Lᵀ, with a positive diagonal in L."""
    L = np.tril(raw, -1) + np.diag(np.exp(np.diag(raw)))
    return L @ L.T


def loss(p):
    log_weights = p["logits"] - logsumexp(p["logits"])
    parts = [
        log_weight + multivariate_normal.logpdf(points, mean, covariance(raw))
        for log_weight, mean, raw in zip(log_weights, p["means"], p["factors"], strict=True)
    ]
    return -np.mean(logsumexp(np.array(parts), axis=0))


start = {"logits": np.zeros(3), "means": points[[0, 100, 200]], "factors": np.zeros((3, 2, 2))}
fit = optim.minimize(loss, start)
print("means:", fit.x["means"].round(2).tolist())
