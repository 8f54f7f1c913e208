# shellcheck shell=bash
# For ./dev: installs what a command needs, and drives CMake, CTest and Cargo.

build_packages=(gcc g++ make cmake ninja-build pkg-config libopenblas-pthread-dev
    libprotobuf-c-dev protobuf-c-compiler libjansson-dev libfast-float-dev zlib1g-dev libzstd-dev)
# shellcheck disable=SC2034 # used by dev and checks.sh
test_packages=("${build_packages[@]}" libcmocka-dev libonnx-testdata graphviz)
python_packages=(python3 python3-venv python3-dev ca-certificates)
crate=src/bindings/rust

say() {
    printf '==> %s\n' "$*" >&2
}

fail() {
    printf 'dev: %s\n' "$*" >&2
    exit 1
}

# exclusively NAME COMMAND...: while steps run side by side, one at a time does what has that name.
exclusively() {
    if [[ ${FFNN_STEP_LOCKS:-} ]]; then
        (
            flock 9
            "${@:2}" 9>&-
        ) 9>"$FFNN_STEP_LOCKS/${1//\//-}"
    else
        "${@:2}"
    fi
}

# once NAME COMMAND...: the same, and only the first does it, so nothing changes under a running test.
once() {
    exclusively "$1" unless_done "$@"
}

