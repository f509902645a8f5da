#!/bin/bash
# Installs Ridge outside the checkout, removes its build, moves the installed tree, and then uses it as others
# would. Any arguments go to CMake's configure step.
set -euo pipefail
source=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'echo "install check: line $LINENO failed: $BASH_COMMAND" >&2' ERR
cd "$scratch"

cmake -S "$source" -B build -G Ninja -DRIDGE_PEERS= -DCMAKE_INSTALL_LIBDIR=lib \
    -DCMAKE_C_FLAGS="-g -fno-var-tracking" "$@" >/dev/null
cmake --build build >build.log || { cat build.log && false; }
cmake --install build --prefix "$scratch/first" >/dev/null
if [[ -e build/plugins/llvm.so ]]; then has_llvm=true; else has_llvm=false; fi
rm -rf build
mv first moved
prefix=$scratch/moved
export PKG_CONFIG_PATH=$prefix/lib/pkgconfig PATH=$prefix/bin:$PATH

echo "The libraries have a soname, export only ridge_*, and need no LLVM or GPU driver"
readelf -d "$prefix/lib/libridge.so" >dynamic
grep -q 'SONAME.*libridge\.so\.[0-9]' dynamic
test -z "$(grep -iE 'NEEDED.*(llvm|cuda|opencl|EGL)|R(UN)?PATH' dynamic)"
nm -D --defined-only -j "$prefix/lib/libridge.so" | sort >shared-names
nm -g --defined-only -j "$prefix/lib/libridge.a" | sort >static-names
test -z "$(grep -v '^ridge_' shared-names)"
diff shared-names static-names
test -z "$(grep -rlIF -e "$source" -e "$scratch" "$prefix")"

echo "The library has the interface that was released"
"$source/tests/abi/check.sh" "$prefix/lib/libridge.so"

echo "Each header compiles by itself, as C and as C++"
strict=(-Wall -Wextra -pedantic -Werror -fsyntax-only -I"$prefix/include")
for header in "$prefix"/include/ridge/*.h; do
    cc -std=c99 "${strict[@]}" -include "$header" -x c - <<<'int unused;'
    c++ -std=c++11 "${strict[@]}" -include "$header" -x c++ /dev/null
done

echo "The example builds with find_package and with pkg-config, on either library"
cp -r "$source/examples/serving" shared
cp -r shared static
sed -i 's/PRIVATE ridge::ridge/PRIVATE ridge::static/' static/CMakeLists.txt
for kind in shared static; do
    cmake -S $kind -B $kind/build -G Ninja -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
    cmake --build $kind/build >/dev/null
    $kind/build/serving tables.safetensors 3 >/dev/null
done
read -ra compiling < <(pkg-config --cflags ridge)
read -ra shared < <(pkg-config --libs ridge)
read -ra static < <(pkg-config --static --libs ridge)
c++ -std=c++17 -c shared/serving.cpp "${compiling[@]}"
c++ serving.o "${shared[@]}" -pthread -o shared/serving
c++ serving.o "${static[@]/#-lridge/-l:libridge.a}" -o static/serving
LD_LIBRARY_PATH=$prefix/lib shared/serving tables.safetensors >/dev/null
static/serving tables.safetensors >/dev/null

echo "A user's benchmark builds on libridge_main, both ways"
mkdir benchmark
cp "$source/examples/benchmark/cube.c" benchmark
cat >benchmark/CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.16)
project(cube C)
find_package(ridge REQUIRED)
add_executable(cube cube.c)
target_link_libraries(cube ridge::main m)
END
cmake -S benchmark -B benchmark/build -G Ninja -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
cmake --build benchmark/build >/dev/null
benchmark/build/cube --seconds 0.001 >/dev/null
read -ra flags < <(pkg-config --cflags --libs ridge-main)
cc benchmark/cube.c "${flags[@]}" -lm -o cube
LD_LIBRARY_PATH=$prefix/lib ./cube --list >/dev/null

echo "The command runs, and has a man page"
test "$(ridge --version)" = "ridge $(pkg-config --modversion ridge)"
ridge bench matmul --filter classic --set size=64 --seconds 0.01
MANWIDTH=160 man --warnings -M "$prefix/share/man" ridge >manual 2>warnings
grep -qF -- '--include-last-offset' manual
diff warnings /dev/null

if $has_llvm; then
    echo "The command and the library find their plugins, and operators run without them"
    echo 'function () { return this.thread.x }' >count.js
    ridge run count.js --output 4 -o count.npy
    cc "$source/tests/install/kernel.c" "${compiling[@]}" "${shared[@]}" -o kernel
    LD_LIBRARY_PATH=$prefix/lib ./kernel
    rm -r "$prefix/lib/ridge"
    [[ $(LD_LIBRARY_PATH=$prefix/lib ./kernel || true) == *"without llvm"* ]]
    shared/build/serving tables.safetensors 1 >/dev/null
fi
