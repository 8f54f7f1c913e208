#!/usr/bin/env bash
# Uses ffnn as a user would, in a folder outside the checkout.
# Usage: use_package.sh installed|TGZ|DEB|own-libraries|embedded|static|fast-math|go BUILD-DIRECTORY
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

# expect_linkage shared|static PROGRAM...: each gives the answer, and has ffnn linked in that way.
expect_linkage() {
    local program found
    for program in "${@:2}"; do
        expect_the_answer "$program"
        if [[ $(readelf --dynamic "$program") == *libffnn* ]]; then found=shared; else found=static; fi
        [[ $found == "$1" ]] || fail "$program has the $found library"
    done
}

# with_cmake shared|static CMAKE-ARGUMENT...
with_cmake() {
    cmake -S consumer -B consumer-build -DEXPECTED_TYPE="${1^^}_LIBRARY" "${@:2}"
    cmake --build consumer-build --parallel "$(nproc)"
    expect_linkage "$1" consumer-build/from_{c,cxx,hpp}
}

point_pkg_config_at() {
    PKG_CONFIG_LIBDIR=$(dirname "$(find "$1" -name ffnn.pc)")
    export PKG_CONFIG_LIBDIR
}

# with_pkg_config shared|static PKG-CONFIG-OPTION [COMPILER-OPTION...]
with_pkg_config() {
    local flags strict=(-Wall -Wextra -Wpedantic -Werror)
    read -ra flags <<<"$(pkg-config --cflags --libs "$2" ffnn)"
    cc -std=c99 "${strict[@]}" consumer/main.c "${flags[@]}" "${@:3}" -o from_c
    c++ -std=c++11 "${strict[@]}" -x c++ consumer/main.c "${flags[@]}" "${@:3}" -o from_cxx
    c++ -std=c++20 "${strict[@]}" -Wconversion -Wold-style-cast consumer/wrapper.cpp "${flags[@]}" "${@:3}" -o from_hpp
    expect_linkage "$1" ./from_{c,cxx,hpp}
}

from_cache() {
    sed -n "s/^$1:[A-Z]*=//p" "$build_dir/CMakeCache.txt"
}

# A host with its own static copies of ffnn's libraries, named before libffnn.a and after it.
with_own_libraries() {
    local archive own program models=$source_dir/tests/models
    archive=$(pkg-config --variable=libdir ffnn)/libffnn.a
    own=("$(from_cache FFNN_OPENBLAS_LIBRARY)" "$(from_cache FFNN_PROTOBUF_C_ARCHIVE)"
        "$(from_cache FFNN_JANSSON_ARCHIVE)")
    cc -c consumer/own_libraries.c -I"$(pkg-config --variable=includedir ffnn)" \
        -I"$(from_cache FFNN_OPENBLAS_INCLUDE_DIR)"
    cc own_libraries.o "$archive" "${own[@]}" -lpthread -lm -o ffnn_first
    cc own_libraries.o "${own[@]}" "$archive" -lpthread -lm -o ffnn_last
    for program in ./ffnn_{first,last}; do
        $program "$source_dir/docs/examples/digits/digits.onnx" \
            "$models/safetensors-sequential/model.safetensors" 0,relu,2,relu,4,relu,6,relu,8,relu,10
    done
}

# Each compiler line of the manual builds its example, which then prints what it should.
follow_the_manual() {
    local line lines iris=$source_dir/tests/models/sklearn-dataframe-columns/model.onnx
    cp "$source_dir"/docs/examples/{check.h,score.c,score.cpp,score.txt} .
    lines=$(grep -hE '^(cc|c\+\+) ' "$source_dir"/docs/{c-api,cpp}.md)
    while read -r line; do
        eval "$line"
        LD_LIBRARY_PATH=$(pkg-config --variable=libdir ffnn) ./a.out "$iris" 6.3 2.8 5.1 1.5 |
            diff - score.txt || fail "the manual's line gives another answer: $line"
    done <<<"$lines"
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
    point_pkg_config_at "$prefix"
    [[ $("$prefix/bin/ffnn" --version) == *"$(pkg-config --modversion ffnn)"* ]] ||
        fail "the command and ffnn.pc disagree on the version"
    with_pkg_config shared --print-errors "-Wl,-rpath,$(pkg-config --variable=libdir ffnn)"
    with_pkg_config static --static -static
    follow_the_manual
    with_cmake shared -DFFNN_FROM=find_package -DCMAKE_PREFIX_PATH="$prefix"
    with_cmake static -DBUILD_SHARED_LIBS=OFF
    "$source_dir/docs/examples/digits/demo.sh" "$prefix/bin/ffnn"
}

