#!/usr/bin/env bash
# The wheel in an empty environment, and then under and over HIPS autograd, which has the same import name.
set -euo pipefail
cd "$(dirname "$0")/.."
repo=$PWD scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python3 -m venv "$scratch/env"
PATH=$scratch/env/bin:$PATH
unset PYTHONPATH

# From a copy, since a checkout's egg-info may list files that the settings would leave out.
mkdir "$scratch/source"
git ls-files -z --cached --others --exclude-standard | tar c --null -T - | tar x -C "$scratch/source"
cd "$scratch"
pip install --quiet build
python -m build --outdir . source >/dev/null  # the sdist, and the wheel from it
pip install --quiet --no-compile ./*.whl
for package in autograd nn optim; do  # every script, style sheet and stub is there
  diff -r "source/$package" env/lib/python*/site-packages/$package
done

works() {
  rm -f graph.png steps.html
  python "$repo/examples/demo.py"
  python -m autograd "(x + y) * z" x=-2 y=5 z=-4 -o steps.html
  test -s graph.png -a -s steps.html
  python -c "
import autograd.numpy as np, autograd.scipy.stats.norm as norm
from autograd import grad
assert grad(lambda x: np.sum(norm.logpdf(np.array([x, 2 * x]))))(1.0) == -5"
}
says_how_to_mend_it() {
  for package in nn optim; do
    (python -c "import $package" 2>&1 || true) | grep "pip install --force-reinstall"
  done
}

works
pip install --quiet autograd
says_how_to_mend_it
pip install --quiet --force-reinstall --no-deps ./*.whl  # over it, as on Google Colab
works
pip uninstall --quiet --yes autograd
says_how_to_mend_it
pip install --quiet --force-reinstall --no-deps ./*.whl
works
