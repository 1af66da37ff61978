#!/bin/sh
# Usage: package.sh VERSION CPU
# Writes a tarball and a .deb for x86_64 or aarch64 to dist/, both from what `make install` installs.
set -eu
umask 022

version=$1 cpu=$2
case $cpu in
x86_64) architecture=amd64 ;;
aarch64) architecture=arm64 ;;
*) echo "CPUS takes x86_64 and aarch64, not $cpu." >&2; exit 2 ;;
esac
if [ "$(uname -sm)" = "Linux $cpu" ]; then
    built=target/release
    make --no-print-directory build
else
    built=target/$cpu-unknown-linux-gnu/release
    scripts/cross.sh "$cpu" cargo build --release --locked
fi
install_to() { make --no-print-directory install BUILT="$built" DESTDIR="$1" PREFIX="$2" >/dev/null; }

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p dist

name=bloomline-$version-linux-$cpu
install_to "$stage/tar" /usr/local
mv "$stage/tar/usr/local" "$stage/$name"
tar --create --gzip --owner=0 --group=0 --file "dist/$name.tar.gz" --directory "$stage" "$name"
echo "dist/$name.tar.gz"

root=$stage/deb
install_to "$root" /usr
mv "$root/usr/share/doc/bloomline/LICENSE" "$root/usr/share/doc/bloomline/copyright"
glibc=$(readelf --version-info "$root/usr/lib/bloomline/libbloomline.so" "$root/usr/bin/bloomline" | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -n 1)
mkdir "$root/DEBIAN"
cat >"$root/DEBIAN/control" <<CONTROL
Package: bloomline
Version: $version
Architecture: $architecture
Maintainer: The Bloomline authors
Section: database
Priority: optional
Depends: libc6 (>= ${glibc#GLIBC_}), libgcc-s1
Suggests: redis-server (>= 5:6.2) | valkey-server
Description: scalable Bloom filters for Redis and Valkey
 A module that replaces RedisBloom, and the program bloomline, which loads
 files into its filters and checks other files against them.
 To load it, add "loadmodule /usr/lib/bloomline/libbloomline.so" to redis.conf.
CONTROL
deb=dist/bloomline_${version}_$architecture.deb
dpkg-deb --root-owner-group -Zxz --build "$root" "$deb" >/dev/null
echo "$deb"
