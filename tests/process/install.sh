#!/bin/bash
# What "meson install" lays down is enough to build and run a program, and the library stays thin.
set -euo pipefail
build=$1 source=$2 sanitizers=$3
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

meson install -C "$build" --no-rebuild --quiet --destdir "$stage"
library=$(find "$stage" -name libcolld.so.0)
collctl=$(find "$stage" -name collctl)

needed=$(readelf --dynamic "$library" | sed -n 's/.*(NEEDED).*\[\(lib[^.]*\)\..*/\1/p' | grep -v 'san$' | sort | xargs)
[[ $needed == "libc libprotobuf-c" ]] || { echo "libcolld links: $needed" && exit 1; }

exported=$(nm --dynamic --defined-only --without-symbol-versions "$library" | awk '$2 == "T" { print $3 }' | sort)
declared=$(grep -oE '\bcolld_[a-z_]+\(' "$source/client/include/colld.h" | tr -d '(' | sort -u)
diff <(echo "$exported") <(echo "$declared")

read -ra flags < <(PKG_CONFIG_PATH=${library%/*}/pkgconfig PKG_CONFIG_SYSROOT_DIR=$stage pkg-config --cflags --libs colld)
[[ $sanitizers == none ]] || flags+=("-fsanitize=$sanitizers")
cc "$source/docs/examples/hello.c" "${flags[@]}" -o "$stage/hello"
LD_LIBRARY_PATH=${library%/*} "$collctl" run -n 2 --nodes 1 -- "$stage/hello"
