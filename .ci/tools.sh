# shellcheck shell=bash
# What .ci/run and .ci/extended share. Both source it from the repository's root.
source scripts/packages.sh

tools=${XDG_CACHE_HOME:-$HOME/.cache}/weir/ci

step() { printf '\n== %s (at %d s)\n' "$1" "$SECONDS"; }

install_current_librdkafka() {
  if [[ ! -e $tools/librdkafka/lib/librdkafka.so.1 ]]; then
    # The tarball takes its licence texts from the downloads, so they stay beside the prefix.
    CONDA_PKGS_DIRS=$tools/downloads \
      micromamba create --yes --quiet --prefix "$tools/librdkafka" --channel conda-forge librdkafka
  fi
  # Only librdkafka and what it needs newer: conda's other libraries must not shadow the system's.
  mkdir -p "$tools/librdkafka/only"
  ln -sf ../lib/{librdkafka.so.1,libssl.so.3,libcrypto.so.3,libsasl2.so.3} "$tools/librdkafka/only"
}

# Runs the tests that have this label on Kafka 3.9, with the current librdkafka.
test_on_other_versions() {
  LD_LIBRARY_PATH=$tools/librdkafka/only ldd build/lib/weir/kafka.so | grep "only/librdkafka"
  WEIR_KAFKA_VERSION=3.9 LD_LIBRARY_PATH=$tools/librdkafka/only scripts/test -L "$1"
}

install_python_tools() {
  python3 -m venv "$tools/python"
  "$tools/python/bin/pip" install --quiet --disable-pip-version-check -r .ci/requirements.txt
}