unless_done() {
    local mark=${FFNN_STEP_LOCKS:+$FFNN_STEP_LOCKS/${1//\//-}.done}
    [[ -e $mark ]] && return
    "${@:2}"
    [[ ! $mark ]] || touch "$mark"
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        fail "there is no sudo here; run this as root, then try again: $*"
    fi
}

refresh_package_lists() {
    [[ ${lists_are_fresh:-} ]] && return
    # One unreachable source fails the update, though the packages may come from another.
    exclusively apt as_root apt-get update -qq || say "Not every package list could be updated"
    lists_are_fresh=1
}

# need PACKAGE...: install those that are missing. Nothing is ever removed to make room.
need() {
    if ! command -v apt-get >/dev/null; then
        say "This is not Debian or Ubuntu; going on as if it had the likes of: $*"
        return
    fi
    local package missing=()
    for package; do
        dpkg-query -Wf '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "Installing with apt-get: ${missing[*]}"
    refresh_package_lists
    exclusively apt as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --yes --no-remove --no-install-recommends "${missing[@]}" >/dev/null
}

rust_is_new_enough() {
    local found
    found=$(cargo --version 2>/dev/null | cut -d' ' -f2) || return 1
    printf '%s\n' "$1" "$found" | sort --check=quiet --version-sort
}

need_rust() {
    local oldest
    oldest=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' $crate/Cargo.toml)
    rust_is_new_enough "$oldest" && return
    if command -v apt-get >/dev/null; then
        refresh_package_lists
        # Where Debian's cargo has aged, it offers a current one as cargo-web.
        if apt-cache show cargo-web &>/dev/null; then need cargo-web; else need cargo; fi
    fi
    rust_is_new_enough "$oldest" || fail "the Rust crate needs cargo $oldest or later: see https://rustup.rs"
}

need_rust_linters() {
    need_rust
    cargo clippy --version &>/dev/null && cargo fmt --version &>/dev/null && return
    if command -v rustup >/dev/null; then
        rustup component add clippy rustfmt
    elif dpkg-query -W cargo-web &>/dev/null; then
        need rust-web-clippy rustfmt-web
    else
        need rust-clippy rustfmt
    fi
}

# make_venv DIRECTORY LOCK REQUIREMENTS...: installs those lists at the versions in LOCK, unless they
# are there already. The venv is made from $base_python and filled by $uv, if those are set.
make_venv() {
    once "$1" install_into_venv "$@"
}

install_into_venv() {
    local venv=$1 file arguments=(--constraint "$2")
    shift
    cat "$@" | cmp -s - "$venv/installed.txt" && return
    need "${python_packages[@]}"
    say "Installing ${*:2} into $venv"
    for file in "${@:2}"; do arguments+=(--requirement "$file"); done
    "${base_python:-python3}" -m venv "$venv"
    if [[ ${uv:-} ]]; then # twice as quick as pip, but deaf to pip's settings
        UV_HTTP_TIMEOUT=180 "$uv" pip install --quiet --system-certs --cache-dir build/uv \
            --python "$venv" "${arguments[@]}"
    else
        # Most modules are never imported, so compiling them all would be wasted time.
        "$venv/bin/python" -m pip install --quiet --no-compile "${arguments[@]}"
    fi
    cat "$@" >"$venv/installed.txt"
}

use_test_python() {
    [[ ${FFNN_VENV:-} ]] || make_venv build/venv tests/requirements.{lock,txt}
    PATH=${FFNN_VENV:-$PWD/build/venv}/bin:$PATH
    # The tests start Python hundreds of times, and each would compile all that it imports.
    unset PYTHONDONTWRITEBYTECODE
    export PYTHONPYCACHEPREFIX=$PWD/build/pycache
    # NumPy's and PyTorch's idle threads would spin, and take the cores from other steps.
    export OPENBLAS_THREAD_TIMEOUT=4 OMP_WAIT_POLICY=passive
}

# configure PRESET [CMAKE-ARGUMENT...]: CMake's chatter is shown only if it fails.
configure() {
    mkdir -p "build/$1"
    cmake --preset "$@" >"build/$1/configure.log" || {
        cat "build/$1/configure.log"
        return 1
    }
}

build() {
    once "build-$1" configure_and_build "$@"
}

configure_and_build() {
    say "Building in build/$1"
    # No other build has the flags of these, so a cache would only slow them.
    [[ $1 == release ]] || local -x CCACHE_DISABLE=1
    configure "$@"
    cmake --build "build/$1" --parallel "$(nproc)"
}

# run_ctest PRESET [CTEST-ARGUMENT...]: through $launcher, if that is set.
run_ctest() {
    ${launcher:-} ctest --test-dir "build/$1" --parallel "$(nproc)" \
        --output-on-failure --no-tests=error "${@:2}"
}

# Make the Python package, on this preset's library, and point the Python tests at both.
stage_python_package() {
    export FFNN_BUILD_DIR=$PWD/build/$1
    export PYTHONPATH=$FFNN_BUILD_DIR/python
    once "python-$1" build_python_package
}

build_python_package() {
    cmake -S src/bindings/python -B "$PYTHONPATH" --log-level=WARNING \
        -DFFNN_BUILD_DIR="$FFNN_BUILD_DIR" -DPython_EXECUTABLE="$(command -v python)"
    cmake --build "$PYTHONPATH"
}

cargo_on_release_build() {
    local build=$PWD/build/release
    FFNN_LIB_DIR=$build/lib LD_LIBRARY_PATH=$build/lib CARGO_TARGET_DIR=$build/rust \
        cargo "$1" --manifest-path $crate/Cargo.toml "${@:2}"
}

# Unpack arm64 packages into a folder. Apt gets a state of its own, so the host's is not touched.
unpack_arm64_packages() {
    local folder=$PWD/$1 deb
    shift
    echo "$*" | cmp -s - "$folder/unpacked.txt" && return
    say "Unpacking for arm64 into $folder: $*"
    local state=$folder/apt
    mkdir -p "$state/lists/partial"
    touch "$state/status"
    local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state"
        -o APT::Sandbox::User="$(id -un)")
    # shellcheck source=/dev/null
    source /etc/os-release
    if [[ $ID == ubuntu ]]; then # which keeps Arm in another archive
        echo "deb http://ports.ubuntu.com/ubuntu-ports $VERSION_CODENAME main universe" >"$state/sources.list"
        apt+=(-o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=/dev/null)
    fi
    "${apt[@]}" update || say "Not every package list could be updated"
    (cd "$state" && "${apt[@]}" download "$@")
    for deb in "$state"/*.deb; do dpkg-deb --extract "$deb" "$folder"; done
    rm -r "$state"
    echo "$*" >"$folder/unpacked.txt"
}
