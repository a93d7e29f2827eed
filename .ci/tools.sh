# shellcheck shell=bash
# What .ci/run and .ci/extended share. Both source it from the repository's root.
source scripts/packages.sh

tools=${XDG_CACHE_HOME:-$HOME/.cache}/weir/ci

step() { printf '\n== %s (at %d s)\n' "$1" "$SECONDS"; }

install_python_tools() {
  python3 -m venv "$tools/python"
  "$tools/python/bin/pip" install --quiet --disable-pip-version-check -r .ci/requirements.txt
}
