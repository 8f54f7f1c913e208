# shellcheck shell=bash disable=SC2154 # the package lists are in setup.sh
# The steps of ./dev check. Each can run alone; those that name the same preset share its build.

# Steps start in this order: the long ones first, and none while it would wait for another's build.
default_steps=(test asan frameworks aarch64 clang packages clang-tidy tsan clippy bindgen
    newest-blas shared-blas safety 16-lanes oldest-sklearn newest-sklearn abi gcc go mypy fuzz-replay
    clang-format shellcheck ruff rustfmt locks)
optional_steps=(newest-packages newest-gcc fuzz coverage abi-refresh bindgen-refresh)
SKIPPED=77

# Files of the project that match the patterns, committed or not, each ended by a NUL.
project_files() {
    need git
    git ls-files -z --cached --others --exclude-standard -- "$@"
}

step_test() {
    run_test
}

step_clang-format() {
    need clang-format
    project_files '*.[ch]' '*.cc' '*.[ch]pp' | xargs -0 clang-format --dry-run --Werror
}

step_shellcheck() {
    need shellcheck git
    git grep -zlIE --untracked '^#(!.*[/ ](ba)?sh$| shellcheck shell=)' -- ':!*.md' |
        xargs -0 shellcheck --external-sources
}

step_ruff() {
    use_test_python
    ruff check .
    ruff format --check .
}

step_mypy() {
    use_test_python
    mypy
}

step_rustfmt() {
    need_rust_linters
    project_files '*Cargo.toml' | xargs -0 -n1 cargo fmt --check --manifest-path
}

step_clippy() {
    need "${test_packages[@]}"
    need_rust_linters
    build release
    cargo_on_release_build clippy --all-targets -- --deny warnings
    # The benchmark's peer needs a newer Rust than the crate does.
    if rust_is_new_enough "$(sed -n 's/^rust-version = "\(.*\)"/\1/p' bench/rust/Cargo.toml)"; then
        crate=bench/rust cargo_on_release_build clippy --locked -- --deny warnings
    else
        say "Skipped bench/rust: this cargo is too old for it"
    fi
}

# One version, since each prints the same declarations differently.
print_rust_declarations() {
    need clang
    need_rust_linters
    cargo install bindgen-cli --version 0.71.1 --locked --debug --quiet --root build/bindgen \
        --no-default-features --features runtime
    build/bindgen/bin/bindgen include/ffnn.h --rust-target 1.75 --allowlist-item '(ffnn|FFNN)_.*' \
        --blocklist-item 'FFNN_VERSION_.*' --no-prepend-enum-name --ctypes-prefix std::ffi \
        --merge-extern-blocks --no-doc-comments --no-layout-tests \
        --no-copy 'Arrow.*|ffnn_(model|session|builder|table)' --formatter none |
        rustfmt --edition 2021
}

step_bindgen() {
    print_rust_declarations | diff -u "$crate/src/sys.rs" - ||
        fail "sys.rs is not what bindgen makes of ffnn.h; run ./dev check bindgen-refresh"
}

step_bindgen-refresh() {
    local declarations
    declarations=$(print_rust_declarations)
    printf '%s\n' "$declarations" >"$crate/src/sys.rs"
}

# For presets with the release's very flags, whose objects and warnings the compiler's cache
# replays. With -Werror, everything would be compiled a second time.
build_without_warnings() {
    build release
    say "Building in build/$1"
    configure "$1"
    cmake --build "build/$1" --clean-first --parallel "$(nproc)" | tee "build/$1/build.log"
    if grep -E 'warning:| \[-W' "build/$1/build.log"; then fail "the build gave those warnings"; fi
}

step_gcc() {
    need "${test_packages[@]}"
    build_without_warnings gcc
}

step_clang() {
    need "${test_packages[@]}" clang
    build clang
    run_ctest clang --label-exclude 'safety|package|installed'
}

step_clang-tidy() {
    need "${test_packages[@]}" clang clang-tidy
    build clang # for the generated headers
    export GLIBC_TUNABLES=glibc.malloc.hugetlb=1 # the analyser's large heap is quicker on huge pages
    # formulas.c holds only tables, whose nested initialisers take clang-tidy exponential time.
    run-clang-tidy -quiet -p build/clang "^$PWD/(?!src/graph/formulas.c)(src|tests|docs|bench)/" 2>&1 |
        sed -E '/^clang-tidy|warnings? generated/d'
    # Two of the benchmark's runners need headers that only ./dev bench installs.
    project_files 'bench/race/*.c' ':!*onnxruntime*' ':!*openvino*' |
        xargs -0 -I{} clang-tidy --quiet {} -- -std=gnu11 -D_GNU_SOURCE -Iinclude -DXNNPACK_VERSION='""'
}

