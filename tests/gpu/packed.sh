#!/bin/bash
# packed.sh BUILD: the archive is small, and runs on its own libraries and glibc.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$here/pack" "$1" "$scratch/archive"
(($(stat --format %s "$scratch/archive") < 60 << 20))
tar --extract --file "$scratch/archive" --directory "$scratch"

ONLY='*plan*' LD_DEBUG=libs LD_DEBUG_OUTPUT=$scratch/loaded "$scratch/colld-gpu/run" test
"$scratch/colld-gpu/run" bench 1 | grep -E '^ +4 +1024( +[0-9.]+){4}$'

sed -n 's/.*calling init: //p' "$scratch"/loaded.* | sort -u >"$scratch/libraries"
grep -F "$scratch/colld-gpu/lib/libucp.so" "$scratch/libraries"
# The shell has libraries of its own, and UCX loads whichever optional modules it finds.
if grep -E '/lib(colld|ucp|ucs|event|sodium|systemd|protobuf-c|hwloc|cmocka)[-_.]' "$scratch/libraries" | grep -vF "$scratch/"; then
    exit 1
fi
