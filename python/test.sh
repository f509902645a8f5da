#!/bin/bash
# Builds the wheel, installs it, and tests it outside the checkout.
# It is tested on the oldest Python, and on the newest with PyTorch. With --all the slow tests run too, and HEAD
# is installed from a git URL.
# The Pythons come from conda-forge, by micromamba, and are kept in build/prefix.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/setup.sh
source scripts/setup.sh
source=$PWD
wheel=$(scripts/wheel.sh)
install_torch

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export PYTHONDONTWRITEBYTECODE=1
unset PYTHONPATH

# install_and_test NAME WHAT [PYTEST ARGUMENT...], in a fresh virtual environment that sees that prefix.
install_and_test() {
    "$prefix/$1/bin/python" -m venv --clear --without-pip --system-site-packages venv
    venv/bin/python -m pip install --quiet --root-user-action=ignore --no-index --no-build-isolation "$2"
    venv/bin/ridge --version
    # torch.compile looks for conda's headers and libraries in the virtual environment, which has none.
    CPATH=$prefix/$1/include LIBRARY_PATH=$prefix/$1/lib TORCHINDUCTOR_CACHE_DIR=$scratch/inductor \
        venv/bin/python -m pytest -q "$source/python/tests" "${@:3}"
}

"$prefix/wheel/bin/auditwheel" show "$wheel" | tr -d '\n' | grep -q 'following *platform *tag: *"manylinux'
install_and_test python "$wheel"
"$source/tests/install/bare.sh" venv
[[ ${1-} != --all ]] || export RIDGE_TEST_ALL=1
install_and_test python-torch "$wheel"

if [[ ${1-} == --all ]]; then
    install_and_test python "git+file://$source" -k package
fi
