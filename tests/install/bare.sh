#!/bin/bash
# bare.sh VENV: uses the wheel that is installed there as on a machine without cpuinfo, hwloc, jansson, libpng or LLVM.
set -euo pipefail
trap 'echo "bare check: line $LINENO failed: $BASH_COMMAND" >&2' ERR
bin=$(cd "$1" && pwd)/bin
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# The wheel's own copies have a hash before the ".so", so they do not match.
hidden='*lib@(cpuinfo.so|hwloc.so|jansson.so|png16.so|udev.so|LLVM)*'
cc -shared -fPIC -DHIDDEN="\"$hidden\"" "$(dirname "$0")/hidden_libraries.c" -o "$scratch/hide.so"
cd "$scratch"
export LD_AUDIT=$scratch/hide.so

echo "The wheel works without the libraries that it was built with"
[[ $("$bin/python" -c 'import ctypes; ctypes.CDLL("libjansson.so.4")' 2>&1 || true) == *OSError* ]]
"$bin/python" -c 'import ridge; assert ridge.matmul([[1, 2]], [[3], [4]]) == 11'
"$bin/ridge" bench memory --filter fma --quick --launches 1 -o report.html >/dev/null
echo 'function () { return this.thread.x / 4 }' >ramp.js
"$bin/ridge" run ramp.js --output 4,4 --device reference -o ramp.png
[[ $("$bin/ridge" run ramp.js --output 4 -o ramp.npy 2>&1 || true) == *"apt install libllvm"* ]]
