# shellcheck shell=sh
# Sourced from the checkout's root: makes .venv current and puts it first on PATH.
[ -x .venv/bin/pip ] || python3 -m venv .venv
if ! cmp -s pyproject.toml .venv/installed.toml || [ ! -f nemoclaw/_revision.py ]; then
    .venv/bin/pip install --quiet --editable '.[dev]'
    cp pyproject.toml .venv/installed.toml
fi
PATH="$PWD/.venv/bin:$PATH"
