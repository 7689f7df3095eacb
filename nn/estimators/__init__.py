"""scikit-learn estimators that scale their data, choose their method and need no tuning."""

from __future__ import annotations

import importlib.util
from typing import Any

if importlib.util.find_spec("sklearn") is None:
    raise ImportError("nn.Regressor and nn.Classifier need scikit-learn: pip install scikit-learn")

from autograd.base.pickling import register
from nn.estimators.classifier import Classifier
from nn.estimators.regressor import Regressor

__all__ = ["Classifier", "Regressor"]
register(__name__)


def from_file(networks: Any, header: dict[str, Any], arrays: dict[str, Any]) -> Any:
    """The fitted estimator that `nn.save` wrote."""
    kinds = {"Classifier": Classifier, "Regressor": Regressor}
    return kinds[header["class"]]._from_file(networks, header, arrays)
