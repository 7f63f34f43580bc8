#!/usr/bin/env bash
# Usage: soak.sh BUILD
# Two threads make 100 million calls. The count must be exact, and funcstat's memory flat.
set -euo pipefail

calls=${CALLS:-33333334}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

resident() {
	awk '/^VmRSS/ { print $2 }' "/proc/$funcstat/status" 2>/dev/null
}

"$1/funcstat" stat --json -I 1s -e faults leaf -o "$work/runs" -- "$1/workloads/plain" "$calls" 2 &
funcstat=$!
sleep 20
first=$(resident) last=$first
while now=$(resident) && [[ -n $now ]]; do
	((now < last)) || last=$now
	sleep 1
done
wait "$funcstat"
total=$(tail -1 "$work/runs" | jq '.targets[0].measured')
parts=$(head -n -1 "$work/runs" | jq -s 'map(.targets[0].measured) | add')
echo "$total calls of $((3 * calls)), $parts in the intervals; $first KiB resident after 20 s, at most $last"
((total == 3 * calls && parts == total && last <= first + 1024))
