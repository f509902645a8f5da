#!/bin/bash
# Builds ridge.js, installs the tarball in an empty folder, and tests it there: in Node, Chromium and Firefox.
# Arguments name the test files to run in place of all.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/setup.sh
source scripts/setup.sh

install_debian browsers
tarball=$(js/build.sh)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
npm install --prefix "$scratch" --offline --no-audit --no-fund "$tarball" >/dev/null

shopt -s nullglob
(($#)) || set -- js/test/*.test.mjs js/test/shaders/*.test.mjs
RIDGE_PACKAGE=$scratch/node_modules/ridge.js \
    node --test --test-concurrency=2 --test-timeout=900000 --test-reporter=dot "$@"
