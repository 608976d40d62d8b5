# Sourced by the other scripts. Large environments live outside the checkout, for reuse.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/betarce_plugins
mkdir -p "$cache"
# Many containers set this, and uv installs no bytecode. Every test process and worker would then
# compile all that it imports, which takes longer than the import.
unset PYTHONDONTWRITEBYTECODE

# Print the path of a Python of version $1. conda-forge's comes first: it is built with
# optimizations that pyenv leaves out, and the tests take a tenth to a quarter less time on it.
find_python() {
    local made=$cache/python-$1 candidate
    if [ ! -x "$made/bin/python" ] && command -v micromamba >/dev/null; then
        micromamba create --yes --quiet --prefix "$made" --channel conda-forge "python=$1" pip >&2 ||
            rm -rf "$made"
    fi
    for candidate in "$made/bin/python" "python$1" "$(pyenv root 2>/dev/null)"/versions/"$1".*/bin/python; do
        "$candidate" -c 'import sys; print(sys.executable)' 2>/dev/null && return
    done
    echo "Python $1 was not found. Install it with pyenv, or install micromamba." >&2
    return 1
}

# Make the environment $1 on Python $2. One from another build of that version keeps its packages.
make_environment() {
    local python
    python=$(find_python "$2")
    [ "$1/bin/python" -ef "$python" ] && return
    rm -f "$1"/bin/python*
    "$python" -m venv "$1"
}

# Make the environment $1 from the Python $2 if it is new, and install the other arguments into it.
install_into() {
    [ -x "$1/bin/python" ] || "$2" -m venv "$1"
    [ -x "$cache/uv/bin/uv" ] || { python3 -m venv "$cache/uv" && "$cache/uv/bin/pip" install --quiet uv; }
    "$cache/uv/bin/uv" pip install --quiet --python "$1/bin/python" "${@:3}"
}
