"""Stops the import of `optim` and `nn` where another project's `autograd` has replaced ours."""

import autograd

if not hasattr(autograd, "Stepper"):
    raise ImportError(
        f"The package `autograd` in {next(iter(autograd.__path__))} is not stepgrad's. The PyPI "
        "project 'autograd' (HIPS autograd) uses the same folder, so installing or removing it "
        "after stepgrad replaces some of stepgrad's files. To mend it, run\n"
        "    pip uninstall autograd\n"
        "    pip install --force-reinstall --no-deps path/to/stepgrad\n"
        "and restart Python. To use both, give each a virtual environment of its own."
    )
