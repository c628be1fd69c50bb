#!/bin/sh
# Runs a compiler on the patched copy of the kernels. If an edit has left a fault that no longer
# compiles, the file is built without its faults: that must fail the selftest, and not the build.
"$@" && exit
echo "A fault in harness/planted/faults.py no longer compiles. Building without it." >&2
exec "$@" -DFP8CHECK_PLANT_NOTHING
