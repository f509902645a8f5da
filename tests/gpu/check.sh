#!/bin/bash
# The tests of the GPU backends that are too slow for `./run test`, which must have built everything first:
#   check.sh hip         AMD's own compiler and runtime
#   check.sh rehearsal   `./run gpu`, with the kit, on the stand-in driver
# With no argument it runs both at once.
set -euo pipefail
trap 'echo "GPU check: line $LINENO failed: $BASH_COMMAND" >&2' ERR
cd "$(dirname "$0")/../.."
# shellcheck source=scripts/setup.sh
source scripts/setup.sh
source=$PWD

check_hip() {
    install_conda hip hip-runtime-amd
    echo "AMD's runtime has every function that Ridge calls"
    [[ $(LD_LIBRARY_PATH=$prefix/hip/lib HIP_VISIBLE_DEVICES=-1 build/ridge devices) =~ \
        "AMD's HIP runtime"(": it did not start"|" sees no GPU") ]]
    echo "Every kernel compiles for gfx90a and gfx1100 without spills"
    LD_LIBRARY_PATH=$source/build/stand_in:$prefix/hip/lib build/test_hip_compilation
}

# Makes $scratch look like the machine that the kit is for. Nothing here needs privileges.
make_bare_machine() {
    mkdir "$scratch/bin" "$scratch/ridge" "$scratch/ridge/build"
    git ls-files -z --cached --others --exclude-standard | tar --null -T - --ignore-failed-read -c | tar -x -C "$scratch/ridge"
    cp -r build/gpu-kit "$scratch/ridge/build"
    (($(du -sm "$scratch/ridge" | cut -f1) < 64))

    # No program that downloads, and no Node. Its Python has PyTorch, and its compute-sanitizer finds nothing.
    ln -s /usr/bin/* "$scratch/bin"
    (cd "$scratch/bin" && rm -f apt* curl wget git pip* npm npx node nodejs micromamba python3 compute-sanitizer)
    printf '#!/bin/sh\nexec "%s" "$@"\n' "$prefix/python-torch/bin/python" >"$scratch/bin/python3"
    printf '#!/bin/sh\nshift 6\nexec "$@"\n' >"$scratch/bin/compute-sanitizer"
    chmod +x "$scratch/bin/python3" "$scratch/bin/compute-sanitizer"

    # Neither CMake nor the loader finds the system's copies of the kit's libraries, or LLVM.
    local ignored=(/usr/include {,/usr}/lib/*-linux-gnu /usr/lib/llvm-*/{include,lib})
    echo "set(CMAKE_IGNORE_PATH ${ignored[*]})" >"$scratch/hide.cmake"
    local hidden='?(/usr)/lib?(/*)/lib@(cmocka.so|cpuinfo.so|hwloc.so|jansson.so|png16.so|LLVM)*'
    cc -shared -fPIC -DHIDDEN="\"$hidden\"" tests/install/hidden_libraries.c -o "$scratch/hide.so"
    # Most of a build's time goes on files that need nothing from the kit, and those have been compiled already.
    cat >"$scratch/reuse" <<EOF
#!/bin/bash
[[ \$* =~ -o\ ([^\ ]*(/src/compiler/|_avx|_portable)[^\ ]*\.o) && -e "$source/build/\${BASH_REMATCH[1]}" ]] || exec "\$@"
cp "$source/build/\${BASH_REMATCH[1]}" "\${BASH_REMATCH[1]}" && : >"\${BASH_REMATCH[1]}.d"
EOF
    chmod +x "$scratch/reuse"
    # Where namespaces are allowed, the network is gone too.
    offline=(unshare --map-root-user --net)
    "${offline[@]}" true 2>/dev/null || offline=()
}

# on_bare_machine [NAME=VALUE...] COMMAND...
on_bare_machine() {
    "${offline[@]}" env -i -C "$scratch/ridge" HOME="$scratch" PATH="$scratch/bin" LD_AUDIT="$scratch/hide.so" \
        CMAKE_TOOLCHAIN_FILE="$scratch/hide.cmake" CMAKE_C_COMPILER_LAUNCHER="$scratch/reuse" \
        PYTHONPATH="$source/tests/gpu/stand_in/python" RIDGE_GPU_SECONDS=3000 \
        LD_LIBRARY_PATH="$source/build/stand_in:$source/build/stand_in_compiler" RIDGE_GPU_REHEARSAL=1 "$@"
}

rehearse() {
    install_torch
    ./run gpu kit
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    make_bare_machine
    local out=$scratch/out command
    on_bare_machine "$source/build/ridge" --version 2>/dev/null && false

    for command in test sanitize bench; do
        echo "./run gpu $command"
        on_bare_machine ./run gpu "$command" "$out" || { tail -n 200 "$out/$command.log" && false; }
    done
    echo "No test was skipped, and no header of the kit's libraries came from the system"
    grep -E 'SKIPPED| 0 test.s. run' "$out/test.log" "$out/sanitize.log" && false
    ninja -C "$scratch/ridge/build/gpu-build" -t deps | grep -E ' /usr/include/.*(cmocka|cpuinfo|hwloc|jansson|png)' && false
    [[ $(cd "$out" && echo *) == "bench.log report.html results.tar.gz sanitize.log test.log" ]]
    [[ $(tar -xzOf "$out/results.tar.gz" results/first.json) == *'"cuda:0"'* ]]

    echo "A step that hangs is stopped, and the log says so"
    printf '#!/bin/sh\nexec sleep 600\n' >"$scratch/bin/cmake.new"
    chmod +x "$scratch/bin/cmake.new"
    mv "$scratch/bin/cmake.new" "$scratch/bin/cmake"
    on_bare_machine RIDGE_GPU_SECONDS=4 ./run gpu bench "$out" >/dev/null && false
    grep -q 'OUT OF TIME' "$out/bench.log"
}

case ${1-both} in
hip) check_hip ;;
rehearsal) rehearse ;;
both)
    check_hip &
    rehearse
    wait $!
    ;;
*) say "usage: check.sh [hip | rehearsal]" && exit 2 ;;
esac
