#!/bin/bash
# On a machine with an NVIDIA GPU: the tests on it, the same under compute-sanitizer, and the benchmarks with their
# peers, whose results go to build/gpu. `./run gpu` builds first, and then runs this.
set -uo pipefail
cd "$(dirname "$0")/.." || exit 2
# shellcheck source=scripts/operators.sh
source scripts/operators.sh
mapfile -t tests < <(echo devices && operator_device_tests)
cd build || exit 2
export RIDGE_TEST_DEVICES=cuda PATH=$PATH:/usr/local/cuda/bin
status=0
./ridge devices | tee /dev/stderr | grep '^cuda:' >/dev/null || exit 2

ctest --output-on-failure -j 4 -R "^(harness|kernel|$(IFS='|' && echo "${tests[*]}"))" || status=1

for tool in memcheck racecheck; do
    for name in "${tests[@]}"; do
        echo "compute-sanitizer --tool $tool: $name"
        # The tests ask for too much memory on purpose, so a call that fails is no finding.
        compute-sanitizer --tool "$tool" --report-api-errors no --error-exitcode 1 "./test_$name" | tail -n 20 ||
            status=1
    done
done

mkdir -p gpu
bench() {
    ./ridge bench "$@" --device cuda --peers -o "gpu/$1.json" || status=1
}
./ridge bench --device cuda --peers -o gpu/every-suite.json || status=1
# Then the cases that are large enough to fill a GPU.
bench memory
bench repeat --full --set output=given
bench matmul --filter classic --set size=256,1024,4096
bench embedding --filter serving --set tables=64 --set bits=4
bench kernels --full
./ridge report gpu/*.json -o gpu/report.html || status=1
exit $status
