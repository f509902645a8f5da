#!/bin/bash
# Builds the manylinux wheel into build/wheel, and prints its path. The wheel carries its own copies of the
# libraries that Ridge links, with their licences, so it needs no system packages. It has no peers.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/setup.sh
source scripts/setup.sh
install_debian build python
install_conda python python=3.11 numpy pip pytest python-build scikit-build-core
install_conda wheel auditwheel patchelf wheel
source=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

quietly() {
    "$@" >log 2>&1 || { cat log >&2 && false; }
}

quietly "$prefix/python/bin/python" -m build --wheel --no-isolation -Cbuild-dir="$source/build/wheel-objects" \
    -Ccmake.define.RIDGE_WITH_PEERS=OFF --outdir plain "$source"
PATH=$prefix/wheel/bin:$PATH
quietly auditwheel repair --wheel-dir repaired plain/*.whl
quietly wheel unpack --dest unpacked repaired/*.whl
licences=$(echo unpacked/*/*.dist-info/licenses)
for library in unpacked/*/ridge.libs/*; do
    # auditwheel names a copy NAME-HASH.so.VERSION.
    original=$(basename "$library" | sed -E 's/-[0-9a-f]{8}\././')
    package=$(dpkg-query --search "*/$original" | sed -n '1s/[:,].*//p')
    cp "/usr/share/doc/$package/copyright" "$licences/$package.txt"
done
rm -rf "$source/build/wheel"
mkdir -p "$source/build/wheel"
quietly wheel pack --dest-dir "$source/build/wheel" unpacked/*
echo "$source"/build/wheel/*.whl
