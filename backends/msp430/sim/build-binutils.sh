#!/bin/sh
# Builds GNU as, ld and objdump for the MSP430, which Debian does not package, into codegen's cache.
# Needs the Debian packages binutils-source, flex, bison, gcc, make and xz-utils.
set -eu
cache=${CODEGEN_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/codegen}
mkdir -p "$cache"

exec 9>"$cache/binutils.lock"
flock 9
all_run() {
    for tool in as ld objdump ar; do
        "$1msp430-elf-$tool" --version 2>/dev/null | grep -q GNU || return 1
    done
}
if all_run "" || all_run "$cache/bin/"; then
    exit 0
fi

set -- /usr/src/binutils/binutils-*.tar.xz
if [ ! -f "$1" ]; then
    echo "error: no binutils source; run: apt-get install binutils-source flex bison" >&2
    exit 3
fi

echo "building GNU binutils for the MSP430 into $cache (once, about a minute)" >&2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
tar -xf "$1" -C "$scratch"
mkdir "$scratch/objects"
cd "$scratch/objects"

# An outer make's flags and variables must not reach this one.
unset MAKEFLAGS MFLAGS MAKELEVEL
log=$cache/binutils.log
if ! {
    ../binutils-*/configure --target=msp430-elf --prefix="$cache" CFLAGS=-O0 MAKEINFO=true \
        --disable-nls --disable-werror --disable-plugins --disable-libctf --disable-gprofng \
        --disable-dependency-tracking --without-zstd --without-debuginfod &&
        make -j"$(nproc)" MAKEINFO=true all-gas all-binutils all-ld
} >"$log" 2>&1; then
    tail -n 20 "$log" >&2
    echo "error: the build failed; the whole log is $log" >&2
    exit 1
fi

# The linker goes last, since its presence marks a finished build.
make MAKEINFO=true install-gas install-binutils >>"$log" 2>&1
make MAKEINFO=true install-ld >>"$log" 2>&1
