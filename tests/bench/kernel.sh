#!/bin/sh
# Runs in a guest whose clock counts instructions. Prints a label and the cost of a call.
function=__x64_sys_getpgid

under() {
	label=$1 work=$2 threads=$3
	shift 3
	"$@" >/dev/null 2>&1 &
	tool=$!
	# Sleeping takes no real time here, and ends only when the tool has nothing left to do.
	sleep 20
	echo "$label $(subject "$work" 2000 "$threads")"
	kill "$tool" || echo "$label has failed"
	wait "$tool"
}

under none system_call 1 sleep 1000
under funclatency system_call 1 funclatency "$function"
under fentry system_call 1 funcstat stat -e time "$function"
under kprobe system_call 1 funcstat stat -e time --without fentry "$function"
under bare call_and_yield 2 sleep 1000
under empty call_and_yield 2 empty_probes
under switch call_and_yield 2 funcstat stat -e faults /bin/subject:leaf
