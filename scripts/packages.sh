# shellcheck shell=bash
# The distribution's packages that weir needs, and how to install them. Sourced by other scripts.

# shellcheck disable=SC2034
{
  build_packages=(
    ca-certificates ccache cmake g++ mold ninja-build pkg-config
    "libboost-dev>=1.81|libboost1.81-dev"
    "libboost-program-options-dev>=1.81|libboost-program-options1.81-dev"
    "libboost-url-dev>=1.81|libboost-url1.81-dev"
    libcurl4-openssl-dev libfmt-dev libjs-chart.js libmimalloc-dev librdkafka-dev libre2-dev
    libsimdjson-dev libspdlog-dev libssl-dev nlohmann-json3-dev prometheus-cpp-dev zlib1g-dev
    libcctz-dev tzdata
    libisal-dev libkrb5-dev liblz4-dev libsnappy-dev libxxhash-dev libzstd-dev
  )
  test_packages=(
    curl default-jdk-headless groff-base kcat libgmock-dev libgtest-dev librapidcheck-dev maven openssl
    "promtool>=2|prometheus" python3 python3-pytest
    prometheus-alertmanager
    chromium chromium-driver python3-selenium
    krb5-admin-server krb5-kdc krb5-user libfaketime python3-cryptography python3-jwt
  )
  packaging_packages=(dpkg-dev file python3)
  lint_packages=(clang-format-19 clang-tidy-22 python3-venv shellcheck)
  sanitizer_packages=(clang-19 libclang-rt-19-dev)
}

# "NAME>=VERSION|OTHER" is NAME where the distribution has it in that version, and else OTHER.
package_name() {
  if [[ $1 =~ ^(.+)\>=(.+)\|(.+)$ ]]; then
    local name=${BASH_REMATCH[1]} least=${BASH_REMATCH[2]} other=${BASH_REMATCH[3]} offered
    offered=$(LC_ALL=C apt-cache policy "$name" | awk '$1 == "Candidate:" { print $2 }')
    if [[ $offered == [0-9]* ]] && dpkg --compare-versions "$offered" ge "$least"; then
      echo "$name"
    else
      echo "$other"
    fi
  else
    echo "$1"
  fi
}

is_installed() {
  [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

missing_packages() {
  local item name
  for item in "$@"; do
    is_installed "${item##*|}" && continue
    name=$(package_name "$item")
    is_installed "$name" || echo "$name"
  done
}

install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not a system with apt. Install what corresponds to: ${*##*|}" >&2
    return
  fi
  local missing as_root=()
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "Have root run this, then try again: apt-get install ${missing[*]}" >&2
      return 1
    fi
    as_root=(sudo)
  fi
  # One repository that is down need not be one that we need.
  "${as_root[@]}" apt-get update -qq >&2 || true
  mapfile -t missing < <(missing_packages "$@")
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes \
    --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}" |
    awk '$1 == "Removing" { print "Replaced", $2 }' >&2
}
