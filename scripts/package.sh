#!/bin/sh
# Usage: package.sh VERSION
# Writes a tarball and a .deb to dist/, both from what `make install` installs.
set -eu
umask 022

version=$1
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p dist

name=bloomline-$version-linux-$(uname -m)
make --no-print-directory install DESTDIR="$stage/tar" PREFIX=/usr/local >/dev/null
mv "$stage/tar/usr/local" "$stage/$name"
tar --create --gzip --owner=0 --group=0 --file "dist/$name.tar.gz" --directory "$stage" "$name"
echo "dist/$name.tar.gz"

root=$stage/deb
make --no-print-directory install DESTDIR="$root" PREFIX=/usr >/dev/null
mv "$root/usr/share/doc/bloomline/LICENSE" "$root/usr/share/doc/bloomline/copyright"
glibc=$(objdump -T "$root/usr/lib/bloomline/libbloomline.so" "$root/usr/bin/bloomline" | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -n 1)
architecture=$(dpkg --print-architecture)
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