describe_abi() {
    need "${test_packages[@]}" abigail-tools
    build abi
    abidw --headers-dir include --drop-private-types --exported-interfaces-only \
        --drop-undefined-syms --no-architecture --no-corpus-path --no-comp-dir-path --no-elf-needed \
        --no-show-locs --short-locs --type-id-style hash --out-file "$1" build/abi/lib/libffnn.so
    grep -q "var-decl name='threads'" "$1" || fail "abidw left out the public structs"
}

# Any difference fails, even an addition, so that the baseline always guards the whole API.
step_abi() {
    describe_abi build/abi/libffnn.abi
    build release
    run_ctest release --tests-regex '^abi_'
    abidiff tests/abi/libffnn.abi build/abi/libffnn.abi ||
        fail "the ABI changed; if docs/guarantees.md allows that, run ./dev check abi-refresh"
}

step_abi-refresh() {
    describe_abi tests/abi/libffnn.abi
}

run_safety_tests() {
    need "${test_packages[@]}" locales
    build "$@"
    run_ctest "$1" --label-regex safety
}

step_safety() {
    run_safety_tests release
    use_test_python
    FFNN_BUILD_DIR=$PWD/build/release python -m pytest -q -rs tests/safety
}

step_packages() {
    need "${test_packages[@]}" dpkg-dev file
    build release
    run_ctest release --label-regex package
}

step_go() {
    need "${test_packages[@]}"
    command -v go >/dev/null || need golang-go
    build release
    tests/package/use_package.sh go build/release
}

need_sanitizers() {
    need "${test_packages[@]}" clang llvm
    need "libclang-rt-$(clang -dumpversion | cut -d. -f1)-dev"
}

build_instrumented() {
    need_sanitizers
    build "$1"
}

# Older sanitizers fail to start now and then under the address randomisation of newer kernels.
without_randomisation="setarch --addr-no-randomize"
export UBSAN_OPTIONS=print_stacktrace=1 ASAN_OPTIONS=allocator_may_return_null=1

run_sanitized() {
    build_instrumented "$1"
    launcher=$without_randomisation run_ctest "$@"
}

# run_sanitized_command PRESET RUNTIME PYTEST-ARGUMENT...: tests/cli/conftest.py fails a test on any
# report. RUNTIME is the sanitizer's shared library.
run_sanitized_command() {
    use_test_python
    stage_python_package "$1"
    FFNN_SANITIZER=$2 $without_randomisation python -m pytest -q -rs "${@:3}"
}

step_asan() {
    run_sanitized asan --label-exclude fuzz
    run_sanitized_command asan "$(clang -print-file-name="libclang_rt.asan-$(uname -m).so")" tests/cli
}

step_fuzz-replay() {
    run_sanitized asan --label-regex fuzz
}

step_tsan() {
    run_sanitized tsan --tests-regex 'concurrency|thread'
    export TSAN_OPTIONS="suppressions='$PWD/tests/cli/tsan-suppressions.txt'"
    # GCC's runtime, because Clang 14's crashes when it is preloaded.
    run_sanitized_command tsan "$(gcc -print-file-name=libtsan.so)" \
        tests/cli/test_cli_{streaming,output,compressed}.py \
        tests/cli/test_cli_parquet.py::test_{gives_the_bytes_that_csv_gives,output}
}

step_fuzz() {
    build_instrumented fuzz
    printf '%s\n' onnx safetensors csv npy |
        xargs -n1 -P"$(nproc)" tests/fuzz/fuzz.sh build/fuzz "${FFNN_FUZZ_SECONDS:-900}"
}

step_shared-blas() {
    need "${test_packages[@]}"
    build_without_warnings shared-blas
    run_ctest shared-blas --label-exclude 'package|installed'
}

# from_conda_forge PREFIX FILE PACKAGE: installs it, unless PREFIX has FILE. May skip the step.
from_conda_forge() {
    exclusively conda install_with_conda "$@"
}

