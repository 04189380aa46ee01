#!/bin/sh
# From a fresh checkout, with only Python 3.11 to 3.13 and pip: set up .venv, then run.
#
#   ./go demo [snakemake arguments]    run the workflow; with no config, the demo
#   ./go test [pytest arguments]       run the tests
#   ./go lint                          check style, types and the direction of imports
set -eu
cd "$(dirname "$0")"
task=${1:-}
case $task in
    demo) extras= ;;
    test | lint) extras="[$task]" ;;
    *) sed -n '2,6s/^# \{0,1\}//p' "$0" >&2; exit 2 ;;
esac
shift

if [ ! -x .venv/bin/pip ]; then
    # From Python 3.14, Snakemake's dependency `immutables` has no wheel and must be compiled.
    newest=13
    command -v "${CC:-cc}" >/dev/null && newest=99
    suits="import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, $newest))"
    found=
    for python in "${PYTHON:-python3}" python3.13 python3.12 python3.11; do
        "$python" -c "$suits" 2>/dev/null && found=$python && break
        [ -z "${PYTHON:-}" ] || break
    done
    if [ -z "$found" ]; then
        echo "Expected Python 3.11 to 3.13, or a later one and a C compiler. Set PYTHON to one." >&2
        exit 1
    fi
    "$found" -m venv .venv
fi
PATH=$PWD/.venv/bin:$PATH
if ! cmp -s pyproject.toml ".venv/installed-for-$task"; then
    pip install --quiet --editable ".$extras"
    cp pyproject.toml ".venv/installed-for-$task"
fi

case $task in
    demo) exec cosmoloom run "$@" ;;
    test) exec pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder "$@" ;;
    lint) ruff check && ruff format --check && mypy && lint-imports ;;
esac
