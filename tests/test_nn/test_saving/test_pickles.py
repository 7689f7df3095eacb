"""The pickles in fixtures/ were written by the releases' own code, and so were the predictions."""

import copy
import importlib.util
import io
import json
import os
import pickle
import pickletools
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import joblib
import numpy as np
import pytest

import autograd
import nn

ROOT = Path(nn.__file__).parent.parent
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


def test_a_film_of_the_second_release_plays_and_goes_on(tmp_path):
    film = pickle.loads(stored("a156d98", "Playback.pkl"))
    film()
    assert film.epochs == [0, 1, 2, 3]
    for name in ("film.html", "film.png"):
        film.save(tmp_path / name)
        assert (tmp_path / name).stat().st_size > 5000


@pytest.mark.parametrize("suffix", ["joblib", "joblib.z"])
def test_a_joblib_file_of_the_second_release_loads_as_it_is(suffix):
    model = joblib.load(io.BytesIO(stored("a156d98", f"pipeline.{suffix}")))
    assert_predicts(model, "a156d98", "pipeline")


@pytest.mark.parametrize("release", ["83a2bab", "a156d98"])
@pytest.mark.parametrize("name", samples.SAVED)
def test_a_file_of_version_1_opens_whole_and_is_saved_as_version_1(name, release, tmp_path):
    (path := tmp_path / "model").write_bytes(stored(f"{release}_files", f"{name}.safetensors"))
    assert_predicts(nn.load(path), release, name)
    nn.save(nn.load(path), path)
    assert rb"\"version\": 1" in path.read_bytes()
    assert_predicts(nn.load(path), release, name)


def python(*arguments, folder, code=ROOT):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(code), str(FOLDER)])}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    """All the files of the first release, through the command's `main` in one process."""
    folder = tmp_path_factory.mktemp("converted")
    with zipfile.ZipFile(FOLDER / "83a2bab.zip") as archive:
        archive.extractall(folder)
    program = """if True:
        import glob, sys
        from nn.convert_pickle import main
        for old in glob.glob("*.pkl") + glob.glob("*.joblib*"):
            sys.argv[1:] = old, old + ".new"
            main()"""
    done = python("-c", program, folder=folder)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.mark.parametrize("name", predictions("83a2bab"))
def test_a_pickle_of_the_first_release_is_converted(name, converted):
    assert_predicts(pickle.loads((converted / f"{name}.pkl.new").read_bytes()), "83a2bab", name)


@pytest.mark.parametrize("suffix", ["joblib", "joblib.z"])
def test_a_joblib_file_of_the_first_release_is_converted(suffix, converted):
    assert_predicts(joblib.load(converted / f"pipeline.{suffix}.new"), "83a2bab", "pipeline")


def test_a_converted_optimizer_starts_a_new_group_from_its_own_settings(converted):
    _, optimizer = pickle.loads((converted / "Adam.pkl.new").read_bytes())
    optimizer.add_param_group({"params": [autograd.Value(1.0)]})
    assert [group["lr"] for group in optimizer.param_groups] == [0.02, 0.02]


def test_the_command_needs_no_class_of_the_users_script(tmp_path, monkeypatch):
    old = stored("83a2bab", "Own.pkl").replace(b"\x8c\x07samples", b"\x8c\x08__main__")
    frame = (int.from_bytes(old[3:11], "little") + 1).to_bytes(8, "little")  # a byte longer
    (tmp_path / "old").write_bytes(old[:3] + frame + old[11:])
    done = python("-m", "nn.convert_pickle", "old", "new", folder=tmp_path)
    assert done.returncode == 0, done.stderr
    monkeypatch.setattr(sys.modules["__main__"], "Own", samples.Own, raising=False)
    assert_predicts(pickle.loads((tmp_path / "new").read_bytes()), "83a2bab", "Own")


