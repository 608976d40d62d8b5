# Sourced by the other scripts. Environments live outside the checkout, for reuse.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/betarce_plugins
mkdir -p "$cache"

# Print the path of a Python of version $1, making one with micromamba if there is none.
find_python() {
    local made=$cache/python-$1 candidate
    for candidate in "python$1" "$(pyenv root 2>/dev/null)"/versions/"$1".*/bin/python "$made/bin/python"; do
        "$candidate" -c 'import sys; print(sys.executable)' 2>/dev/null && return
    done
    if ! command -v micromamba >/dev/null; then
        echo "Python $1 was not found. Install it with pyenv, or install micromamba." >&2
        return 1
    fi
    micromamba create --yes --quiet --prefix "$made" --channel conda-forge "python=$1" pip >&2
    echo "$made/bin/python"
}
