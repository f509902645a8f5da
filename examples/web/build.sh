#!/bin/bash
# Gathers the playground into a folder of static files: examples/web/build.sh [FOLDER], by default build/playground.
# RIDGE_PACKAGE names a ridge.js that has been built already.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
site=${1:-$root/build/playground}
peer=$root/peers/gpujs/node_modules/gpu.js

[[ -v RIDGE_PACKAGE ]] || "$root/js/build.sh" >&2
[[ -e $peer ]] ||
    npm install --prefix "$root/peers/gpujs" --ignore-scripts --omit=optional --no-package-lock --no-audit --no-fund >&2

mkdir -p "$site/kernels"
cp "$root"/examples/web/*.{html,css,mjs} "${RIDGE_PACKAGE:-$root/build/js/package}/dist/ridge.mjs" \
    "$peer/dist/gpu-browser.min.js" "$site"
cp "$root"/examples/{,web/}kernels/*.js "$site/kernels"
echo "$site"