# Both ways put ffnn's objects in the same place, so it is compiled once.
embed() {
    local way built=consumer-build/_deps/ffnn-build
    for way in FetchContent add_subdirectory; do
        with_cmake shared -G Ninja -DFFNN_FROM=$way -DFFNN_SOURCE="$source_dir" -UBUILD_SHARED_LIBS
        [[ ! -e $built/tests ]] || fail "$way brought in ffnn's tests"
        [[ ! -e consumer-build/CPackConfig.cmake ]] || fail "$way took over CPack"
        [[ ! -e $built/libffnn.a ]] || fail "$way built an archive that nobody asked for"
        rm "$built"/libffnn.so*
        with_cmake static -DBUILD_SHARED_LIBS=OFF
        [[ ! -e $built/libffnn.so ]] || fail "$way built a shared library that nobody asked for"
        rm "$built/libffnn.a"
    done
}

# With no shared library installed, the archive serves those who do not ask for it too.
install_static_alone() {
    cmake -G Ninja -S "$source_dir" -B static -DBUILD_SHARED_LIBS=OFF
    cmake --build static --parallel "$(nproc)"
    cmake --install static --prefix "$work/prefix"
    [[ ! $(find static prefix -name 'libffnn.so*') ]] || fail "there is a shared library"
    point_pkg_config_at prefix
    with_pkg_config static --print-errors
    with_cmake static -DFFNN_FROM=find_package -DCMAKE_PREFIX_PATH="$work/prefix"
    "$source_dir/docs/examples/digits/demo.sh" "$work/prefix/bin/ffnn"
}

pack() {
    ln -s "$build_dir" build
    eval "$(grep '^cpack ' "$source_dir/docs/c-api.md") -G $1"
}

build_with_fast_math() {
    export CCACHE_DISABLE=1 # no other build has these flags
    cmake -G Ninja -S "$source_dir/tests/package/fast_math" -B fast -DFFNN_SOURCE="$source_dir" \
        -DCMAKE_C_COMPILER="$(from_cache CMAKE_C_COMPILER)" "$@"
    cmake --build fast --parallel "$(nproc)"
}

# Everything that the library in folder $1 and the command $2 compute.
print_results() {
    local models=("$source_dir"/tests/models/{keras,sklearn,torch}-*/model.onnx)
    local -x FFNN_ISA=baseline
    LD_LIBRARY_PATH=$1 ./print_bits "${models[@]}" \
        identity cos sin exp log erf tanh gelu softplus mish softmax log_softmax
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

from_go() {
    local iris=$source_dir/tests/models/sklearn-dataframe-columns/model.onnx
    local example=$source_dir/docs/examples/score messages=$source_dir/tests/package/go/messages.go
    [[ ! $(gofmt -l "$example.go" "$messages") ]] || fail "gofmt would change a program"
    # Go's cache does not notice that a C header has changed.
    export GOCACHE=$work/go-cache CGO_ENABLED=1
    LD_LIBRARY_PATH=$(pkg-config --variable=libdir ffnn)
    export LD_LIBRARY_PATH
    go run "$example.go" "$iris" 6.3 2.8 5.1 1.5 | diff - "$example.txt"
    go run "$messages" "$iris"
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
own-libraries)
    cmake --install "$build_dir" --prefix "$work/prefix"
    point_pkg_config_at prefix
    with_own_libraries
    ;;
go)
    cmake --install "$build_dir" --prefix "$work/prefix"
    point_pkg_config_at "$work/prefix"
    from_go
    ;;
embedded) embed ;;
static) install_static_alone ;;
fast-math) resist_fast_math ;;
*) fail "no such way to use ffnn: $1" ;;
esac
