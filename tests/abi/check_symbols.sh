#!/usr/bin/env bash
# The library exports the header's functions, a twin of each that can fail, and nothing else.
# Usage: check_symbols.sh LIBRARY HEADER
set -euo pipefail

header=$(tr '\n' ' ' <"$2")
declared=$({
    grep -oP '(?<!#define )FFNN_API [^;(]*\b\Kffnn_\w+(?=\()' <<<"$header"
    grep -oP 'FFNN_API\s+ffnn_status\s+\Kffnn_\w+' <<<"$header" | sed 's/$/_r/'
} | sort)
if [[ $1 == *.a ]]; then visible=--extern-only; else visible=--dynamic; fi
exported=$(nm $visible --defined-only "$1" | awk 'NF == 3 && $2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort)
diff --unified=0 --label header <(echo "$declared") --label library <(echo "$exported")
