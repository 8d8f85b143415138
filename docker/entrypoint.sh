#!/bin/sh
# Runs `aloof` in the image, with the kernels that were compiled into it.
set -eu
fail() { echo "Error: $1" >&2; exit 1; }

if [ "$NUMBA_CPU_NAME" = x86-64-v3 ] && ! grep -qw avx2 /proc/cpuinfo; then
    fail "This image needs a CPU with AVX2. Build it with --build-arg CPU=x86-64-v2."
fi
# Numba reads no cache that it cannot write to, so it gets a writable folder of links.
cp -RsfT /opt/aloof/kernels "$NUMBA_CACHE_DIR" 2>/dev/null ||
    fail "Cannot write to $NUMBA_CACHE_DIR. With a read-only root, add --tmpfs /tmp."
exec aloof "$@"
