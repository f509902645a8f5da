#!/bin/bash
# `./run gpu`: Ridge on a machine with a GPU, which may have no network and may allow a command only minutes.
#
# The *kit* is what such a machine lacks. `kit` gathers it elsewhere, to be carried along with the sources. Each
# of the other commands builds what it needs, and runs *steps*, the most valuable first. docs/gpu.md has more.
set -uo pipefail
cd "$(dirname "$0")/.." || exit 2
# shellcheck source=scripts/setup.sh
source scripts/setup.sh
# shellcheck source=scripts/operators.sh
source scripts/operators.sh
# shellcheck source=scripts/gpu_steps.sh
source scripts/gpu_steps.sh

kit=$PWD/build/gpu-kit
built=$PWD/build/gpu-build

make_kit() {
    local packages
    mapfile -t packages < <(grep -v '^#' packages/arm64.txt)
    install_debian build
    rm -rf "$kit" "$kit.new"
    download_debian "${1-amd64}" "$kit.new" "${packages[@]}" &&
        node tests/kernel/random_kernels.mjs 0 40 >"$kit.new/random-kernels.jsonl" &&
        mv "$kit.new" "$kit" &&
        say "the kit is in build/gpu-kit ($(du -sh "$kit" | cut -f1)); copy it to the same place on the GPU's machine"
}

# The kit's libraries come after the machine's own path, which may have the GPU's driver on it.
use_kit() {
    local root=$built/kit triplet package
    triplet=$(uname -m)-linux-gnu
    mkdir -p "$root"
    for package in "$kit"/*.deb; do
        dpkg -x "$package" "$root" || return
    done
    if [[ ! -d $root/usr/lib/$triplet ]]; then
        say "the kit is for another processor; make it with: ./run gpu kit $(dpkg --print-architecture)"
        return 1
    fi
    export CMAKE_PREFIX_PATH=$root/usr C_INCLUDE_PATH=$root/usr/include:$root/usr/include/$triplet
    export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$root/usr/lib/$triplet:$root/lib/$triplet
    export RIDGE_RANDOM_KERNELS=$kit/random-kernels.jsonl
}

# Builds these targets, and sets RIDGE_TEST_DEVICES to the kind of GPU that is there, unless it is set.
prepare() {
    if [[ -d $kit ]]; then
        use_kit || return
    else
        say "there is no kit, so Debian's packages are used; for a machine with no network, see docs/gpu.md"
        install_debian build python test
    fi
    step 60 configure cmake --preset release -B "$built" -DRIDGE_PYTHON="$(command -v python3)" || return
    # One part that does not build should not cost the run of the others.
    step 240 build ninja -C "$built" -k 0 ridge_cli "$@"
    step 30 devices "$built/ridge" devices || return
    if [[ ! -v RIDGE_TEST_DEVICES ]]; then
        RIDGE_TEST_DEVICES=$(grep -Eo -m 1 '^(cuda|hip):0' "$log" | cut -d: -f1)
    fi
    [[ -n $RIDGE_TEST_DEVICES ]] || { note "there is no GPU: $(grep -E '^(cuda|hip) ' "$log")" && return 1; }
    export RIDGE_TEST_DEVICES
}

# Each is a test program and a pattern for its tests. They reach the code that no OpenCL driver has run.
first_checks=('devices:*' 'matmul:every_cuda_pipeline*' 'matmul:thin_and_split*' 'linear:gpu_parts*'
    'embedding:gpu_teams*' 'embedding_errors:each_table*' 'memory:transfers*')
mapfile -t operators < <(echo devices && operator_device_tests)

# check SECONDS PROGRAM:PATTERN [TOOL...]
check() {
    step "$1" "${3:+$5 }$2" env RIDGE_TEST_ONLY="${2#*:}" "${@:3}" "$built/test_${2%:*}"
}

# run_tests SECONDS TITLE NAME...
run_tests() {
    step "$1" "$2" ctest --test-dir "$built" --output-on-failure --no-tests=error -j "$(nproc)" \
        -R "^($(IFS='|' && echo "${*:3}"))\$" ${only_listing:+--show-only}
}

# run_python SECONDS TITLE ARGUMENT...
run_python() {
    step "$1" "$2" env PYTHONPATH="$built/python${PYTHONPATH:+:$PYTHONPATH}" python3 -m pytest -q -ra --tb=short \
        "${@:3}" ${only_listing:+--collect-only}
}

test_on_gpu() {
    local kernels=(kernel_api kernel_cases kernel_math kernel_random) each
    prepare "${operators[@]/#/test_}" "${kernels[@]/#/test_}" test_harness || return
    for each in "${first_checks[@]}"; do
        check 60 "$each"
    done
    run_python 90 "arrays in Python" python/tests/test_gpu_arrays.py
    run_tests 60 commands cli_gpu
    run_python 120 "PyTorch's modules, the judge and the peer" python/tests/test_gpu_torch.py
    rehearsal_ends_here
    run_tests 180 "all operators and kernels" "${operators[@]}" "${kernels[@]}" harness
    run_python 90 "Python with host arrays" python/tests -k "$RIDGE_TEST_DEVICES" --ignore-glob '*/test_gpu_*'
    run_tests 90 "other commands" cli_{lookup,matmul,quantize,repeat}
}

