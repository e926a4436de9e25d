#!/usr/bin/env bash
# Replaces cargo under `cargo verus`, and then its compiler wrapper, to record the Verus command for one crate.

# macOS removes DYLD_* variables when it starts a system program such as /usr/bin/env, so the path comes under another name.
if [ -z "${!CAPTURE_LIBRARY_VARIABLE}" ]; then export "$CAPTURE_LIBRARY_VARIABLE=$CAPTURE_LIBRARY_PATH"; fi

arguments=()
if [ "${0##*/}" = cargo ]; then
    unset CARGO
    if [ -n "$RUSTC_WRAPPER" ]; then
        # A package that was built as a dependency would count as fresh, whatever the flags.
        for argument; do
            case $previous in --package | --target-dir) arguments+=("$previous" "$argument") ;; esac
            previous=$argument
        done
        export CAPTURE_VERUS=$RUSTC_WRAPPER RUSTC_WRAPPER=${0%/*}/wrapper
        cargo clean --quiet --frozen "${arguments[@]}"
    fi
    exec cargo "$@"
fi
# Without code generation the compiler has one thread.
if [[ " $* " == *" --emit=dep-info,metadata "* ]]; then export GLIBC_TUNABLES=$CAPTURE_TUNABLES; fi
if [ -z "$CARGO_PRIMARY_PACKAGE" ] || [[ $CARGO_CRATE_NAME == build_script_* ]]; then exec "$CAPTURE_VERUS" "$@"; fi
shift # the path of rustc
for argument; do
    if [ "$argument" -ef "$CAPTURE_ROOT" ]; then is_requested=1; else arguments+=("$argument"); fi
done
# The package's library is an ordinary dependency of a requested binary.
if [ -z "$is_requested" ]; then exec "$CAPTURE_VERUS" rustc "$@" --no-verify; fi
env -0 >"$CAPTURE_TO/environment"
printf '%s\0' "${arguments[@]}" >"$CAPTURE_TO/flags"
exit 1 # so that cargo never caches a success for this crate
