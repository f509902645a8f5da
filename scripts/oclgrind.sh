#!/bin/bash
# Runs tests of the hand-written GPU kernels on Oclgrind, which finds the races and stray accesses that PoCL hides.
# It reports them only in its log, so the log must stay empty. It is slow, so these are a few tests that between them
# launch every kernel; with RIDGE_TEST_ALL, they are all the tests of the operators.
set -euo pipefail
cd "$(dirname "$0")/.."

# Each is a test program and a pattern for its tests, the slowest first.
if [[ -v RIDGE_TEST_ALL ]]; then
    checks=(embedding matmul embedding_errors repeat memory devices)
    checks=("${checks[@]/%/:*}")
    unset RIDGE_TEST_ALL # The tests would take it as a wish for gigabytes.
else
    checks=('matmul:every_gpu_tiling*' repeat:small_random_problems 'embedding:every_width*' 'matmul:nan_and*'
        'memory:every_test*' 'embedding:common_shapes*' 'embedding_errors:each_table*'
        'repeat:device_pointers*' 'embedding:no_bags*' 'matmul:device_pointers*' 'memory:a_chase*'
        'memory:multiply_adds*' 'devices:memory_holds*')
fi

check() {
    local report=build/oclgrind/${1//[:*]/-}
    if OCL_ICD_VENDORS=/usr/lib/oclgrind/liboclgrind-rt-icd.so OCLGRIND_DATA_RACES=1 OCLGRIND_NUM_THREADS=1 \
        OCLGRIND_LOG=$report.log RIDGE_TEST_DEVICES=opencl RIDGE_TEST_ONLY=${1#*:} \
        "build/test_${1%:*}" >"$report.out" 2>&1 && [[ ! -s $report.log ]] && grep -q ' OK ]' "$report.out"; then
        echo "$1: no races and no stray accesses ($SECONDS s)"
    else
        head -n 40 "$report".*
        return 1
    fi
}

rm -rf build/oclgrind
mkdir build/oclgrind
export -f check
printf '%s\n' "${checks[@]}" | xargs -P "$(nproc)" -I CHECK bash -c 'check "CHECK"'
