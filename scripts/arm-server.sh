#!/bin/sh
# Unpacks Debian's ARM64 Redis under target/servers, and prints the path of a program that runs it under emulation.
set -eu

cd "$(dirname "$0")/.."
folder=$PWD/target/servers/arm64
program=$folder/redis-server
if [ ! -x "$program" ]; then
    scripts/setup.sh qemu >&2
    echo "Unpacking Redis for ARM64" >&2
    mkdir -p "$folder/lists/partial" "$folder/archives/partial"
    : >"$folder/status"
    # With a state of its own, apt changes nothing on this system.
    apt() {
        apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)" \
            -o Dir::State="$folder" -o Dir::State::status="$folder/status" -o Dir::Cache="$folder" "$@" >&2
    }
    apt update
    apt install --yes --download-only --no-install-recommends redis-tools
    for package in "$folder"/archives/*.deb; do dpkg-deb --extract "$package" "$folder/root"; done
    # redis-check-rdb is the server under another name. Its check of the kernel fails under emulation.
    cp "$folder/root/usr/bin/redis-check-rdb" "$folder/root/usr/bin/redis-server"
    cat >"$program" <<'PROGRAM'
#!/bin/sh
root=$(dirname "$0")/root
[ "$1" = --version ] || set -- "$@" --ignore-warnings ARM64-COW-BUG
exec qemu-aarch64 -L "$root" "$root/usr/bin/redis-server" "$@"
PROGRAM
    chmod +x "$program"
fi
echo "$program"
