#!/bin/sh
# Usage: setup.sh [build] [server] [tests] [python] [node] [qemu] [aarch64] [x86_64]
# Installs what is missing for those needs, with apt or Homebrew. On another system it names the packages and goes on.
set -eu

have() { command -v "$1" >/dev/null 2>&1; }
fail() { printf '%s\n' "$@" >&2; exit 1; }

have_libclang() {
    for library in "${LIBCLANG_PATH:-/nonexistent}"/libclang* /usr/lib/llvm-*/lib/libclang.so* \
        /usr/lib/libclang.so* /usr/lib64/libclang.so*; do
        [ -e "$library" ] && return 0
    done
    return 1
}

# Notes a package, by its names in Debian and in Homebrew.
want() {
    if [ "$system" = Darwin ]; then missing="$missing ${2:-$1}"; else missing="$missing $1"; fi
}

install_with_apt() {
    by_hand="Cannot install what is missing. Run this, then try again:
    sudo apt-get update && sudo apt-get install -y$missing"
    as_root=
    if [ "$(id -u)" -ne 0 ]; then
        have sudo || fail "$by_hand"
        if [ -t 0 ]; then as_root=sudo; else as_root="sudo -n"; fi
    fi
    # shellcheck disable=SC2086 # both are lists of words
    { $as_root apt-get update -qq && $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $missing; } ||
        fail "$by_hand"
    case $missing in *redis-server*)
        if [ -d /run/systemd/system ]; then
            echo "Turning off the Redis service that the package started, since it holds port 6379."
            $as_root systemctl disable --now redis-server
        fi
        ;;
    esac
}

system=$(uname -s)
server=${REDIS_SERVER:-redis-server}
missing=
for need; do
    case $need in
    build)
        have cargo || fail "Rust is missing. Install it with rustup, then run this again."
        if [ "$system" = Darwin ]; then
            xcode-select -p >/dev/null 2>&1 || fail "The C compiler is missing. Run: xcode-select --install"
        else
            have cc || want build-essential
            have_libclang || want libclang-dev
        fi
        ;;
    tests) have openssl || want openssl ;;
    server)
        have perl || want perl
        if ! have "$server"; then
            [ "$server" = redis-server ] || fail "REDIS_SERVER names no program: $server"
            want redis-server redis
        fi
        ;;
    python) python3 -c 'import ensurepip' 2>/dev/null || want python3-venv python ;;
    node) have npm || want "nodejs npm" node ;;
    qemu) have qemu-aarch64 || want qemu-user qemu ;;
    aarch64 | x86_64)
        [ "$system" = Linux ] || fail "Building for Linux on $need needs a Linux machine."
        have "$need-linux-gnu-gcc" || want "crossbuild-essential-$(echo "$need" | sed 's/aarch64/arm64/; s/x86_64/amd64/')"
        [ -d "$(rustc --print target-libdir --target "$need-unknown-linux-gnu")" ] || rustup target add "$need-unknown-linux-gnu"
        ;;
    *) fail "setup.sh: unknown need: $need" ;;
    esac
done

if [ -z "$missing" ]; then
    :
elif [ "$system" = Darwin ] && have brew; then
    echo "Installing:$missing"
    # shellcheck disable=SC2086 # it is a list of words
    brew install $missing
elif have apt-get; then
    echo "Installing:$missing"
    install_with_apt
else
    echo "These seem to be missing. If the next step fails, install your system's packages for them:$missing" >&2
fi

case " $* " in *" server "*)
    case $("$server" --version 2>/dev/null) in *" v="[1-5].* | *" v=6.0."*)
        fail "Bloomline needs Redis 6.2 or later, and $server is older. Name a newer one with" \
            "REDIS_SERVER=, or install micromamba and run:" \
            "    make run REDIS_SERVER=\$(scripts/server.sh redis-server=8.8)"
        ;;
    esac
    ;;
esac
