#!/bin/sh
# The entry point of the container image. It has the server load Bloomline, and hands over to the base image's own.
set -euf

case ${1-} in
'' | -* | *.conf) if command -v valkey-server >/dev/null; then set -- valkey-server "$@"; else set -- redis-server "$@"; fi ;;
esac
case $1 in *-server)
    # A module that is loaded twice stops the server, and CONFIG REWRITE puts this line in the file.
    if ! grep -qsi '^ *loadmodule .*libbloomline' -- "${2:-/dev/null}"; then
        # shellcheck disable=SC2086 # it is a list of words
        set -- "$@" --loadmodule /usr/local/lib/bloomline/libbloomline.so ${BLOOMLINE_ARGS-}
    fi
    ;;
esac
exec docker-entrypoint.sh "$@"