install_with_conda() {
    local conda
    [[ -e $1/$2 ]] && return
    if ! conda=$(command -v micromamba || command -v mamba || command -v conda); then
        say "Skipped: taking $3 from conda-forge needs micromamba, mamba or conda"
        return "$SKIPPED"
    fi
    say "Installing $3 from conda-forge into $1"
    "$conda" create --quiet --yes --prefix "$PWD/$1" --override-channels --channel conda-forge "$3"
}

step_newest-blas() {
    from_conda_forge build/conda-openblas lib/libopenblas.a 'openblas=*=pthreads*'
    need "${test_packages[@]}" locales
    build_without_warnings newest-blas
    run_ctest newest-blas --label-exclude 'package|installed'
}

# The release is pinned, since the next one may bring new warnings.
step_newest-gcc() {
    from_conda_forge build/conda-gcc bin/g++ 'gxx=16'
    need "${test_packages[@]}" locales
    build newest-gcc
    run_ctest newest-gcc --label-exclude 'package|installed'
}

step_16-lanes() {
    need "${test_packages[@]}"
    build_without_warnings 16-lanes
    run_ctest 16-lanes --tests-regex '^test_'
}

need_cross_compiler() {
    need "${test_packages[@]}" gcc-aarch64-linux-gnu g++-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
}

step_aarch64() {
    need_cross_compiler
    unpack_arm64_packages build/aarch64-libraries libopenblas-pthread-dev libprotobuf-c-dev \
        libjansson-dev libfast-float-dev libcmocka-dev libcmocka0 zlib1g-dev libzstd-dev
    build aarch64
    # Emulation is slow. Two safety tests are no different on Arm, and the longest of the others
    # leave the portable kernels, which no Arm CPU chooses, to the native builds.
    local longest='test_(dense|short|random_graphs)$'
    export QEMU_CPU=cortex-a76
    FFNN_TEST_SKIPS_BASELINE=1 run_ctest aarch64 --tests-regex "$longest"
    run_ctest aarch64 --exclude-regex "$longest|safety_(out_of_memory|tile_heights)"
    say "Again on a CPU without integer dot products"
    QEMU_CPU=cortex-a72 run_ctest aarch64 --tests-regex '^(instruction_set|test_precision)'
}

step_frameworks() {
    need "${test_packages[@]}"
    command -v java >/dev/null || need default-jre-headless
    build release
    use_test_python
    stage_python_package release
    [[ ${FFNN_FRAMEWORKS_VENV:-} ]] ||
        uv=$(command -v uv) make_venv build/venv-frameworks \
            tests/frameworks/requirements.{lock,txt} tests/requirements.txt
    PATH=${FFNN_FRAMEWORKS_VENV:-$PWD/build/venv-frameworks}/bin:$PATH
    python -m pytest -q -rs tests/frameworks
}

# run_sklearn_tests NAME PYTHON-VERSION...: in a venv of tests/python/requirements-NAME.txt, on the
# first of those Pythons that is installed, or else on the last from conda-forge.
run_sklearn_tests() {
    local name=$1 version interpreter=
    for version in "${@:2}"; do
        "python$version" -c 'import ensurepip' &>/dev/null && interpreter=python$version && break
    done
    if [[ ! $interpreter ]]; then
        from_conda_forge "build/conda-python$version" bin/python "python=$version"
        interpreter=build/conda-python$version/bin/python
    fi
    need "${test_packages[@]}"
    build release
    use_test_python
    stage_python_package release # The extension module suits every Python from 3.10 on.
    uv=$(command -v uv) base_python=$interpreter make_venv "build/venv-$name" \
        "tests/python/requirements-$name".{lock,txt}
    "build/venv-$name/bin/python" -c 'import sklearn; print("scikit-learn", sklearn.__version__)'
    "build/venv-$name/bin/python" -m pytest -q -rs tests/python/test_sklearn*.py
}

step_oldest-sklearn() {
    local oldest
    oldest=$(sed -n 's/^sklearn = .*scikit-learn>=\([0-9.]*\).*/\1/p' pyproject.toml)
    grep -qx "scikit-learn==$oldest" tests/python/requirements-oldest-sklearn.txt ||
        fail "tests/python/requirements-oldest-sklearn.txt must pin scikit-learn==$oldest"
    run_sklearn_tests oldest-sklearn 3.10 3.11 3.12
}

