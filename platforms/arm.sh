#!/usr/bin/env bash
# Linux on aarch64 under QEMU: the demo, and the tests that depend on the processor.
# Needs Debian on x86-64 with pip and micromamba. Its arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
repo=$PWD work=$PWD/build/arm
mkdir -p "$work"
cd "$work"

if [ ! ready -nt "$repo/pyproject.toml" ]; then
  # Unpacked, since installing QEMU would change how the whole system starts programs.
  apt-get download -qq qemu-user-static libc6-arm64-cross
  dpkg-deb --fsys-tarfile qemu-user-static_*.deb | tar x ./usr/bin/qemu-aarch64-static
  dpkg -x libc6-arm64-cross_*.deb .
  rm -rf python site
  # pygraphviz's wheel expects GLib and X11 of the system.
  CONDA_OVERRIDE_GLIBC=2.36 micromamba create -q -y --no-pyc -r mamba -p "$work/python" \
    --platform linux-aarch64 -c conda-forge python=3.12 libglib xorg-libx11 xorg-libxext xorg-libxrender
  python3 -c 'import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)["project"]["dependencies"], sep="\n")' \
    <"$repo/pyproject.toml" >requirements.txt
  python3 -m pip install -q --no-compile --target site --python-version 3.12 --only-binary=:all: \
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 -r requirements.txt pytest mpmath
  rm -rf mamba ./*.deb
  touch ready
fi

unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE PYTHONDONTWRITEBYTECODE
export PYTHONPATH=$repo:$work/site PYTHONPYCACHEPREFIX=$work/bytecode
arm() {
  "$work/usr/bin/qemu-aarch64-static" -cpu neoverse-n1 -L "$work/usr/aarch64-linux-gnu" \
    -E LD_LIBRARY_PATH="$work/python/lib" "$work/python/bin/python3.12" "$@"
}

arm "$repo/examples/demo.py"
test -s graph.png
cd "$repo"
# An emulated program cannot start another.
arm -m pytest -q -p no:cacheprovider -k "not another_process" "${@:-tests/test_platforms.py}"
