# shellcheck shell=bash disable=SC2154 # the package lists are in setup.sh
# ./dev lock. Each NAME.lock pins what NAME.txt asks for, and all that this needs, for every Python.

# For each NAME, what its resolution needs besides NAME.txt. One lock serves both of the benchmark's
# lists, since they share an environment.
declare -A lock_arguments=(
    [tests/requirements]="--python-version 3.10"
    [tests/frameworks/requirements]="--python-version 3.10"
    [tests/python/requirements-oldest-sklearn]="--python-version 3.10"
    [tests/python/requirements-newest-sklearn]="--python-version 3.12"
    [bench/requirements]="--python-version 3.11 bench/requirements-frameworks.txt"
    [bench/requirements-xnnpack]="--python-version 3.11 --no-deps")

# write_lock NAME UV-ARGUMENT...
write_lock() {
    local arguments
    read -ra arguments <<<"${lock_arguments[$1]}"
    say "Resolving $1.lock"
    # A release counts for a Python only if it has a wheel for it. PySpark never has one.
    build/venv-uv/bin/uv pip compile --quiet --universal --no-annotate --only-binary :all: \
        --no-binary pyspark --custom-compile-command "./dev lock" --output-file "$1.lock" \
        "$1.txt" "${arguments[@]}" "${@:2}" >/dev/null
}

# run_lock [--keep] [tests|bench]
run_lock() {
    local name upgrade=(--upgrade)
    if [[ ${1:-} == --keep ]]; then
        upgrade=()
        shift
    fi
    [[ $* =~ ^(tests|bench|)$ ]] || fail "usage: ./dev lock [--keep] [tests|bench]"
    need "${python_packages[@]}"
    python3 -m venv build/venv-uv
    build/venv-uv/bin/python -m pip install --quiet --upgrade uv
    for name in "${!lock_arguments[@]}"; do
        if [[ $name == "$*"* ]]; then write_lock "$name" "${upgrade[@]}"; fi
    done
    if [[ $* != tests && ${upgrade[*]} ]]; then
        need_rust
        cargo update --quiet --manifest-path bench/rust/Cargo.toml
        date -u +%F >bench/peers-updated.txt
    fi
}

# A package that a list names and its lock does not would be installed at its newest.
step_locks() {
    local name list package
    for name in "${!lock_arguments[@]}"; do
        for list in "$name.txt" ${lock_arguments[$name]}; do
            [[ $list == *.txt ]] || continue
            grep -o '^[[:alnum:]][[:alnum:]_-]*' "$list" | while read -r package; do
                grep -qi "^${package//_/-}==" "$name.lock" ||
                    fail "$name.lock lacks $package: run ./dev lock --keep"
            done
        done
    done
}
