#!/bin/bash
# Holds a libridge.so that has debug information against the recorded interface: check.sh LIBRARY [--record]
#
# Any difference fails. Record again only if abidiff shows nothing but new functions, and new fields past the
# end of a struct that may grow. Its suppression for such fields is not used, as it hides other changes too.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
current=$(mktemp)
trap 'rm -f "$current"' EXIT

abidw --headers-dir "$here/../../include/ridge" --drop-private-types --suppressions "$here/private.abignore" \
    --drop-undefined-syms --no-architecture --no-corpus-path --no-comp-dir-path --no-elf-needed --no-show-locs \
    --short-locs --type-id-style hash "$1" >"$current"
if ! grep -q "<class-decl name='ridge_context_options'" "$current"; then
    echo "$1 has no debug information to compare; build it with -g" >&2
    exit 2
fi

if [[ ${2-} == --record ]]; then
    cat "$current" >"$here/libridge.abi"
else
    abidiff --no-default-suppression "$here/libridge.abi" "$current"
fi
