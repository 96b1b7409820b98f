# shellcheck shell=bash disable=SC2034 # the lists are used by the script that sources this
# The system packages that ./dev needs, by their Debian and Ubuntu names.

# What does not come as such a package goes here.
peers=${SONDE_PEERS:-${XDG_CACHE_HOME:-$HOME/.cache}/sonde/peers}

build_packages=(
  g++ cmake ninja-build pkg-config
  libabsl-dev libcapstone-dev libcli11-dev libcpp-httplib-dev libdw-dev libelf-dev libisal-dev
  libfmt-dev libgmock-dev libgtest-dev libiberty-dev liblzma-dev libprotozero-dev libsimdjson-dev
  libzstd-dev libbenchmark-dev libdebuginfod-dev
)

# Ubuntu ties perf to the running kernel, and has Firefox only as a snap. Without them, the tests
# that need them are skipped.
perf_package=()
firefox_package=()
if grep -qs '^ID=debian' /etc/os-release; then
  perf_package=(linux-perf)
  firefox_package=(firefox-esr)
fi

# Its name changed after Debian 12 and Ubuntu 24.04.
mimalloc_package=libmimalloc3
if grep -qsE '^VERSION_CODENAME=(bookworm|jammy|noble)' /etc/os-release; then
  mimalloc_package=libmimalloc2.0
fi

packaging_packages=(dpkg-dev patchelf llvm-dev)
test_packages=(
  python3 python3-pytest python3-pytest-xdist clang lld llvm mold binutils dwz elfutils debuginfod
  libc6-dbg xz-utils iproute2 trace-cmd git make chromium libjemalloc2 "$mimalloc_package" libunwind8
  bash-completion zsh fish groff-base patch ccache time musl-tools strace gdb default-jdk-headless
  redis-server redis-tools postgresql heaptrack google-perftools zstd python3-websocket libclang-rt-dev
  "${packaging_packages[@]}" "${perf_package[@]}" "${firefox_package[@]}"
)
sanitizer_packages=(python3 python3-pytest binutils clang libclang-rt-dev lld llvm)
lint_packages=(python3 clang-format flake8 mypy shellcheck llvm-dev g++-aarch64-linux-gnu)
bench_packages=(
  python3 python3-dbg binutils make nodejs redis-server sqlite3 xz-utils default-jdk-headless
  "${perf_package[@]}"
)
# For the tests that run a virtual machine, or code for another processor.
emulation_packages=(
  qemu-system-x86 busybox-static cpio qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
)
aarch64_packages=(g++-aarch64-linux-gnu mmdebstrap qemu-system-arm qemu-user)

# Debian's TypeScript and ESLint are too old for src/page, and it has no axe-core, so they
# come from npm.
install_page_checkers() {
  # Node.js from elsewhere has its own npm, with which the package would conflict.
  command -v npm >/dev/null || install_missing nodejs npm
  [ ! node_modules/.package-lock.json -nt package-lock.json ] || return 0
  echo "Installing: the packages of package-lock.json, in node_modules" >&2
  npm ci --ignore-scripts --no-audit --no-fund --loglevel=error >&2
}

install_missing() {
  command -v dpkg-query >/dev/null || return 0 # elsewhere, CMake names what is missing
  local package missing=() as_root=()
  for package in "$@"; do
    dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' ||
      missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  [ "$(id -u)" -eq 0 ] || as_root=(sudo)
  if [ ${#as_root[@]} -gt 0 ] && ! command -v sudo >/dev/null; then
    echo "Packages are missing, and there is no sudo. As root: apt-get install ${missing[*]}" >&2
    return 1
  fi
  echo "Installing: ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}
