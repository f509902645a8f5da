#!/bin/bash
# Runs the tests of the hand-written GPU kernels on Oclgrind, which finds the races and stray accesses that PoCL
# hides. It reports them only in its log, so the log must stay empty.
set -euo pipefail
cd "$(dirname "$0")/.."

check() {
    local log=build/oclgrind-$1.log
    rm -f "$log"
    if OCL_ICD_VENDORS=/usr/lib/oclgrind/liboclgrind-rt-icd.so OCLGRIND_DATA_RACES=1 OCLGRIND_LOG=$log \
        RIDGE_TEST_DEVICES=opencl "build/test_$1" >"build/oclgrind-$1.out" 2>&1 && [[ ! -s $log ]]; then
        echo "$1: no races and no stray accesses"
    else
        head -n 40 "$log" "build/oclgrind-$1.out"
        return 1
    fi
}

export -f check
printf '%s\n' matmul embedding embedding_errors repeat memory | xargs -P "$(nproc)" -I NAME bash -c 'check NAME'
