"""`scipy.stats`: densities and distribution functions that take nodes, in any argument.

>>> from autograd import grad
>>> float(grad(lambda rate: poisson.logpmf(3, rate))(2.0))
0.5
"""

import sys
from typing import Any

from autograd.scipy.stats import family, multivariate, univariate

norm = univariate.Normal("norm")
lognorm = univariate.LogNormal("lognorm", "s")
t = univariate.Student("t", "df")
cauchy = univariate.Cauchy("cauchy")
laplace = univariate.Laplace("laplace")
logistic = univariate.Logistic("logistic")
uniform = univariate.Uniform("uniform")
expon = univariate.Exponential("expon")
gamma = univariate.Gamma("gamma", "a")
chi2 = univariate.ChiSquared("chi2", "df")
beta = univariate.Beta("beta", "a", "b")
poisson = univariate.Poisson("poisson", "mu")
binom = univariate.Binomial("binom", "n", "p")
bernoulli = univariate.Bernoulli("bernoulli", "p")
multivariate_normal = multivariate.MultivariateNormal("multivariate_normal")
dirichlet = multivariate.Dirichlet("dirichlet")

# In JAX and HIPS autograd each is a module, as in `import autograd.scipy.stats.norm as norm`.
for _name, _family in list(globals().items()):
    if isinstance(_family, family.Family):
        sys.modules[f"{__name__}.{_name}"] = _family  # type: ignore[assignment]


def __getattr__(name: str) -> Any:
    return family.from_scipy(name)
