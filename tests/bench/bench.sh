#!/usr/bin/env bash
# Usage: bench.sh BUILD [PART...]
# Tools take turns on the same program. A ratio is the median, and the range, of the rounds' own.
set -euo pipefail

build=$(realpath "$1")
shift
subject=$build/bench/subject
rounds=${ROUNDS:-7}
calls=100000
PATH=$build:$build/bench:$PATH:/usr/sbin
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# Reads a number a line.
summary() {
	sort -g | awk -v f="${1:-%.2f}" '{ v[NR] = $1 }
		END { printf f " (" f " to " f ")", v[int((NR + 1) / 2)], v[1], v[NR] }'
}

ratio() {
	paste "$1" "$2" | awk '{ print $1 / $2 }' | summary
}

await_file() {
	timeout 30 sh -c "until test -e $1; do sleep 0.01; done"
}

offset_of() {
	nm "$subject" | awk -v name="$1" '$3 == name { print $1 }'
}

latency_script() {
	echo "uprobe:$subject:$1 { @start[tid] = nsecs }
		uretprobe:$subject:$1 /@start[tid]/ { @ns = hist(nsecs - @start[tid]); delete(@start[tid]) }"
}

start_tool() {
	local tool=$1 function=$2 pid=$3

	case $tool in
	empty) exec empty_probes "$subject" "$(offset_of "$function")" "$pid" ;;
	funclatency) exec funclatency -p "$pid" ":$function" ;;
	bpftrace) exec bpftrace -p "$pid" -e "$(latency_script "$function")" ;;
	time) set -- stat -e time ;;
	sites) set -- stat -e time --return sites ;;
	counters) set -- stat -e "$two_counters" ;;
	many) set -- stat -e "$two_counters" 'many_*' ;;
	trace) set -- trace --json -o rows ;;
	esac
	exec funcstat "$@" "$subject:$function" -p "$pid" --ready-file ready
}

# Appends the nanoseconds of a call under the tool to the file of the tool's name.
run_under() {
	local tool=$1 function=$2 threads=$3 pid measurer

	rm -f ready started
	AWAIT=ready "$subject" "$function" "$calls" "$threads" >>"$tool" &
	pid=$!
	await_file started
	start_tool "$tool" "$function" "$pid" >log 2>&1 &
	measurer=$!
	# The peers do not say when they are ready, but each has two links by then.
	until [[ -e ready ]]; do
		kill -0 "$measurer" || { cat log && kill "$pid" && exit 1; }
		sleep 0.05
		[[ $tool =~ empty|funclatency|bpftrace ]] || continue
		(($(find "/proc/$measurer/fd" -lname '*perf_event*' -o -lname '*bpf?link' | wc -l) < 2)) ||
			{ sleep 0.5 && touch ready; }
	done
	wait "$pid"
	[[ ! $tool =~ empty|funclatency|bpftrace ]] || kill "$measurer" 2>/dev/null || true
	wait "$measurer" || true
}

compare() {
	local function=$1 threads=$2 tool round

	shift 2
	rm -f "$@"
	for ((round = 0; round < rounds; round++)); do
		for tool in "$@"; do run_under "$tool" "$function" "$threads"; done
	done
	printf '\n%-30s %8s  %-21s %s\n' "$function, $threads thread(s)" ns/call "/ funclatency" "/ empty probes"
	for tool in "$@"; do
		printf '  %-28s %8s  %-21s %s\n' "${labels[$tool]}" "$(summary %.0f <"$tool" | cut -d' ' -f1)" \
			"$(ratio "$tool" funclatency)" "$(ratio "$tool" empty)"
	done
}

part_cost() {
	compare starts_with_push 1 empty funclatency bpftrace time counters many sites
	compare starts_with_endbr 1 empty funclatency time
	compare starts_with_test 1 empty funclatency time
	compare starts_with_push 2 empty funclatency time
}

part_accuracy() {
	local round function

	for ((round = 0; round < rounds; round++)); do
		for function in starts_with_push spin_50us; do
			funcstat stat --json -o run -e time "$function" -- "$subject" "$function" 10000 >/dev/null
			jq -r '.targets[0].events.time | "\(.p50 / .floor) \(.p50 / 1000) \(.noise)"' run >>"$function"
		done
	done
	echo
	echo "empty function, median / floor: $(cut -d' ' -f1 starts_with_push | summary)," \
		"flagged as noise in $(grep -c true starts_with_push) of $rounds"
	echo "50 us spin, median in us:       $(cut -d' ' -f2 spin_50us | summary)"
}

part_trace() {
	local calls=3000000

	run_under trace starts_with_push 1
	echo
	echo "trace of $calls calls at $(cat trace) ns each, to a file:" \
		"$(grep -c ts_ns rows) rows, $(grep -h lost rows || echo none lost)"
}

part_top() {
	local pid top before

	rm -f ready started
	AWAIT=ready "$subject" thousand_in_turn 1000000000 >/dev/null &
	pid=$!
	await_file started
	tmux -S socket new-session -d -x 80 -y 24 "exec funcstat top 'many_1???' -p $pid --ready-file ready"
	await_file ready
	top=$(tmux -S socket display -p '#{pane_pid}')
	before=$(cut -d' ' -f1 "/proc/$top/schedstat")
	sleep 10
	echo
	awk -v before="$before" '{ printf "top with 1,000 busy rows: %.2f%% of a core\n", ($1 - before) / 1e8 }' \
		"/proc/$top/schedstat"
	kill "$pid"
	wait "$pid" || true
}

timed() {
	/usr/bin/time -a -o "$1" -f '%e %M' "${@:2}" >/dev/null 2>&1
}

part_start() {
	local round column

	for ((round = 0; round < rounds; round++)); do
		timed ours funcstat stat -e time starts_with_push -- "$subject" starts_with_push 1
		timed theirs bpftrace -e "$(latency_script starts_with_push)" -c "$subject starts_with_push 1"
		timed glob funcstat stat -e "$two_counters" 'many_*' -- "$subject" starts_with_push 1
	done
	echo
	for column in 1:seconds 2:'resident KiB'; do
		cut -d' ' -f"${column%:*}" ours >a
		cut -d' ' -f"${column%:*}" theirs >b
		echo "start to exit, ${column#*:}: $(summary %g <a), / bpftrace $(ratio a b)"
	done
	echo "start to exit with 10,000 functions, seconds: $(cut -d' ' -f1 glob | summary)"
}

two_counters=tsc,page-faults
[[ $(funcstat list --events instructions 2>/dev/null) != *instructions* ]] || two_counters=cycles,instructions
declare -A labels=([empty]="empty probes" [funclatency]=funclatency [bpftrace]=bpftrace
	[time]="funcstat -e time" [sites]="  with --return sites" [counters]="  with $two_counters"
	[many]="  and 10,000 functions")

echo "$(sed -n 's/^model name.*: //p' /proc/cpuinfo | head -1), Linux $(uname -r), $rounds rounds"
(($#)) || set -- cost accuracy trace top start
for part in "$@"; do "part_$part"; done
