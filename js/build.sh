#!/bin/bash
# Builds the JavaScript package, build/js/ridge.js.tgz, and installs what that needs.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/setup.sh
source scripts/setup.sh

install_debian js
install_node_tools
make --silent -j "$(nproc)" -f js/compiler/Makefile

rm -rf build/js/package build/js/types
node js/bundle.mjs
node_modules/.bin/tsc -p js --noEmit false --noCheck --declaration --emitDeclarationOnly --outDir build/js/types
mv build/js/types/js/src build/js/package/types
tar -czf build/js/ridge.js.tgz -C build/js --sort=name --owner=0 --group=0 --numeric-owner package
echo "$PWD/build/js/ridge.js.tgz"
