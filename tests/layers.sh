#!/usr/bin/env bash
# Fails if a folder of user/ includes from a layer above its own, or if folders include in a circle.
set -euo pipefail
cd "$(dirname "$0")/../user"

# From the top down.
layers=(cli 'top view' run backend 'resolve sites value' profile 'process decode binary counter' support runtime)

# Prints "FILE FOLDER INCLUDED-FOLDER" for each include that leaves its folder.
includes() {
	grep -roE --include='*.[chS]' '^#include "[a-z0-9_/]+/' . |
		sed -E 's,^\./((.*)/[^/]*):#include "(.*)/$,\1 \2 \3,' | awk '$2 != $3'
}

depth_of() {
	local depth

	for depth in "${!layers[@]}"; do
		[[ " ${layers[depth]} " != *" ${1%%/*} "* ]] || { echo "$depth" && return; }
	done
	echo "user/$1 is in no layer of tests/layers.sh" >&2
	return 1
}

status=0
while read -r file from to; do
	own=$(depth_of "$from") other=$(depth_of "$to")
	((other >= own)) || { echo "user/$file includes from $to/, which is above it" && status=1; }
done < <(includes | sort -u -k2)
includes | cut -d' ' -f2,3 | tsort >/dev/null
exit $status