step_newest-sklearn() {
    run_sklearn_tests newest-sklearn 3.14 3.13 3.12
}

# What ./dev lock would bring, without touching the locks.
step_newest-packages() {
    rm -rf build/venv-newest
    make_venv build/venv-newest /dev/null tests/frameworks/requirements.txt
    export FFNN_VENV=$PWD/build/venv-newest FFNN_FRAMEWORKS_VENV=$PWD/build/venv-newest
    run_test
    step_frameworks
}

# Every test of ./dev test and of the safety step counts.
step_coverage() {
    need locales
    build_instrumented coverage
    local build=$PWD/build/coverage
    rm -rf "$build/profiles"
    export LLVM_PROFILE_FILE=$build/profiles/%4m.profraw
    run_ctest coverage --exclude-regex safety_plugin # the profiler itself leaks at dlclose
    use_test_python
    stage_python_package coverage
    python -m pytest -q tests/python tests/cli tests/formats tests/safety

    llvm-profdata merge --sparse --output "$build/all.profdata" "$build"/profiles/*
    local subject=(--instr-profile "$build/all.profdata" "$build/lib/libffnn.so"
        --object "$build/bin/ffnn" src)
    llvm-cov report --show-region-summary=false --show-branch-summary=false "${subject[@]}"
    llvm-cov show --show-instantiations=false "${subject[@]}" |
        grep -E '^/|^ +[0-9]+\| +0\|' >"$build/unreached.txt"
    say "The unreached lines are listed in $build/unreached.txt"
}

# Many builds compile the same sources with the same flags. CMake keeps the launcher it is given.
use_compiler_cache() {
    [[ ${CMAKE_C_COMPILER_LAUNCHER:-} ]] && return
    need ccache
    command -v ccache >/dev/null || return 0
    export CMAKE_C_COMPILER_LAUNCHER="env;CCACHE_DIR=$PWD/build/ccache;CCACHE_NOHASHDIR=1;ccache"
    export CMAKE_CXX_COMPILER_LAUNCHER=$CMAKE_C_COMPILER_LAUNCHER
}

# Its last line is the step's row in the summary.
run_step() {
    local status started=$SECONDS
    say "check $1"
    # Not `if step`: in a condition, bash would carry on past the step's first failure.
    set +e
    (
        set -e
        "step_$1"
    )
    status=$?
    set -e
    case $status in
    0) status=passed ;;
    "$SKIPPED") status=SKIPPED ;;
    *) status=FAILED ;;
    esac
    printf '\n%-15s %-8s %4d s\n' "$1" $status $((SECONDS - started))
    [[ $status != FAILED ]]
}

# Most steps leave a core idle for long, so two run at once. Each prints when it ends.
run_steps() {
    local step status=0
    need util-linux
    mkdir -p build
    FFNN_STEP_LOCKS=$(mktemp -d "$PWD/build/steps.XXXXXX")
    export FFNN_STEP_LOCKS
    trap 'rm -r "$FFNN_STEP_LOCKS"' EXIT
    say "Running $# steps, with their output so far in $FFNN_STEP_LOCKS"
    # shellcheck disable=SC2016 # the inner shell expands these
    printf '%s\n' "$@" | xargs -n1 -P"${FFNN_CHECK_JOBS:-2}" bash -c '
        log=$FFNN_STEP_LOCKS/$0.log
        ./dev check "$0" &>"$log"
        status=$?
        flock "$FFNN_STEP_LOCKS" cat "$log"
        ((status == 0))' || status=1
    echo
    for step; do tail -n1 "$FFNN_STEP_LOCKS/$step.log"; done
    return $status
}

run_check() {
    local step
    if (($# == 0)); then
        # These may upgrade libc or GCC, which midway would void what the compiler's cache holds.
        need_sanitizers
        need_cross_compiler
        set -- "${default_steps[@]}"
    fi
    for step; do
        declare -F "step_$step" >/dev/null ||
            fail "no step is named $step; choose from: ${default_steps[*]} ${optional_steps[*]}"
    done
    use_compiler_cache
    export CARGO_PROFILE_DEV_DEBUG=line-tables-only CARGO_INCREMENTAL=0 # quicker from cold
    if (($# == 1)); then run_step "$1"; else run_steps "$@"; fi
}
