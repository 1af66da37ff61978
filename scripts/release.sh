#!/bin/sh
# Usage: release.sh COMMIT
# Builds the module of an earlier release from git history under target/releases, and prints its path.
set -eu

case ${1-} in '' | *[!0-9a-f]*) echo "Usage: release.sh COMMIT, where COMMIT is a hash such as d180fc1" >&2; exit 2 ;; esac
cd "$(dirname "$0")/.."
folder=$PWD/target/releases/$1
module=$folder/libbloomline.so
if [ ! -x "$module" ]; then
    git cat-file -e "$1^{commit}" 2>/dev/null || {
        echo "Building release $1 needs that commit, and this copy's git history lacks it." >&2
        echo "Use a full clone, or run \"git fetch --unshallow\" in a shallow one." >&2
        exit 1
    }
    echo "Building the module of $1" >&2
    rm -rf "$folder"
    mkdir -p "$folder/source"
    git archive "$1" | tar -x -C "$folder/source"
    # The build shares target/ for its dependencies. Under its own name it would overwrite today's module there.
    sed -i "/^\[lib\]/a name = \"bloomline_$1\"" "$folder/source/Cargo.toml"
    CARGO_INCREMENTAL=0 cargo build --lib --locked --manifest-path "$folder/source/Cargo.toml" --target-dir target >&2
    mv "target/debug/libbloomline_$1.so" "$module"
    rm -rf "$folder/source"
fi
echo "$module"
