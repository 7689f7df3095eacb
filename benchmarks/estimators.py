"""The default estimators on real data: accuracy, coverage of the error bars, and time.

    STEPGRAD_DATA=<folder> python -m benchmarks.estimators [--peers] [--checks]

The folder holds uci/*.csv, each with a header line and the target in its last column.
"""

from __future__ import annotations

import argparse
import os
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import KFold
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import nn

# What version 0.1.0 reached.
RMSE_LIMITS = {
    "yacht_hydrodynamics": 0.453,
    "airfoil_self_noise": 1.254,
    "concrete_strength": 4.304,
}
PEERS = {
    "MLPRegressor, L-BFGS": TransformedTargetRegressor(
        make_pipeline(
            StandardScaler(), MLPRegressor(solver="lbfgs", max_iter=1000, random_state=0)
        ),
        transformer=StandardScaler(),
    ),
    "HistGradientBoosting": HistGradientBoostingRegressor(max_iter=500, random_state=0),
}


def cross_validate(model: Any, table: Any) -> tuple[float, float, float]:
    """Mean RMSE, the share of held-out points inside the 95% interval, and the slowest fit."""
    errors, inside, seconds = [], [], []
    for train, test in KFold(5, shuffle=True, random_state=0).split(table):
        start = time.perf_counter()
        fitted = clone(model).fit(table[train, :-1], table[train, -1])
        seconds.append(time.perf_counter() - start)
        miss = fitted.predict(table[test, :-1]) - table[test, -1]
        errors.append(np.sqrt(np.mean(miss**2)))
        if isinstance(fitted, nn.Regressor):
            inside.extend(abs(miss) <= 1.96 * fitted.predict(table[test, :-1], return_std=True)[1])
    return float(np.mean(errors)), float(np.mean(inside)) if inside else np.nan, max(seconds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peers", action="store_true", help="also run scikit-learn's regressors")
    parser.add_argument("--checks", action="store_true", help="also run check_estimator")
    parser.add_argument("--seed", type=int, default=0, help="the regressor's random_state")
    options = parser.parse_args()
    if not os.environ.get("STEPGRAD_DATA"):
        parser.error("set STEPGRAD_DATA to the folder that holds uci/*.csv")

    passed = True
    for name, limit in RMSE_LIMITS.items():
        path = Path(os.environ["STEPGRAD_DATA"], "uci", f"{name}.csv")
        table = np.loadtxt(path, delimiter=",", skiprows=1)
        rmse, coverage, seconds = cross_validate(nn.Regressor(random_state=options.seed), table)
        passed &= rmse <= limit and 0.90 <= coverage <= 0.98 and seconds < 10
        print(
            f"{name:22} RMSE {rmse:.3f} (at most {limit:.3f})   coverage {coverage:.1%} "
            f"(90 to 98%)   slowest fit {seconds:.1f} s (under 10)"
        )
        for peer, model in PEERS.items() if options.peers else ():
            rmse, _, seconds = cross_validate(model, table)
            print(f"  {peer:20} RMSE {rmse:.3f}   slowest fit {seconds:.1f} s")
    for estimator in (nn.Regressor(), nn.Classifier()) if options.checks else ():
        results = check_estimator(estimator, on_fail=None, on_skip=None)
        failed = [result["check_name"] for result in results if result["status"] == "failed"]
        passed &= not failed
        print(estimator, dict(Counter(result["status"] for result in results)), *failed)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
