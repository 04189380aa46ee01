#!/bin/sh
# From a fresh checkout, with only Python 3.11+ and pip: set up .venv, then run.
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

[ -x .venv/bin/pip ] || "${PYTHON:-python3}" -m venv .venv
PATH=$PWD/.venv/bin:$PATH
if ! cmp -s pyproject.toml ".venv/installed-for-$task"; then
    pip install --quiet --editable ".$extras"
    cp pyproject.toml ".venv/installed-for-$task"
fi

case $task in
    demo) exec cosmoloom run "$@" ;;
    test) exec pytest --numprocesses auto --maxprocesses 4 --dist loadfile "$@" ;;
    lint) ruff check && ruff format --check && mypy && lint-imports ;;
esac
