#!/bin/bash
# Tests, on emulators, the code that this x86-64 processor cannot run: NEON and compiled ARM64 kernels under QEMU,
# and AVX-512 on SIMDe if the processor lacks it or RIDGE_TEST_ALL is set.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/setup.sh
source scripts/setup.sh
# shellcheck source=scripts/operators.sh
source scripts/operators.sh

# test_emulated PRESET [FURTHER TEST...]
test_emulated() {
    local preset=$1 names
    mapfile -t names < <(operator_tests)
    names+=("${@:2}")
    build_preset "$preset" "${names[@]/#/test_}"
    RIDGE_TEST_DEVICES=cpu ctest --test-dir "build/$preset" --output-on-failure -j "$(nproc)" \
        -R "^($(IFS='|' && echo "${names[*]}"))\$"
}

if [[ $(uname -m) != x86_64 ]]; then
    say "nothing is emulated on $(uname -m)"
    exit
fi
install_debian build test emulation
install_node_tools
if [[ -v RIDGE_TEST_ALL ]] || ! grep -qw avx512vl /proc/cpuinfo; then
    install_conda simde simde=0.8.2
    test_emulated simde
fi
install_arm64_libraries
test_emulated arm64 kernel_cases
