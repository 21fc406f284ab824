#!/bin/sh
# Installs the nemoclaw command for this user, then hands every other argument to `nemoclaw install`.
set -eu

# Standard output belongs to nemoclaw, so that --json stays clean.
exec 3>&1 1>&2

usage() {
    cat <<'EOF'
Usage: install.sh [--from PATH|GIT-URL[#REF]] [OPTIONS OF `nemoclaw install`]

Puts nemoclaw in a private virtual environment, links it into ~/.local/bin and
runs `nemoclaw install`. It needs Python 3.10 or newer, and no sudo.

  --from PATH      install from this checkout or wheel (default: this checkout)
  --from GIT-URL   install from a repository; #REF picks a branch, tag or commit
  -h, --help       show this text

Every other option, and the whole environment, goes to `nemoclaw install`.
EOF
}

# stop STATUS WHAT-HAPPENED WHAT-TO-DO
stop() {
    printf 'error: %s\n%s\n' "$2" "$3"
    exit "$1"
}

# Prefers a Python that can make a virtual environment: Debian ships that part separately.
find_python() {
    incomplete=
    for name in python3 python3.15 python3.14 python3.13 python3.12 python3.11 python3.10 python; do
        python=$(command -v "$name") || continue
        "$python" -I -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null || continue
        "$python" -I -c 'import ensurepip, venv' 2>/dev/null && return
        incomplete=${incomplete:-$python}
    done
    [ -z "$incomplete" ] || stop 2 "$incomplete cannot make a virtual environment (no venv or ensurepip)." \
        "Install that part (Debian, Ubuntu: sudo apt install python3-venv), then run this again."
    stop 2 "No Python 3.10 or newer is on PATH." \
        "Install one (Debian, Ubuntu: sudo apt install python3-venv; macOS: brew install python)."
}

# The lock belongs to descriptor 4, so it outlives the Python that takes it and ends with this script.
lock() {
    exec 4>"$tool/lock"
    "$python" -I -c 'import fcntl; fcntl.flock(4, fcntl.LOCK_EX)' 2>/dev/null ||
        echo "note: $tool cannot be locked, so run only one installer at a time."
}

clone() {
    command -v git >/dev/null || stop 2 "--from with a URL needs git." "Install git, or give a folder."
    url=${source#git+}
    ref=HEAD
    case $url in *'#'*) ref=${url##*#} url=${url%#*} ;; esac
    source=$tool/source
    rm -rf "$source"
    {
        git init --quiet "$source" &&
            git -C "$source" fetch --quiet --depth 1 -- "$url" "$ref" &&
            git -C "$source" checkout --quiet FETCH_HEAD
    } || stop 1 "The repository could not be fetched." "Check the URL given to --from, and the network."
}

# Changes whenever a build would: with the commit, or with any file that goes into the package.
fingerprint() {
    git -C "$source" rev-parse HEAD 2>/dev/null || true
    "$python" -I - "$source" <<'EOF'
import hashlib, pathlib, sys

source = pathlib.Path(sys.argv[1])
digest = hashlib.sha256()
for path in [source, source / "pyproject.toml", *sorted(source.glob("nemoclaw/**/*"))]:
    name = path.relative_to(source)
    if path.is_file() and "__pycache__" not in name.parts and path.name != "_revision.py":
        digest.update(bytes(name) + b"\0" + path.read_bytes())
print(digest.hexdigest())
EOF
}

pip_install() {
    "$venv/bin/python" -I -m pip install --quiet --disable-pip-version-check --no-user "$@" </dev/null ||
        stop 1 "pip could not install nemoclaw; its reason is above." "Mend that, then run this again."
}

# The stamp is written last, so a run that was cut short is done again.
install_package() {
    wanted=$(fingerprint)
    stamp=$venv/installed
    if [ -x "$program" ] && [ -x "$venv/bin/python" ] && [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ]; then
        return
    fi
    echo "Installing nemoclaw into $tool"
    rm -f "$stamp"
    "$venv/bin/python" -I -m pip --version >/dev/null 2>&1 || "$python" -I -m venv --clear "$venv" ||
        stop 1 "$python could not make a virtual environment in $venv." "Mend that, then run this again."
    # pip rebuilds a folder every time, but passes over a wheel of the version that it already has.
    [ -d "$source" ] || pip_install --force-reinstall --no-deps "$source"
    pip_install "$source"
    [ -x "$program" ] || stop 1 "$source has no nemoclaw command." "Give --from a checkout of nemoclaw."
    printf '%s\n' "$wanted" >"$stamp"
}

link_command() {
    bin=$HOME/.local/bin
    link=$bin/nemoclaw
    case $(readlink "$link" || true) in
    "$program") ;;
    */nemoclaw-tool/venv/bin/nemoclaw) ln -sf "$program" "$link" || true ;; # ours, from another data folder
    *) [ -e "$link" ] || [ -L "$link" ] || { mkdir -p "$bin" && ln -s "$program" "$link"; } || true ;;
    esac
    found=$(command -v nemoclaw || true)
    if [ "$(readlink "$link" || true)" != "$program" ]; then
        echo "note: $link is not ours to write, and was left alone. Run this nemoclaw as: $program"
    elif [ -z "$found" ]; then
        echo "note: $bin is not on PATH. Add to your shell's profile: export PATH=\"\$HOME/.local/bin:\$PATH\""
    elif [ "$found" != "$program" ] && [ "$(readlink "$found" || true)" != "$program" ]; then
        echo "note: another nemoclaw, $found, comes first on PATH. Run this one as: $link"
    fi
}

source=$(dirname -- "$0")/..
# Takes our own options out of "$@" by rotating the others to its end.
left=$#
while [ "$left" -gt 0 ]; do
    case $1 in
    -h | --help) usage && exit 0 ;;
    --from=*) source=${1#--from=} ;;
    --from)
        [ "$left" -gt 1 ] || stop 2 "--from needs a value." "Give a folder, a wheel or a git URL."
        shift
        left=$((left - 1))
        source=$1
        ;;
    *) set -- "$@" "$1" ;;
    esac
    shift
    left=$((left - 1))
done

# pip is only ever given an absolute path: it would look a bare name up in a package index.
remote=
# shellcheck disable=SC2088 # shells leave the tilde of --from=~/folder as it is
case $source in
*://* | [!/.]*@*:*) remote=yes ;;
/*) ;;
'~/'*) source=$HOME/${source#??} ;;
*) source=$PWD/$source ;;
esac
[ -n "$remote" ] || [ -f "$source/pyproject.toml" ] || { [ -f "$source" ] && [ -z "${source##*.whl}" ]; } ||
    stop 2 "$source is not a checkout or a wheel of nemoclaw." "Give one, or a git URL, with --from."

case ${XDG_DATA_HOME:-} in
/*) tool=$XDG_DATA_HOME/nemoclaw-tool ;;
*) tool=$HOME/.local/share/nemoclaw-tool ;;
esac
venv=$tool/venv
program=$venv/bin/nemoclaw

find_python
{ mkdir -p "$tool" && [ -w "$tool" ]; } ||
    stop 2 "$tool cannot be written to." "Make it yours, or set XDG_DATA_HOME to another folder."
lock
[ -z "$remote" ] || clone
install_package
link_command
exec "$program" install "$@" 1>&3 3>&- 4>&-
