#!/bin/sh
# Usage: server.sh redis-server=8.8 | valkey-server=9.1
# Installs that server from conda-forge under target/servers, and prints the path of its program.
set -eu

prefix=$(cd "$(dirname "$0")/.." && pwd)/target/servers/$(echo "$1" | tr = -)
program=$prefix/bin/${1%=*}
if [ ! -x "$program" ]; then
    command -v micromamba >/dev/null || { echo "Installing $1 needs micromamba on the PATH." >&2; exit 1; }
    echo "Installing $1 from conda-forge" >&2
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$1" >&2
fi
echo "$program"
