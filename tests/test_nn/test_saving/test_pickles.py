"""The pickles in fixtures/ were written by the releases' own code, and so were the predictions."""

import importlib.util
import io
import json
import pickle
import sys
import zipfile
from pathlib import Path

import joblib
import numpy as np
import pytest

FOLDER = Path(__file__).parent / "fixtures"
spec = importlib.util.spec_from_file_location("samples", FOLDER / "samples.py")
samples = sys.modules["samples"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(samples)


def stored(release, name):
    with zipfile.ZipFile(FOLDER / f"{release}.zip") as archive:
        return archive.read(name)


def predictions(release):
    return json.loads(stored(release, "predictions.json"))


def assert_predicts(thing, release, name):
    found = samples.numbers(samples.SAMPLES[name][1](thing))
    np.testing.assert_allclose(found, predictions(release)[name], rtol=1e-7, atol=1e-10)


@pytest.mark.parametrize("name", predictions("a156d98"))
def test_a_pickle_of_the_second_release_loads_as_it_is(name):
    assert_predicts(pickle.loads(stored("a156d98", f"{name}.pkl")), "a156d98", name)


@pytest.mark.parametrize("suffix", ["joblib", "joblib.z"])
def test_a_joblib_file_of_the_second_release_loads_as_it_is(suffix):
    model = joblib.load(io.BytesIO(stored("a156d98", f"pipeline.{suffix}")))
    assert_predicts(model, "a156d98", "pipeline")
