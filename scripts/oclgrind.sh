#!/bin/bash
# Runs tests of the hand-written GPU kernels on Oclgrind, which finds the races and stray accesses that PoCL hides.
# It reports them only in its log, so the log must stay empty. It is slow, so it runs a short list of tests,
# unless RIDGE_TEST_ALL is set.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/operators.sh
source scripts/operators.sh

mapfile -t checks < <(short_device_tests)
unset RIDGE_TEST_ALL # The tests would take it as a wish for gigabytes.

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
