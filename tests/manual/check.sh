#!/bin/bash
# Installs Ridge for Python, JavaScript and C as docs/install.md says, and then runs every example in the README and
# the manual. Any arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=scripts/setup.sh
source scripts/setup.sh
source=$PWD
install_debian test
install_torch
install_conda actionlint actionlint

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
ln -s "$source/run" run
"$prefix/python-torch/bin/python" -m venv --system-site-packages venv
export PATH=$scratch/venv/bin:$PATH:$prefix/actionlint/bin PYTHONDONTWRITEBYTECODE=1 PIP_NO_INDEX=1
unset PYTHONPATH

pip install "$(./run wheel)"
npm install "$(./run js)"
HOME=$scratch
./run install ~/.local
export PKG_CONFIG_PATH=~/.local/lib/pkgconfig LD_LIBRARY_PATH=~/.local/lib PATH=~/.local/bin:$PATH

# The pages' folders are within this one, so Node finds the package.
python -m pytest -q --basetemp "$scratch/pages" "$source/tests/manual" "$@"
