# The steps that the scripts share. Sourcing this moves to the repository's root.
# shellcheck shell=bash
set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/.."
root=$PWD

export PIP_DISABLE_PIP_VERSION_CHECK=1 DO_NOT_TRACK=1

say() { echo "==> $*" >&2; }
die() { echo "error: $*" >&2; exit 1; }
have() { command -v "$1" >/dev/null; }

# once STAMP LOCK COMMAND...: runs COMMAND unless it has already succeeded for this LOCK.
once() {
  local stamp=$1 lock=$2 hash
  shift 2
  hash=$(cksum <"$lock")
  if [[ ! -f $stamp || $(<"$stamp") != "$hash" ]]; then
    say "installing $lock"
    "$@"
    echo "$hash" >"$stamp"
  fi
}

find_python() {
  local python
  for python in python3.11 python3 python; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$python"
      return
    fi
  done
  die "Python 3.11 or later is needed, and none is on PATH"
}

# install_venv DIR NAME: a virtual environment in DIR that holds requirements/NAME.txt.
install_venv() {
  local dir=$1 lock=requirements/$2.txt python
  if [[ ! -x $dir/bin/pip ]]; then
    python=$(find_python)
    "$python" -m venv "$dir"
  fi
  once "$dir/.$2.stamp" "$lock" "$dir/bin/python" -m pip install --quiet --no-deps -r "$lock"
}

# use_venv NAME: installs requirements/NAME.txt in .venv, and puts that first on PATH.
use_venv() {
  install_venv .venv "$1"
  export VIRTUAL_ENV=$root/.venv PATH=$root/.venv/bin:$PATH
}

build_extension() {
  have cargo || die "Rust is needed, and cargo is not on PATH"
  say "building the extension"
  maturin develop --locked
}

have_node() {
  have npm && node -e "process.exit(parseInt(process.versions.node) < $1 ? 1 : 0)" 2>/dev/null
}

# Only as root, since a test script should not ask for a password.
update_apt() { [[ $EUID == 0 ]] && have apt-get && apt-get update -qq; }

# Debian 12's is too old.
install_debian_node() {
  update_apt || return
  local version
  version=$(LC_ALL=C apt-cache policy nodejs | awk '/Candidate: [0-9]/ { print $2 }')
  dpkg --compare-versions "$version" ge "$1" || return
  say "installing Node.js from Debian's packages"
  apt-get install -qq --no-install-recommends nodejs npm
}

# use_node MAJOR: puts Node.js of at least that version on PATH.
use_node() {
  local own=$root/.counterparts/node$1
  have_node "$1" || [[ -d $own ]] || install_debian_node "$1" || true
  if ! have_node "$1"; then
    if [[ ! -x $own/bin/node ]] && have micromamba; then
      say "installing Node.js from conda-forge"
      conda_forge "$own" "nodejs=$1"
    fi
    export PATH=$own/bin:$PATH
  fi
  have_node "$1" || die "this needs Node.js $1 or later, with npm: install it, or install micromamba"
}

# The same names as in tests/support/browser/chromium.py.
have_chromium() { have chromium || have chromium-browser || have google-chrome; }

use_chromium() {
  if ! have_chromium && update_apt; then
    say "installing Chromium from Debian's packages"
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium
  fi
  have_chromium || die "the tests of the HTML report need chromium or google-chrome on PATH"
}

# use_debian PROGRAM PACKAGE: installs PACKAGE unless PROGRAM is on PATH.
use_debian() {
  if ! have "$1" && update_apt; then
    say "installing $2 from Debian's packages"
    apt-get install -qq --no-install-recommends "$2"
  fi
  have "$1" || die "this needs $1, of the package $2, on PATH"
}

# on_loopback_only COMMAND...: runs it in a network of its own. Needs ip, and root or user namespaces.
on_loopback_only() {
  local namespace=(unshare --net)
  [[ $EUID == 0 ]] || namespace+=(--map-root-user)
  "${namespace[@]}" sh -c 'ip link set lo up && exec "$@"' - "$@"
}

# conda_forge DIR PACKAGE: installs PACKAGE in DIR/bin, with the download cache beside DIR.
conda_forge() {
  micromamba create --yes --quiet --root-prefix "$(dirname "$1")/mamba" --prefix "$1" \
    --override-channels --channel conda-forge "$2"
}

# The real programs that the tests run against.
install_counterparts() {
  install_venv .counterparts/mcp1 mcp1
  install_venv .counterparts/mcp1.9 mcp1.9
  install_venv .counterparts/mcp1.12 mcp1.12
  install_venv .counterparts/pytest8 pytest8
  install_venv .counterparts/plugins plugins
  use_node 22
  once tests/counterparts/node_modules/.stamp tests/counterparts/package-lock.json \
    npm ci --prefix tests/counterparts
}

use_npm_package() {
  use_node 22
  once typescript/node_modules/.stamp typescript/package-lock.json npm ci --prefix typescript
  node typescript/scripts/generate.js
}

# build_npm_package debug|release: builds typescript/dist and typescript/addon.
build_npm_package() {
  have cargo || die "Rust is needed, and cargo is not on PATH"
  use_npm_package
  say "building the Node addon"
  cargo build --locked -p aitest-node --profile "${1/debug/dev}"
  rm -rf typescript/addon typescript/dist
  mkdir typescript/addon
  local built
  for built in "${CARGO_TARGET_DIR:-target}/$1"/{libaitest_node.so,libaitest_node.dylib,aitest_node.dll}; do
    [[ ! -f $built ]] || cp "$built" "typescript/addon/$(node -p '[process.platform, process.arch].join("-")').node"
  done
  typescript/node_modules/.bin/tsc -p typescript
  chmod +x typescript/dist/program.js
}