@pytest.mark.parametrize("is_cut", [False, True])
def test_the_command_overwrites_nothing_and_leaves_nothing_after_an_error(is_cut, tmp_path):
    (tmp_path / "old").write_bytes(old := stored("83a2bab", "MLP.pkl")[: -9 if is_cut else None])
    done = python("-m", "nn.convert_pickle", "old", "new" if is_cut else "old", folder=tmp_path)
    assert done.returncode == 2 and "cannot convert old" in done.stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [old]


OBJECTS = [name for name in samples.SAMPLES if name != "names"]


@pytest.mark.parametrize("name", OBJECTS)
def test_a_pickle_names_no_module_inside_our_packages(name):
    thing = samples.made(name)
    oldest, newest = pickle.dumps(thing, 2), pickle.dumps(thing, pickle.HIGHEST_PROTOCOL)
    names = {arg for op, arg, _ in pickletools.genops(oldest) if op.name == "GLOBAL"}
    ours = {x for x in names if x.replace(" ", ".").split(".")[0] in ("autograd", "nn", "optim")}
    assert ours <= {"autograd unpickled"}
    twins = pickle.loads(oldest), pickle.loads(newest), copy.deepcopy(thing)
    expected, *found = (samples.numbers(samples.SAMPLES[name][1](x)) for x in (thing, *twins))
    np.testing.assert_allclose(found, [expected] * 3, rtol=1e-7, atol=1e-10)


def test_a_class_is_found_by_name_once_the_distributions_are_imported():
    importlib.import_module("autograd.scipy.stats")
    autograd.unpickled.cache_clear()
    assert autograd.unpickled("autograd.Compiled") is type(autograd.jit(abs))


def test_pickles_load_after_their_files_have_moved(tmp_path):
    moves = {
        "autograd.graph.value": "autograd.graph.scalar",
        "nn.layers.linear": "nn.layers.dense",
        "nn.topology.wiring": "nn.topology.plan",
    }
    for package in ("autograd", "nn", "optim"):
        shutil.copytree(ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("*.pyc"))
    for path in tmp_path.rglob("*.py"):
        text = path.read_text("utf-8")
        for old, new in moves.items():
            text = text.replace(f"from {old} import", f"from {new} import")
        path.write_text(text, "utf-8")
    for old, new in moves.items():
        (tmp_path / f"{old.replace('.', '/')}.py").rename(tmp_path / f"{new.replace('.', '/')}.py")
    models = [samples.made(name) for name in ("MLP", "vectorized", "Network")]
    (tmp_path / "models").write_bytes(pickle.dumps(models))
    (tmp_path / "released").write_bytes(stored("a156d98", "Network.pkl"))
    program = """if True:
        import pickle
        print([model([[0.3, 0.1]]).data.item() for model in pickle.load(open("models", "rb"))])
        from autograd.base.pickling import redirect
        redirect("nn.topology.wiring")
        pickle.load(open("released", "rb"))"""
    done = python("-c", program, folder=tmp_path, code=tmp_path)
    assert done.returncode == 0, done.stderr
    expected = [model([[0.3, 0.1]]).data.item() for model in models]
    assert json.loads(done.stdout) == pytest.approx(expected)


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
@pytest.mark.parametrize("function", [autograd.tanh, autograd.softmax, nn.mse_loss, nn.Tanh])
def test_a_function_that_a_module_holds_stays_itself(function, clone):
    model = nn.Linear(1, 1)
    model.extra, model.shared = {"steps": [(function, 1)]}, [[], []]
    model.again = model.shared
    twin = clone(model)
    assert twin.extra["steps"][0][0] is function and twin.again is twin.shared


def test_an_unknown_name_is_explained():
    with pytest.raises(AttributeError, match="newer"):
        pickle.loads(pickle.dumps(nn.Tanh(), 0).replace(b"nn.Tanh", b"nn.Tanhh"))


def test_load_never_unpickles(tmp_path):
    (tmp_path / "model").write_bytes(pickle.dumps(nn.Linear(2, 1)))
    with pytest.raises(ValueError, match="safetensors"):
        nn.load(tmp_path / "model")
