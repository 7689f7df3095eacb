"""Weights, dates, column names, masks and integers keep their meaning in both estimators."""

import datetime

import numpy as np
import pandas as pd
import pytest

import nn

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(size=(60, 2))
Y = np.sin(6 * X[:, 0]) + X[:, 1] + 0.05 * RANDOM.normal(size=60)
DAYS = np.datetime64("2024-01-01") + np.arange(60)


@pytest.fixture(params=[nn.Regressor, nn.Classifier])
def kind(request):
    return request.param


def fit(kind, x=X, y=Y, **keywords):
    y = y > 0.5 if kind is nn.Classifier and y is Y else y
    return kind(3, n_networks=1, max_iter=16, random_state=0).fit(x, y, **keywords)


def answers(model, x=X):
    is_classifier = isinstance(model, nn.Classifier)
    return model.predict_proba(x) if is_classifier else model.predict(x, return_std=True)


def test_only_the_ratios_of_weights_matter(kind):
    plain = answers(fit(kind))
    np.testing.assert_array_equal(answers(fit(kind, sample_weight=np.full(60, 1 / 60))), plain)
    weights = np.append(0.0, RANDOM.uniform(0.2, 3, 59))
    expected = answers(fit(kind, sample_weight=weights))
    assert not np.allclose(expected, plain)
    for factor in (1e-9, 1e300):
        np.testing.assert_array_equal(answers(fit(kind, sample_weight=factor * weights)), expected)


def test_whole_weights_are_repeats(kind):
    counts, y = np.arange(60) % 3, Y > 0.5 if kind is nn.Classifier else Y
    repeated = fit(kind, X.repeat(counts, axis=0), y.repeat(counts))
    np.testing.assert_allclose(answers(fit(kind, sample_weight=counts)), answers(repeated), 1e-6)


def test_repeats_with_a_known_sigma_count_as_measurements():
    once, often = (
        fit(nn.Regressor, sample_weight=np.full(60, count), sigma=sigma)
        for count, sigma in [(1, 0.25), (4, 0.5)]
    )
    bands = [model.predict(X, return_std=True, sigma=0)[1].mean() for model in (once, often)]
    assert bands[0] == pytest.approx(bands[1], rel=0.2)


TIMES = {
    "nanoseconds": DAYS.astype("M8[ns]")[:, None],
    "seconds": DAYS.astype("M8[s]")[:, None],
    "durations": (DAYS - DAYS[0])[:, None],
    "a frame": pd.DataFrame({"t": DAYS.astype("M8[ns]")}),
    "with a time zone": pd.DataFrame({"t": pd.date_range("2024", periods=60, tz="UTC")}),
    "categories": pd.DataFrame({"t": pd.Categorical(DAYS)}),
    "beside numbers": pd.DataFrame({"x": X[:, 0], "t": DAYS - DAYS[0]}),
    "a list": [[day, 1.0] for day in DAYS.astype("M8[ns]")],
    "Python's": [[datetime.date(2024, 1, 1)]] * 60,
}


@pytest.mark.parametrize("name", TIMES)
def test_dates_need_a_unit(kind, name):
    with pytest.raises(TypeError, match="give dates and times a unit"):
        fit(kind, TIMES[name])


def test_dates_cannot_stand_in_for_numbers(kind):
    model = fit(kind, X[:, :1])
    with pytest.raises(TypeError, match="give dates and times a unit"):
        model.predict(TIMES["seconds"])
    with pytest.raises(TypeError, match="sample_weight must hold real numbers"):
        fit(kind, sample_weight=DAYS - DAYS[0])


def test_dates_as_targets():
    for wrong in ({"y": DAYS}, {"sigma": np.timedelta64(1, "s")}):
        with pytest.raises(TypeError, match="give dates and times a unit"):
            fit(nn.Regressor, **wrong)
    with pytest.raises(ValueError, match="no label in row 0"):
        fit(nn.Classifier, y=np.append(np.datetime64("NaT"), DAYS[np.arange(59) % 2]))


def test_columns_go_by_name(kind, tmp_path):
    spectrum = pd.DataFrame(X, columns=[400, 500])
    nn.save(fit(kind, spectrum), tmp_path / "model")
    model = nn.load(tmp_path / "model")
    np.testing.assert_array_equal(answers(model, spectrum[[500, 400]]), answers(model, spectrum))
    with pytest.raises(ValueError, match="must have the columns"):
        model.predict(spectrum.rename(columns={500: 600}))
    named = pd.DataFrame(X, columns=["a", "b"])
    with pytest.raises(ValueError, match="same order"):
        fit(kind, named).predict(named[["b", "a"]])


def test_targets_go_by_name():
    y, sigma = pd.DataFrame({"a": Y, "b": -5 * Y}), pd.DataFrame({"a": [0.05], "b": [0.25]})
    model = fit(nn.Regressor, y=y, sigma=sigma[["b", "a"]])
    np.testing.assert_allclose(model.noise_std_, [0.05, 0.25], 1e-6)
    assert model.score(X, y[["b", "a"]]) == model.score(X, y) > 0.9


def test_the_exported_function_is_as_careful():
    spectrum = pd.DataFrame(X, columns=[400, 500])
    model = fit(nn.Regressor, spectrum)
    exec(model.export(), exported := {})
    np.testing.assert_allclose(exported["predict"](spectrum[[500, 400]]), model.predict(spectrum))
    for wrong in (np.ma.masked_less(X, 0.1), np.column_stack([DAYS, DAYS])):
        with pytest.raises(TypeError, match="plain numbers"):
            exported["predict"](wrong)


def test_masks_are_not_dropped(kind):
    hidden, model, y = np.arange(60) == 7, fit(kind), 1.0 * (Y > 0.5)
    x = np.ma.array(X, mask=np.column_stack([hidden, hidden]))
    masked = np.ma.array(y, mask=hidden)
    for call in (
        lambda: fit(kind, list(x)),
        lambda: fit(kind, y=list(masked)),
        lambda: fit(kind, sample_weight=masked),
        lambda: model.predict(list(x)),
        lambda: model.score(X, masked),
        lambda: model.score(X, y, sample_weight=masked),
        lambda: fit(nn.Regressor, sigma=masked + 1),
    ):
        with pytest.raises(ValueError, match="masked entry in row 7"):
            call()
    nothing_hidden = fit(kind, np.ma.array(X), np.ma.array(y), sample_weight=np.ma.ones(60))
    np.testing.assert_array_equal(answers(nothing_hidden), answers(fit(kind, y=y)))


def test_large_integers_are_not_merged(kind):
    ids = 2**60 + np.arange(60)
    for x in (ids[:, None], pd.DataFrame({"x": X[:, 0], "id": ids})):
        with pytest.raises(ValueError, match="too large for float64"):
            fit(kind, x)
    nanoseconds = DAYS.astype("M8[ns]").astype(np.int64)[:, None] + 1
    days = np.arange(60)[:, None]
    np.testing.assert_allclose(
        answers(fit(kind, nanoseconds), nanoseconds), answers(fit(kind, days), days), 1e-6
    )


def test_integer_labels_stay_exact(tmp_path):
    ids = 2**60 + (X[:, 0] > 0.5)
    nn.save(fit(nn.Classifier, y=ids), tmp_path / "model")
    predicted = nn.load(tmp_path / "model").predict([[0.0, 0.5], [1.0, 0.5]])
    assert predicted.tolist() == [2**60, 2**60 + 1]
