#!/bin/sh
# The entry point of the container image. It has the server load Bloomline, and hands over to the base image's own.
set -euf

case ${1-} in
'' | -* | *.conf) if command -v valkey-server >/dev/null; then set -- valkey-server "$@"; else set -- redis-server "$@"; fi ;;
esac
case $1 in *-server)
    # A module that is loaded twice stops the server, and CONFIG REWRITE puts its line in the file.
    if { echo "$*"; [ ! -f "${2-}" ] || grep -i '^ *loadmodule' "$2"; } | grep -q libbloomline; then
        [ -z "${BLOOMLINE_ARGS-}" ] || echo "BLOOMLINE_ARGS is not used, because the configuration has its own loadmodule line." >&2
    else
        # shellcheck disable=SC2086 # it is a list of words
        set -- "$@" --loadmodule /usr/local/lib/bloomline/libbloomline.so ${BLOOMLINE_ARGS-}
    fi
    ;;
esac
exec docker-entrypoint.sh "$@"
