# The part of bench.sh that measures hooks in running processes.
# shellcheck shell=bash disable=SC2154

# Applies a filter of jq to the reports of one way.
reports_of() {
	grep "^$1 " lines | cut -d' ' -f3- | jq "$2"
}

running_redis() {
	local round way ways=()

	for ((round = 0; round < rounds * 4; round++)); do
		ways+=(free hooks)
		if [[ $2 == lrange* ]]; then ways+=(one); else ways+=(free sampled); fi
		((round % 8)) || ways+=(probes bpftrace)
	done
	REQUEST=$2 chrt -b 0 taskset -c 0 "$here/redis.sh" $((20000 + RANDOM % 10000)) "$1" "${ways[@]}" >lines
	echo "redis, $2, with $(reports_of hooks '.targets | length' | tail -1) functions. Throughput / unmeasured:"
	for way in hooks sampled probes bpftrace; do
		grep -q "^$way " lines || continue
		echo "  $way: $(awk -v way=$way '$1 == "free" { free = $2 } $1 == way { print $2 / free }' lines | median_within)"
	done
	[[ $2 == lrange* ]] || return 0
	for way in hooks one; do
		reports_of $way '.targets[] | select(.name == "lrangeCommand").events.time.p50' >$way.medians
	done
	echo "  the median of lrangeCommand among those / hooked alone: $(ratio hooks.medians one.medians)"
}

running_pause() {
	local round pid

	"$subject" thousand_in_turn 1000000000 16 >/dev/null &
	pid=$!
	until (($(find "/proc/$pid/task" -maxdepth 1 | wc -l) > 17)); do sleep 0.01; done
	for ((round = 0; round < rounds * 3; round++)); do
		hooked 'many_10??' -p $pid -d 100ms
		jq -r '.notes[] | select(test("pause"))' run | grep -o '[0-9.]* ms' | paste -s
	done >pauses
	kill $pid
	wait $pid || true
	echo "the longest pause, with $(jq '.targets | length' run) functions and 16 busy threads, ms: $(summary <pauses)"
	echo "  of one thread while the others ran: $(awk '{ print $(NF - 1) }' pauses | summary)"
}

# Appends the nanoseconds of a call to the file "live" or, once funcstat has been killed, "dormant".
running_calls() {
	local pid funcstat

	rm -f go ready started
	AWAIT=go "$subject" leaf 5000000 >>"$1" &
	pid=$!
	await_file started
	funcstat stat --hook -e time leaf -p $pid --ready-file ready >/dev/null 2>&1 &
	funcstat=$!
	await_file ready
	[[ $1 == live ]] || { kill -9 $funcstat && wait $funcstat; } 2>/dev/null || true
	touch go
	wait $pid $funcstat 2>/dev/null || true
}

part_running() {
	local round

	printf '\nhooks in a running process:\n'
	rm -f alone live dormant
	for ((round = 0; round < rounds * 3; round++)); do
		"$subject" leaf 5000000 >>alone
		running_calls live
		running_calls dormant
	done
	echo "added to a call, ns: $(added live alone | summary %.0f), and by a dormant hook $(added dormant alone | summary %.1f)"
	running_pause
	running_redis 20000 'lrange list 0 99'
	running_redis 40000 'get key'
}
