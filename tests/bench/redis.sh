#!/bin/sh
# Usage: redis.sh PORT REQUESTS WAY...
# Loads a redis-server under each way of measuring in turn, here or in a guest. Prints a line for
# each: the way, the throughput, and funcstat's report. Run it on one CPU.
#
# A VM's speed drifts by far more than a budget. So a second server and client run in a tenth of
# the same CPU, and throughput is given in their terms. A guest's clock is steady, and needs none.
set -eu
port=$1 requests=$2
shift 2

await() {
	timeout 60 sh -c "until $1; do sleep 0.01; done"
}

serve() {
	nice -n "$2" redis-server --bind 127.0.0.1 --port "$1" --save '' >"$1.log" &
	started="${started:-} $!"
	await "grep -q 'Ready to accept' $1.log"
	redis-benchmark -h 127.0.0.1 -p "$1" -n 200 -q rpush list item >/dev/null
}

# Its replies, and the CPU time of its server and client.
yardstick() {
	awk '/^syscw/ { n = $2 } FILENAME ~ /schedstat/ { ns += $1 } END { printf "%.0f %.0f ", n, ns }' \
		"/proc/$other/io" "/proc/$other/schedstat" "/proc/$client/schedstat"
}

rate() {
	# shellcheck disable=SC2086 # several words
	redis-benchmark -h 127.0.0.1 -p "$port" -n "$requests" --csv ${REQUEST:-lrange list 0 99} |
		awk -F'"' 'END { printf "%s ", $4 }'
}

load() {
	[ -n "${other:-}" ] || { rate && return; }
	{ yardstick && rate && yardstick; } |
		awk -v n="$requests" '{ ns = $5 - $2; print n / (n / $3 * 1e9 - ns) / (($4 - $1) / ns) }'
}

measure() {
	rm -f ready
	funcstat stat -e time --json -o report -p "$server" --ready-file ready "$@" 2>/dev/null &
	await 'test -e ready'
	throughput=$(load)
	kill $!
	wait $!
	echo "$way $throughput $(cat report)"
}

# On just those functions that the last report has calls of, as it takes long to attach to all.
measure_by_bpftrace() {
	probes=$(jq -r '[.targets[] | select(.calls > 0) | "KIND:\(.object):\(.name)"] | join(",")' report)
	rm -f ready
	bpftrace -p "$server" -e "$(echo "$probes" | sed s/KIND/uprobe/g) { @depth[tid]++; @start[tid, @depth[tid]] = nsecs }
		$(echo "$probes" | sed s/KIND/uretprobe/g) { @ns[probe] = hist(nsecs - @start[tid, @depth[tid]]); @depth[tid]-- }
		interval:ms:500 { if (!@said) { @said = 1; printf(\"ready\\n\") } }" >ready 2>&1 &
	await 'grep -qs ^ready ready'
	throughput=$(load)
	kill -INT $!
	wait $!
	grep -q '^@ns.*processCommand' ready || { echo "bpftrace has seen no call" >&2 && exit 1; }
	echo "$way $throughput"
}

trap 'kill $started' EXIT
serve "$port" 0
server=$!
if [ -z "${FUNCSTAT_GUEST:-}" ]; then
	serve $((port + 1)) 10
	other=$!
	nice -n 10 redis-benchmark -h 127.0.0.1 -p $((port + 1)) -n 2000000000 -q lrange list 0 99 >/dev/null 2>&1 &
	client=$! started="$started $!"
fi
load >/dev/null
for way in "$@"; do
	case $way in
	free) echo "$way $(load)" ;;
	budget) measure malloc processCommand writeToClient --max-overhead 2% ;;
	always) measure malloc processCommand writeToClient ;;
	path) measure processCommand writeToClient ;;
	hooks) measure --hook '*Command' ;;
	sampled) measure --hook --max-overhead 1% '*Command' ;;
	one) measure --hook lrangeCommand ;;
	probes) (requests=$((requests / 10)) && measure '*Command') ;;
	bpftrace) measure_by_bpftrace ;;
	esac
done
