"""The files in version_1/ were written by stepgrad 0.1.0, and so were the predictions."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nn

FOLDER = Path(__file__).parent / "version_1"
EXPECTED = json.loads((FOLDER / "predictions.json").read_text())
X = pd.DataFrame(EXPECTED["X"])


@pytest.mark.parametrize("name", ["lm", "sigma", "adam"])
def test_a_released_regressor_predicts_the_same(name, tmp_path):
    released, expected = nn.load(FOLDER / f"{name}.safetensors"), EXPECTED[name]
    nn.save(released, tmp_path / "again")
    for model in (released, nn.load(tmp_path / "again")):
        mean, std = model.predict(X, return_std=True)
        np.testing.assert_allclose([mean, std], [expected["mean"], expected["std"]], 1e-9)
        np.testing.assert_allclose(model.predict(X, True, sigma=0)[1], expected["curve_std"], 1e-7)
        np.testing.assert_allclose(model.predict_gradient(X), expected["gradient"], 1e-9)
        exec(model.export(), exported := {})
        np.testing.assert_allclose(exported["predict"](X), expected["mean"], 1e-9)


def test_a_released_classifier_predicts_the_same():
    model, expected = nn.load(FOLDER / "classifier.safetensors"), EXPECTED["classifier"]
    np.testing.assert_allclose(model.predict_proba(X), expected["probabilities"], 1e-9)
    assert model.predict(X).tolist() == expected["labels"]
