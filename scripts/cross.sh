#!/bin/sh
# Usage: cross.sh CPU COMMAND...
# Runs a command for which cargo can build and run Linux programs of another CPU: aarch64 or x86_64.
set -eu

cpu=$1
shift
"$(dirname "$0")/setup.sh" build "$cpu"
target=$cpu-unknown-linux-gnu
setting=CARGO_TARGET_$(echo "$target" | tr 'a-z-' 'A-Z_')
exec env CARGO_BUILD_TARGET="$target" "${setting}_LINKER=$cpu-linux-gnu-gcc" \
    "${setting}_RUNNER=qemu-$cpu -L /usr/$cpu-linux-gnu" BINDGEN_EXTRA_CLANG_ARGS="--sysroot=/usr/$cpu-linux-gnu" "$@"
