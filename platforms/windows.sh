#!/usr/bin/env bash
# Windows x64 under Wine: the README's commands for Windows, as written, in a copy of this checkout.
# Needs Linux on x86-64 with wine, binutils and micromamba. Its arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$PWD/build/windows
mkdir -p "$work/stepgrad"
git ls-files -z --cached --others --exclude-standard | tar c --null -T - | tar x -C "$work/stepgrad"
cd "$work"

if [ ! -e python/bcryptprimitives.dll ]; then
  micromamba create -q -y --no-pyc -r mamba -p "$work/python" --platform win-64 -c conda-forge python=3.11
  rm -rf mamba
  # Wine 8 lacks the CopyFile2 that later Pythons call, and the ProcessPrng that Rust calls.
  printf 'LIBRARY bcryptprimitives\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >prng.def
  ld -m i386pep --shared -e 0 prng.def -o python/bcryptprimitives.dll
fi

# NumPy needs crealf, which Microsoft's C library has and Wine's has not.
export WINEDLLOVERRIDES="mscoree,mshtml,winedbg.exe=;ucrtbase=n,b"
# The prefix links to /. Inside the checkout, setuptools would follow that in search of packages.
WINEPREFIX=$(mktemp -d)
trap 'wineserver -k || true; rm -rf "$WINEPREFIX"' EXIT
export WINEPREFIX WINEDEBUG=-all WINEPATH="Z:$work/python;Z:$work/python/Library/bin"
export PIP_QUIET=1 PIP_COMPILE=no PYTEST_ADDOPTS="-n 0 ${*:-tests/test_platforms.py}"
unset PYTHONPATH
windows() { wine "$@" </dev/null 2>&1 | cat; }  # through a pipe, so in cp1252

windows winecfg -v win10
cd stepgrad
# shellcheck disable=SC2016  # the backticks are Markdown's
sed -n '/^```bat$/,/^```$/{/```/!p}' README.md >../commands
test -s ../commands
while read -r command; do
  echo "> $command"
  printf '@%s\r\n' "$command" >../command.bat
  windows cmd /c '..\command.bat'
done <../commands
test -s graph.png
