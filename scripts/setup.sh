#!/bin/sh
# Usage: setup.sh [build] [server] [tests] [python] [node]
# Installs the Debian or Ubuntu packages that are missing for those needs, or says how to.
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

server=${REDIS_SERVER:-redis-server}
missing=
for need; do
    case $need in
    build)
        have cargo || fail "Rust is missing. Install it with rustup, then run this again."
        have cc || missing="$missing build-essential"
        have_libclang || missing="$missing libclang-dev"
        ;;
    tests) have openssl || missing="$missing openssl" ;;
    server)
        if ! have "$server"; then
            [ "$server" = redis-server ] || fail "REDIS_SERVER names no program: $server"
            missing="$missing redis-server"
        fi
        ;;
    python) python3 -c 'import ensurepip' 2>/dev/null || missing="$missing python3-venv" ;;
    node) have npm || missing="$missing nodejs npm" ;;
    *) fail "setup.sh: unknown need: $need" ;;
    esac
done

if [ -n "$missing" ]; then
    by_hand="Cannot install what is missing. Run this, then try again:
    sudo apt-get update && sudo apt-get install -y$missing"
    have apt-get || fail "$by_hand" "Without apt, install your system's packages for the same."
    as_root=
    if [ "$(id -u)" -ne 0 ]; then
        have sudo || fail "$by_hand"
        if [ -t 0 ]; then as_root=sudo; else as_root="sudo -n"; fi
    fi
    echo "Installing:$missing"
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
fi

case " $* " in *" server "*)
    case $("$server" --version) in *" v="[1-5].* | *" v=6.0."*)
        fail "Bloomline needs Redis 6.2 or later, and $server is older. Name a newer one with" \
            "REDIS_SERVER=, or install micromamba and run:" \
            "    make run REDIS_SERVER=\$(scripts/server.sh redis-server=8.8)"
        ;;
    esac
    ;;
esac
