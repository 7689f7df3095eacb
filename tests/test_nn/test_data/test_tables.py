import numpy as np
import pandas as pd
import pytest
from scipy import ndimage
from sklearn import preprocessing

import autograd
import nn
from nn.data import as_samples, batches, split

X = np.array([[1.0, 2.0], [3.0, 4.0], [5.0, 0.0]])


@pytest.mark.parametrize(
    "x",
    [X.tolist(), X.astype(int), X.astype("float32"), pd.DataFrame(X).astype("Int64"), X.T.copy().T],
)
@pytest.mark.parametrize("y", [[0, 1, 1], [[0], [1], [1]], pd.Series([False, True, True])])
def test_every_form_gives_the_same_arrays(x, y):
    clean_x, clean_y = as_samples(x, y, "float64")
    np.testing.assert_array_equal(clean_x, X, strict=True)
    np.testing.assert_array_equal(clean_y, [[0.0], [1.0], [1.0]], strict=True)


def test_a_frame_of_mixed_columns():
    frame = pd.DataFrame({"a": [True, False], "b": [0.5, 2.0]})
    assert nn.data.as_table(frame).tolist() == [[1, 0.5], [0, 2]]


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([[1, 2], [np.nan, 4]], [0, 1], "x has NaN in row 1, column 0"),
        ([1, 2], [0, np.inf], "y has inf in row 1"),
        (pd.DataFrame({"a": [1, 2], "b": pd.array([1, None])}), [0, 1], r"row 1, column 1 \('b'\)"),
        (pd.DataFrame({"a": [1, 2], "b": [1, "n/a"]}), [0, 1], "'n/a' in row 1, column 1"),
        ([1, 2], [0], "x has 2 rows, but y has 1"),
        ([], [], "no rows"),
        ([[1, 2], [3]], [0, 1], "different lengths"),
        (1.0, 1.0, "single number"),
    ],
)
def test_bad_data(x, y, message):
    with pytest.raises((ValueError, TypeError), match=message):
        as_samples(x, y)


@pytest.mark.parametrize("name", ["StandardScaler", "MinMaxScaler"])
def test_scalers_equal_scikit_learn(name):
    train, test = np.random.default_rng(0).normal(5, 3, (2, 21, 3))
    train[:, 1] = 0.1
    ours, theirs = getattr(nn, name)().fit(train), getattr(preprocessing, name)().fit(train)
    np.testing.assert_allclose(ours.transform(test), theirs.transform(test), atol=1e-12)
    np.testing.assert_allclose(ours.inverse_transform(ours(test)), test)
    with pytest.raises(ValueError, match="3 columns"):
        ours.transform(test[:, :1])


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_scaling_works_in_any_units(size):
    np.testing.assert_allclose(nn.StandardScaler().fit_transform([size, 3 * size]), [-1, 1])


def test_a_split_is_seeded_and_keeps_rows_together():
    x, y = np.arange(50), np.arange(50) % 5 == 0
    parts = x_train, x_test, _, y_test = split(x, y, seed=3, stratify=y)
    assert sorted([*x_train, *x_test]) == list(x)
    assert (y_test == (x_test % 5 == 0)).all()
    assert (len(y_test), y_test.sum()) == (10, 2)
    np.testing.assert_equal(parts, split(x, y, seed=3, stratify=y))
    assert set(x_test) != set(split(x, seed=4)[1])
    with pytest.raises(ValueError, match="equal numbers of rows"):
        split(x, y[1:])
    with pytest.raises(ValueError, match="empty"):
        split([1])


@pytest.mark.parametrize(
    ("rows", "size", "sizes"), [(8, 3, [3, 3, 2]), (7, 3, [3, 4]), (2, 1, [1, 1]), (1, 5, [1])]
)
def test_batches_cover_every_row_once(rows, size, sizes):
    pieces = [x for (x,) in batches(range(rows), batch_size=size)]
    assert list(map(len, pieces)) == sizes
    assert sorted(np.concatenate(pieces)) == list(range(rows))


def test_warping_equals_scipy():
    image, still = np.random.default_rng(0).random((1, 6, 9)), np.zeros((1, 2))
    how = {"order": 1, "mode": "grid-constant"}
    turned = nn.augment.warped(image, np.radians([20]), still)
    np.testing.assert_allclose(turned[0], ndimage.rotate(image[0], 20, reshape=False, **how))
    moved = nn.augment.warped(image, np.zeros(1), np.array([[1.5, -2]]))
    np.testing.assert_allclose(moved[0], ndimage.shift(image[0], (1.5, -2), **how))


def test_augmentation_differs_by_row_and_repeats_by_seed():
    x = np.tile(np.eye(4, dtype="float32").ravel(), (3, 1))
    original = x.copy()
    for transform in (nn.augment.shift(1, (4, 4)), nn.augment.rotate(30, (4, 4))):
        autograd.seed(1)
        out = transform(x)
        assert (out.shape, out.dtype, len(np.unique(out, axis=0))) == (x.shape, x.dtype, 3)
        autograd.seed(1)
        np.testing.assert_array_equal(nn.augment.compose(transform)(x), out)
    np.testing.assert_array_equal(x, original)
    assert nn.augment.noise(0.5)(np.zeros(10_000)).std() == pytest.approx(0.5, rel=0.05)
    with pytest.raises(ValueError, match="height, width"):
        nn.augment.shift(1)(x)


def test_generated_points_lie_on_their_curves():
    x, y = nn.datasets.moons(51, noise=0, seed=0)
    np.testing.assert_allclose(np.hypot(*(x - np.outer(y, [1, 0.5])).T), 1)
    x, y = nn.datasets.spirals(90, classes=3, turns=1, noise=0, seed=0)
    turn = (np.hypot(*x.T) - 0.1) / 0.9 + y / 3
    np.testing.assert_allclose(x[:, 0] / np.hypot(*x.T), np.cos(2 * np.pi * turn), atol=1e-12)
    assert np.bincount(y).tolist() == [30, 30, 30]
