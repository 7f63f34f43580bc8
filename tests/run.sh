#!/usr/bin/env bash
# Usage: run.sh BUILD CACHE PLACE...
# Runs the tests in each place (unit, host, or a guest), and adds up the results.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
build=$(realpath "$1")
cache=$(realpath -m "$2")
logs=$build/logs
shift 2

run_in() {
	local sudo=() only=${ONLY:-*} needs=

	[[ $EUID == 0 ]] || sudo=(sudo)
	[[ -n ${ALL:-}${ONLY:-} && -z ${BRIEF:-} ]] || needs=guest
	[[ -z $needs || $1 != arm64-* ]] || needs+=,arm64
	case $1 in
	unit) WORKLOADS=$build/workloads "$build/unit" "$only" ;;
	host) "${sudo[@]}" env -u DEBUGINFOD_URLS "PATH=${FIRST_PATH:-$build}:$build:$cache/prometheus/usr/bin:$PATH:/usr/sbin" \
		"WORKLOADS=$build/workloads" "SOURCE=$here/.." "STAGE=$build/stage" \
		"SERVERS=$cache/servers" ${ALL:+"ALL=$ALL"} ${SOAK:+"SOAK=$SOAK"} \
		${FIRST_PATH:+"ASAN_OPTIONS=$ASAN_OPTIONS" "UBSAN_OPTIONS=$UBSAN_OPTIONS"} \
		"$build/e2e" "$only" ;;
	*) "$here/vm/boot.sh" "$build" "$cache" "$1" "e2e '$only' $needs" ;;
	esac
}

run_logged() {
	local start=$SECONDS log=$logs/$1.log

	run_in "$1" 2>&1 </dev/null | stdbuf -oL tr -d '\r' >"$log" ||
		grep -q '^not ok [0-9]* - ' "$log" || echo "not ok 0 - ended badly" >>"$log"
	touch "$log.done"
	echo "$1: done in $((SECONDS - start)) s"
}

# Runs in those of the places that match a pattern and that nobody has taken yet.
take_places() {
	local pattern=$1 place

	shift
	for place in "$@"; do
		# shellcheck disable=SC2053 # it is a pattern
		if [[ $place == $pattern ]] && mkdir "$logs/$place.taken" 2>/dev/null; then
			run_logged "$place"
		fi
	done
}

show_progress() {
	local log line

	set +e
	# Not sleep, which would outlive this and hold the output open.
	while ! read -rt 15 <> <(:); do
		line=
		for log in "$logs"/*.log; do
			[[ -e $log.done ]] || line+="  $(basename "$log" .log) $(grep -cE '^(not )?ok ' "$log")/$(sed -n 's/^1\.\.//p' "$log")"
		done
		echo "$SECONDS s:$line"
	done
}

rm -rf "$logs"
mkdir -p "$logs"
[[ $EUID == 0 || " $* " != *" host "* ]] || sudo -v
show_progress &
progress=$!
trap 'kill $progress' EXIT
disown
# A long run takes two places at a time, as a guest that shares its CPU does a fifth more work.
# Only guests go to the background, where SIGINT is ignored.
take_places '*-*' "$@" &
[[ -n ${ALL:-} ]] || { take_places '*-*' "$@" & }
take_places '*' "$@"
wait

passed=0 failed=0 skipped=0
for place in "$@"; do
	log=$logs/$place.log
	while read -r line; do
		case $line in
		'# needs '*) need=${line#\# } ;;
		*'ok '*' # SKIP '*)
			echo "$place: skipped ${line##* }: $need"
			if [[ -n ${CI:-} ]] && ! grep -qxF "$place $need" "$here/expected-skips.txt"; then
				echo "$place: that skip is not in expected-skips.txt"
				failed=$((failed + 1))
			else
				skipped=$((skipped + 1))
			fi
			;;
		'ok '*) passed=$((passed + 1)) ;;
		'not ok '*)
			echo "$place: FAILED ${line#* - } (see $log)"
			failed=$((failed + 1))
			;;
		esac
	done <"$log"
	! grep -q '^not ok [0-9]* - ' "$log" || grep -Ev '^ok |# SKIP |^# needs ' "$log" | tail -n 150
done
echo "$passed passed, $failed failed, $skipped skipped"
((passed > 0 && failed == 0))