sanitize_on_gpu() {
    local tool each checks
    prepare "${operators[@]/#/test_}" || return
    [[ $RIDGE_TEST_DEVICES == cuda* ]] || { note "compute-sanitizer needs an NVIDIA GPU" && return 1; }
    # The tests ask for too much memory on purpose, so a call that fails is no finding.
    local flags=(--report-api-errors no --error-exitcode 1)
    if ! check 60 'devices:memory_holds*' compute-sanitizer --tool memcheck "${flags[@]}"; then
        note "compute-sanitizer fails the simplest test; it is missing, or refuses a virtual GPU"
        return 1
    fi
    for tool in memcheck racecheck synccheck; do
        for each in "${first_checks[@]:1}"; do
            check 45 "$each" compute-sanitizer --tool "$tool" "${flags[@]}"
        done
    done
    rehearsal_ends_here
    mapfile -t checks < <(short_device_tests)
    for tool in memcheck racecheck; do
        for each in "${checks[@]}"; do
            [[ -n $only_listing ]] || check 45 "$each" compute-sanitizer --tool "$tool" "${flags[@]}"
        done
    done
}

# measure SECONDS NAME ARGUMENT...: one `ridge bench`, after which the folder has all the results so far.
measure() {
    local output=(-o "$built/results/$2.json")
    [[ -z $only_listing ]] || output=(--list)
    step "$1" "$2" "$built/ridge" bench --device "$RIDGE_TEST_DEVICES" --launches 1 "${@:3}" "${output[@]}"
    tar -C "$built" -czf "$output_folder/results.tar.gz" results
    timeout 15 "$built/ridge" report "$built"/results/*.json -o "$output_folder/report.html" >/dev/null 2>>"$log"
}

bench_on_gpu() {
    prepare || return
    rm -rf "$built/results"
    mkdir "$built/results"
    measure 40 first matmul --filter classic --set size=64 --seconds 0.01
    rehearsal_ends_here
    measure 60 large-matmul matmul --peers --filter classic --set size=1024,2048,4096
    measure 50 memory memory --peers --filter levels --filter fma --filter transfers --filter 'chunks/*/mode=sequential'
    measure 80 lookups embedding --peers --filter serving --set rows=1000000 --set pruned=0 --set bits=4,8,32 \
        --set dim=128 --set bags=8192
    measure 30 map kernels --filter map --set size=67108864
    measure 30 stencil kernels --filter blur --filter heat --set size=4096
    measure 40 repeat repeat --peers --filter uniform --filter shapes
    measure 80 matmul matmul --peers --filter peer --filter models
    measure 60 linear linear --filter llama-decoding --set m=1
    measure 60 many-tables embedding --peers --filter short --set bits=4 --set dim=64
    measure 90 kernels kernels --full
}

# run_command NAME [FOLDER]
run_command() {
    output_folder=$PWD/build/gpu
    [[ ! -v 2 ]] || output_folder=$(cd "${RIDGE_CALLER:-.}" && realpath -m "$2")
    begin_steps "$output_folder/$1.log" || return 2
    "$1_on_gpu" || failed=1
    end_steps
}

export PATH=$PATH:/usr/local/cuda/bin PYTHONUNBUFFERED=1 PYTHONDONTWRITEBYTECODE=1
case "$#:${1-}" in
[12]:kit) make_kit "${@:2}" ;;
[12]:test | [12]:sanitize | [12]:bench) run_command "$@" ;;
0:)
    status=0
    for name in test sanitize bench; do
        run_command "$name" || status=1
    done
    exit $status
    ;;
*) say "usage: ./run gpu [kit [ARCHITECTURE] | test [FOLDER] | sanitize [FOLDER] | bench [FOLDER]]" && exit 2 ;;
esac
