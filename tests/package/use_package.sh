#!/usr/bin/env bash
# Uses ffnn as a user would, in a folder outside the checkout.
# Usage: use_package.sh installed|TGZ|DEB|embedded|fast-math BUILD-DIRECTORY
set -euo pipefail

source_dir=$(realpath "$(dirname "$0")/../..")
build_dir=$(realpath "$2")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp -r "$source_dir/tests/package/consumer" .
unset LD_LIBRARY_PATH

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

expect_the_answer() {
    [[ $("$@") == 2.5 ]] || fail "$* did not print 2.5"
}

with_cmake() {
    cmake -S consumer -B consumer-build "$@"
    cmake --build consumer-build --parallel "$(nproc)" --target from_c from_cxx
    expect_the_answer consumer-build/from_c
    expect_the_answer consumer-build/from_cxx
}

with_pkg_config() {
    local flags strict=(-Wall -Wextra -Wpedantic -Werror)
    PKG_CONFIG_LIBDIR=$(dirname "$(find "$1" -name ffnn.pc)")
    export PKG_CONFIG_LIBDIR
    read -ra flags <<<"$(pkg-config --cflags --libs ffnn)"
    flags+=("-Wl,-rpath,$(pkg-config --variable=libdir ffnn)")
    cc -std=c99 "${strict[@]}" consumer/main.c "${flags[@]}" -o from_c
    c++ -std=c++11 "${strict[@]}" -x c++ consumer/main.c "${flags[@]}" -o from_cxx
    expect_the_answer ./from_c
    expect_the_answer ./from_cxx
    [[ $("$1/bin/ffnn" --version) == *"$(pkg-config --modversion ffnn)"* ]] ||
        fail "the command and ffnn.pc disagree on the version"
}

# The tree is moved first, so that a path fixed at installation would break.
use_tree() {
    local prefix=$work/moved library
    mv "$1" "$prefix"
    [[ $(ldd "$prefix/bin/ffnn") == *"=> $prefix/"*libffnn* ]] ||
        fail "the command does not find the library beside it"
    for library in OpenBLAS protobuf-c Jansson fast_float; do
        grep -q "^$library " "$prefix/share/doc/ffnn/THIRD-PARTY-NOTICES.txt" ||
            fail "no notice for $library"
    done
    with_pkg_config "$prefix"
    with_cmake -DFFNN_FROM=find_package -DCMAKE_PREFIX_PATH="$prefix"
    "$source_dir/docs/examples/digits/demo.sh" "$prefix/bin/ffnn"
}

pack() {
    cpack --config "$build_dir/CPackConfig.cmake" -G "$1" -B packages
}

build_with_fast_math() {
    local compiler
    compiler=$(sed -n 's/^CMAKE_C_COMPILER:[A-Z]*=//p' "$build_dir/CMakeCache.txt")
    cmake -G Ninja -S "$source_dir/tests/package/fast_math" -B fast -DFFNN_SOURCE="$source_dir" \
        -DCMAKE_C_COMPILER="$compiler" "$@"
    cmake --build fast --parallel "$(nproc)"
}

# Everything that the library in folder $1 and the command $2 compute.
print_results() {
    local isa models=("$source_dir"/tests/models/{keras,sklearn,torch}-*/model.onnx)
    for isa in baseline ""; do
        env ${isa:+FFNN_ISA=$isa} LD_LIBRARY_PATH="$1" ./print_bits "${models[@]}" \
            identity cos sin exp log erf tanh gelu softplus mish softmax log_softmax
    done
    printf '%s\n' 0.1,1e-42,NA,3 1e39,1,2,3 1,inf,2,3 |
        "$2" score "$source_dir/tests/models/sklearn-dataframe-columns/model.onnx" - \
            --no-header --on-bad-row blank --rejects rejects.csv
    cat rejects.csv
    "$2" score "$source_dir"/docs/examples/digits/digits.{onnx,csv}
}

resist_fast_math() {
    build_with_fast_math
    cc "$source_dir/tests/package/fast_math/print_bits.c" -I"$source_dir/include" \
        -L"$build_dir/lib" -lffnn -o print_bits
    print_results "$build_dir/lib" "$build_dir/bin/ffnn" >usual.txt
    print_results fast/ffnn fast/ffnn/src/cli/ffnn >fast.txt
    diff usual.txt fast.txt | head || fail "the host's flags changed results"

    # A compiler's wrapper can still have the last word.
    printf '#!/bin/sh\nexec "$@" -ffinite-math-only\n' >wrapper
    chmod +x wrapper
    if build_with_fast_math -DCMAKE_C_COMPILER_LAUNCHER="$work/wrapper" >log.txt 2>&1; then
        fail "the build went on with fast-math"
    fi
    grep -q "ffnn needs IEEE arithmetic" log.txt || fail "the build did not say why it stopped"
}

case $1 in
installed)
    cmake --install "$build_dir" --prefix "$work/prefix"
    use_tree prefix
    ;;
TGZ)
    pack TGZ
    mkdir unpacked
    tar -xf packages/ffnn-*.tar.gz -C unpacked --strip-components=1
    use_tree unpacked
    ;;
DEB)
    pack DEB
    [[ $(dpkg-deb --field packages/ffnn_*.deb Depends) == *libc6* ]] ||
        fail "the package declares no dependencies"
    dpkg-deb --extract packages/ffnn_*.deb unpacked
    use_tree unpacked/usr
    ;;
embedded)
    # Both put ffnn's objects in the same place, so it is compiled once.
    for way in FetchContent add_subdirectory; do
        with_cmake -G Ninja -DFFNN_FROM=$way -DFFNN_SOURCE="$source_dir"
        [[ ! -e consumer-build/_deps/ffnn-build/tests ]] || fail "$way brought in ffnn's tests"
        [[ ! -e consumer-build/CPackConfig.cmake ]] || fail "$way took over CPack"
    done
    ;;
fast-math) resist_fast_math ;;
*) fail "no such way to use ffnn: $1" ;;
esac
