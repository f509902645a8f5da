# shellcheck shell=bash
# Installing what Ridge needs. Sourced, from the root of the repository, by the scripts that need it.
# Debian's packages go on the system; all else goes under build/prefix.

prefix=$PWD/build/prefix

say() {
    echo "run: $*" >&2
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs whatever is missing of the named lists in packages/. Without apt or root, says what to install.
install_debian() {
    local list package missing=()
    for list; do
        while read -r package; do
            [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
        done < <(grep -v '^#' "packages/$list.txt")
    done
    ((${#missing[@]})) || return 0
    if ! command -v apt-get >/dev/null || { ((EUID != 0)) && ! sudo -v 2>/dev/null; }; then
        say "going on without these Debian packages, which root must install: ${missing[*]}"
        return 0
    fi
    say "installing Debian packages: ${missing[*]}"
    as_root apt-get update -qq >&2
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Makes build/prefix/NAME from the conda-forge packages that follow. Fails if there is no micromamba.
install_conda() {
    local name=$1
    shift
    [[ $(cat "$prefix/$name/wanted" 2>/dev/null) != "$*" ]] || return 0
    if ! command -v micromamba >/dev/null; then
        say "micromamba is needed to install $* from conda-forge; see https://mamba.readthedocs.io"
        return 1
    fi
    say "installing from conda-forge into build/prefix/$name: $*"
    rm -rf "${prefix:?}/$name" build/build.ninja
    micromamba create -y -q -p "$prefix/$name" --override-channels -c conda-forge "$@" >&2 &&
        echo "$*" >"$prefix/$name/wanted"
}

# The newest Python, with PyTorch.
install_torch() {
    install_conda python-torch numpy pip pytest pytorch-cpu safetensors transformers
}

# The tools of package.json, into node_modules.
install_node_tools() {
    [[ node_modules/.package-lock.json -nt package-lock.json ]] || npm ci --ignore-scripts --no-audit --no-fund >&2
}

# Downloads Debian packages for an architecture into a folder, without adding the architecture to the system:
# download_debian ARCHITECTURE FOLDER PACKAGE...
download_debian() {
    local folder=$2 state
    state=$(mktemp -d)
    local apt=(apt-get -qq -oAPT::Architecture="$1" -oAPT::Architectures="$1" -oAPT::Sandbox::User="$(id -un)"
        -oDir::State::Lists="$state/lists" -oDir::Cache="$state/cache")
    mkdir -p "$state/lists/partial" "$state/cache" "$folder"
    "${apt[@]}" update >&2 && (cd "$folder" && "${apt[@]}" download "${@:3}" >&2)
    local status=$?
    rm -rf "$state"
    return $status
}

# Unpacks them into build/prefix/NAME instead: unpack_debian ARCHITECTURE NAME PACKAGE...
unpack_debian() {
    local root=$prefix/$2 package
    [[ $(cat "$root/done" 2>/dev/null) != "${*:3}" ]] || return 0
    say "unpacking Debian's packages into build/prefix/$2: ${*:3}"
    download_debian "$1" "$root/packages" "${@:3}" || return
    for package in "$root"/packages/*.deb; do
        dpkg -x "$package" "$root"
    done
    rm -rf "$root/packages" build/build.ninja
    echo "${*:3}" >"$root/done"
}

install_arm64_libraries() {
    local packages
    mapfile -t packages < <(grep -hv '^#' packages/arm64*.txt)
    unpack_debian arm64 arm64 "${packages[@]}"
}

# The headers that the stand-in drivers of tests/gpu are written against, and NVIDIA's compiler.
install_gpu_toolkits() {
    [[ $(uname -m) == x86_64 ]] || return 0
    [[ -e /usr/local/cuda/include/cuda.h ]] || install_conda cuda cuda-nvrtc-dev cuda-cudart-dev ||
        say "going on without the tests of the CUDA backend"
    unpack_debian amd64 hip-headers libamdhip64-dev || say "going on without the tests of the HIP backend"
}

# Configures a preset the first time, and builds the targets that follow, or all. Quiet unless it fails.
build_preset() {
    local preset=$1 folder=build/$1 log
    shift
    [[ $preset != release ]] || folder=build
    if [[ ! -e $folder/build.ninja ]]; then
        say "building into $folder"
        log=$(cmake --preset "$preset" 2>&1) || { echo "$log" >&2 && return 1; }
    fi
    if [[ -t 2 ]]; then
        ninja -C "$folder" -n "$@" | grep -q 'no work to do' || ninja -C "$folder" "$@" >&2
    else
        log=$(ninja -C "$folder" "$@" 2>&1) || { echo "$log" >&2 && return 1; }
    fi
}
