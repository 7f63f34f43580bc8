#!/usr/bin/env bash
# Usage: bench.sh BUILD [PART...]
# Tools take turns on the same program. A ratio is the median, and the range, of the rounds' own.
set -euo pipefail

build=$(realpath "$1")
shift
here=$(dirname "$(realpath "$0")")
subject=$build/bench/subject
rounds=${ROUNDS:-7}
calls=100000
job=subject object=$subject library=
PATH=$build:$build/bench:$CACHE/servers/usr/bin:$PATH:/usr/sbin
export LD_LIBRARY_PATH=$CACHE/servers/usr/lib/x86_64-linux-gnu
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
	echo "uprobe:$1 { @start[tid] = nsecs }
		uretprobe:$1 /@start[tid]/ { @ns = hist(nsecs - @start[tid]); delete(@start[tid]) }"
}

# $object is the file that has the function, and $library its name to funclatency, if it is one.
start_tool() {
	local tool=$1 function=$2 pid=$3

	case $tool in
	alone) touch ready && exit ;;
	empty) exec empty_probes "$object" "$(offset_of "$function")" "$pid" ;;
	funclatency) exec funclatency -p "$pid" "$library:$function" ;;
	bpftrace) exec bpftrace -p "$pid" -e "$(latency_script "$object:$function")" ;;
	bpftrace-by) exec bpftrace -p "$pid" -e "uprobe:$object:$function { @start[tid] = nsecs; @size[tid] = arg2 >> 10 }
		uretprobe:$object:$function /@start[tid]/ { @ns[@size[tid]] = hist(nsecs - @start[tid]);
		delete(@start[tid]); delete(@size[tid]) }" ;;
	by) set -- stat -e time --return uretprobe --by 'log2(arg2)' ;;
	default) set -- stat ;;
	time) set -- stat -e time ;;
	counters) set -- stat -e "$two_counters" ;;
	many) set -- stat -e "$two_counters" 'many_*' ;;
	trace) set -- trace --json -o rows ;;
	esac
	exec funcstat "$@" "$object:$function" -p "$pid" --ready-file ready
}

# Each job starts its program, sets $pid, and has its figure printed once the file "ready" exists.
job_subject() {
	AWAIT=ready "$subject" "$function" "$calls" "$threads" &
	pid=$! last=$!
	await_file started
}

job_sqlite() {
	{ await_file ready && echo ".timer on
		create table t as with recursive n(i) as (select 1 union all select i + 1 from n
		where i < $((calls / 2))) select i, hex(i * 2654435761) from n;"; } |
		sqlite3 :memory: > >(awk -v calls="$calls" '{ print $4 * 1e9 / calls }') &
	pid=$! last=$!
	until grep -qs libsqlite3 "/proc/$pid/maps"; do sleep 0.01; done
}

job_redis() {
	redis-server --port 0 --unixsocket socket --save '' >/dev/null &
	pid=$!
	await_file socket
	{
		await_file ready
		redis-benchmark -s socket -n "$calls" -P 16 -t get --csv | awk -F'"' 'NR > 1 { print 1e9 / $4 }'
		kill "$pid"
	} &
	last=$!
}

# Appends the nanoseconds of a call under the tool to the file of the tool's name.
run_under() {
	local tool=$1 function=$2 threads=$3 pid last measurer

	rm -f ready started
	"job_$job" >>"$tool"
	start_tool "$tool" "$function" "$pid" >log 2>&1 &
	measurer=$!
	# The peers do not say when they are ready, but each has two links by then.
	until [[ -e ready ]]; do
		kill -0 "$measurer" || [[ -e ready ]] || { cat log && kill "$pid" && exit 1; }
		sleep 0.05
		[[ $tool =~ empty|funclatency|bpftrace ]] || continue
		(($(find "/proc/$measurer/fd" -lname '*perf_event*' -o -lname '*bpf?link' | wc -l) < 2)) ||
			{ sleep 0.5 && touch ready; }
	done
	wait "$last" "$pid"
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
	printf '\n%-34s %8s  %-21s %s\n' "$function, $threads thread(s)" ns/call "/ funclatency" "/ ${labels[$1]}"
	for tool in "$@"; do
		printf '  %-32s %8s  %-21s %s\n' "${labels[$tool]}" "$(summary %.0f <"$tool" | cut -d' ' -f1)" \
			"$(ratio "$tool" funclatency)" "$(ratio "$tool" "$1")"
	done
}

part_cost() {
	compare leaf 1 empty funclatency bpftrace default time counters many
	compare leaf 2 empty funclatency default
	compare calls_libc 1 empty funclatency bpftrace default
	compare tail_calls 1 empty funclatency bpftrace default
}

part_real() {
	job=sqlite library=sqlite3 object=$(ldd /usr/bin/sqlite3 | awk '/libsqlite3/ { print $3 }') \
		compare sqlite3BtreeInsert 1 alone funclatency bpftrace default
	job=redis object=$(realpath "$(command -v redis-server)") \
		compare getCommand 1 alone funclatency bpftrace default
}

# For functions of 0.1 to 50 us: is a median that has no mark true, and is the overhead?
check_accuracy() {
	local round size truth paid

	for size in 100 500 1000 2000 5000 50000; do
		for ((round = 0; round < 20; round++)); do
			truth=$("$build/workloads/timed" 4000 "$size")
			paid=$(funcstat stat --json -o run mix -- "$build/workloads/timed" 10000 "$size" 2>/dev/null)
			jq -r --argjson truth "$truth" --argjson paid "$paid" '.targets[0] | .events.time as $time |
				"\($truth) \($time.noise) \($time.p50 / $truth) \(.overhead_ns / ($paid - $truth))"' run
		done >runs
		printf '  %6.0f ns: marked in %2d of 20, unmarked and over 25%% off in %d; p50 / truth %s; overhead_ns / paid %s\n' \
			"$(cut -d' ' -f1 runs | summary | cut -d' ' -f1)" "$(grep -c true runs)" \
			"$(awk '$2 == "false" && ($3 < 0.75 || $3 > 1.25)' runs | wc -l)" \
			"$(cut -d' ' -f3 runs | summary)" "$(cut -d' ' -f4 runs | summary)"
	done
}

part_accuracy() {
	local hogs=() cpu

	printf '\nmedians on a quiet machine:\n'
	check_accuracy
	for ((cpu = 0; cpu < $(nproc); cpu++)); do
		dd if=/dev/zero of=/dev/null bs=16M 2>/dev/null &
		hogs+=($!)
	done
	echo "and with every CPU busy:"
	check_accuracy
	kill "${hogs[@]}"
}

part_trace() {
	local calls=3000000

	run_under trace leaf 1
	echo
	echo "trace of $calls calls at $(cat trace) ns each, to a file:" \
		"$(grep -c ts_ns rows) rows, $(grep -h lost rows || echo none lost)"
}

part_branches() {
	local round

	for ((round = 0; round < rounds; round++)); do
		funcstat branches -o /dev/null thousand_in_turn -- "$subject" thousand_in_turn 200 >>counts 2>/dev/null
		funcstat branches -o /dev/null --path thousand_in_turn -- "$subject" thousand_in_turn 200 >>paths 2>/dev/null
	done
	echo
	echo "a conditional branch and a call, us: $(awk '{ print $1 / 1e6 }' counts | summary)," \
		"with --path $(awk '{ print $1 / 1e6 }' paths | summary)"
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
		timed ours funcstat stat -e time leaf -- "$subject" leaf 1
		timed theirs bpftrace -e "$(latency_script "$subject:leaf")" -c "$subject leaf 1"
	done
	echo
	for column in 1:seconds 2:'resident KiB'; do
		cut -d' ' -f"${column%:*}" ours >a
		cut -d' ' -f"${column%:*}" theirs >b
		echo "start to exit, ${column#*:}: $(summary %g <a), / bpftrace $(ratio a b)"
	done
}

seconds_since() {
	awk -v then="$1" -v now="$EPOCHREALTIME" 'BEGIN { print now - then }'
}

part_many() {
	local round pid funcstat start

	for ((round = 0; round < rounds; round++)); do
		rm -f ready started
		AWAIT=never "$subject" leaf 1 &
		pid=$!
		await_file started
		start=$EPOCHREALTIME
		funcstat stat -e "$two_counters,cs" 'many_*' -p "$pid" --ready-file ready >/dev/null &
		funcstat=$!
		await_file ready
		seconds_since "$start" >>attach
		# Pages of the maps that funcstat has touched are in both.
		cat "/proc/$funcstat"/{status,fdinfo/*} 2>/dev/null |
			awk '/^VmRSS/ { kib += $2 } /^memlock/ { kib += $2 / 1024 } END { print kib / 1024 }' >>memory || true
		start=$EPOCHREALTIME
		kill "$funcstat" && wait "$funcstat"
		seconds_since "$start" >>detach
		kill "$pid"
		wait "$pid" || true
	done
	echo
	echo "10,000 functions, 3 events: attached in $(summary <attach) s, detached in $(summary <detach) s," \
		"$(summary %.0f <memory) MiB with the maps"
}

part_names() {
	local round library start

	library=$(ldd "$(command -v clang)" | awk '/libLLVM/ { print $3 }')
	for ((round = 0; round < rounds; round++)); do
		start=$EPOCHREALTIME
		funcstat list "$library:llvm::Module::getFunction" >/dev/null
		seconds_since "$start" >>lookup
		start=$EPOCHREALTIME
		nm -DC "$library" >/dev/null
		seconds_since "$start" >>listing
	done
	echo
	echo "a name in libLLVM, seconds: $(summary %.3f <lookup), / nm -DC $(ratio lookup listing)"
}

part_regions() {
	local round

	rm -f funclatency
	for ((round = 0; round < rounds; round++)); do
		run_under funclatency leaf 1
		marks dormant >>asleep
		funcstat stat -o /dev/null -e time region:empty -- marks on >>marked
		funcstat stat -o /dev/null -e faults,cs region:empty -- marks on >>counted
		marks reads >>grouped
		marks papi >>peer || true
	done
	echo
	echo "a dormant region, ns:             $(summary <asleep)"
	echo "with time, ns:                    $(summary %.0f <marked), funclatency / it $(ratio funclatency marked)"
	echo "with two software counters, ns:   $(summary %.0f <counted), / two grouped reads $(ratio counted grouped)"
	[[ -s peer ]] || { echo "PAPI cannot count on this machine" && return; }
	echo "two PAPI_reads of the same, ns:   $(summary %.0f <peer), / the region $(ratio peer counted)"
}

# Takes a guest, a part of in_guest.sh, and the tools that it needs.
in_guest() {
	local guest=$1 part=$2 tool

	shift 2
	rm -rf files
	mkdir -p files/bin
	cp "$subject" "$here/in_guest.sh" files/bin
	for tool in "$@"; do cp "$(command -v "$tool")" files/bin; done
	GUEST_FILES=files GUEST_COUNTS=1 "$here/../vm/boot.sh" "$build" "$CACHE" "$guest" "in_guest.sh $part" | tr -d '\r'
}

part_tracepoints() {
	in_guest x86-6.12 tracepoints bpftrace | awk '/has failed/; { n[$1] = $2 - n["none"] } END {
		printf "a span between tracepoints, with a key, adds %d instructions, and bpftrace %d: %.2f\n",
			n["funcstat"], n["bpftrace"], n["funcstat"] / n["bpftrace"] }'
}

part_returns() {
	in_guest x86-7 returns funclatency | awk '/has failed/; { n[$1] = $2 - n["none"] } END {
		printf "probes on a function that calls libc add %d instructions, and %d if its return is stepped: %.2f. funclatency adds %d\n",
			n["skipped"], n["stepped"], n["skipped"] / n["stepped"], n["funclatency"] }'
}

part_kernel() {
	echo
	in_guest x86-6.12 functions empty_probes funclatency |
		awk '/has failed/; { n[$1] = $2 } END {
			split("funclatency fentry kprobe", tools)
			for (i = 1; i <= 3; i++)
				printf "a kernel function, %-12s adds %5d instructions, / funclatency %.2f\n", tools[i],
					n[tools[i]] - n["none"], (n[tools[i]] - n["none"]) / (n["funclatency"] - n["none"])
			printf "a context switch: %d instructions, %d with an empty program, %d with funcstat: %.2f\n",
				n["bare"] / 2, n["empty"] / 2, n["switch"] / 2, n["switch"] / n["empty"] }'
}

# Reads a number a line, and gives the median with the range that holds it 19 times in 20.
median_within() {
	sort -g | awk '{ v[NR] = $1 } END { low = NR < 6 ? 1 : int(NR / 2 - 0.98 * sqrt(NR) + 0.5)
		printf "%.3f (%.3f to %.3f)", v[int((NR + 1) / 2)], v[low], v[NR + 1 - low] }'
}

# Reads the lines of redis.sh. A rate is compared with the last that had no probes.
report_redis() {
	local way name field

	tr -d '\r' >lines
	for way in budget always path; do
		echo "  $way: throughput / unmeasured $(awk -v way="$way" \
			'$1 == "free" { free = $2 } $1 == way { print $2 / free }' lines | median_within)"
		for name in malloc processCommand writeToClient; do
			sed -n "s/^$way [^ ]* *//p" lines |
				jq -c ".targets[] | select(.name == \"$name\" and .calls > 0) | .events.time as {\$p50, \$p90} |
					{calls: (.estimated_calls // .calls), percent: (100 * (.observed // 1)), \$p50, \$p90}" >rows
			[[ -s rows ]] || continue
			printf '    %s:' "$name"
			for field in calls percent p50 p90; do
				printf ' %s %s' "$field" "$(jq ".$field" rows | summary %.0f)"
			done
			echo
		done
	done
}

# The server, its client and funcstat share one CPU, so that all of funcstat's work shows. As batch
# tasks they do not preempt each other in the middle of a call.
part_budget() {
	local round ways=()

	# The server is in redis-tools. Its own package would start one for the whole machine.
	mkdir -p redis/bin
	cp "$(command -v redis-check-rdb)" redis/bin/redis-server
	cp "$(command -v redis-benchmark)" "$(command -v chrt)" "$(command -v nice)" "$here/redis.sh" redis/bin
	for ((round = 0; round < rounds * 6; round++)); do
		ways+=(free budget)
		((round % 6)) || ways+=(always path)
	done
	printf '\nredis, 60,000 requests at a time:\n'
	PATH=$PWD/redis/bin:$PATH chrt -b 0 taskset -c 0 redis.sh $((20000 + RANDOM % 10000)) 60000 "${ways[@]}" | report_redis
	echo "the same, in a guest whose clock counts instructions:"
	GUEST_FILES=redis GUEST_COUNTS=1 "$here/../vm/boot.sh" "$build" "$CACHE" x86-6.12 \
		'ifconfig lo up && chrt -b 0 redis.sh 6379 30000 free budget always path' | report_redis
}

# shellcheck source=tests/bench/hooks.sh
. "$here/hooks.sh"
# shellcheck source=tests/bench/sampled.sh
. "$here/sampled.sh"
# shellcheck source=tests/bench/profile.sh
. "$here/profile.sh"
# shellcheck source=tests/bench/running.sh
. "$here/running.sh"
# shellcheck source=tests/bench/inside.sh
. "$here/inside.sh"
# shellcheck source=tests/bench/agents.sh
. "$here/agents.sh"
# shellcheck source=tests/bench/questions.sh
. "$here/questions.sh"

two_counters=tsc,page-faults
[[ $(funcstat list --events instructions 2>/dev/null) != *instructions* ]] || two_counters=cycles,instructions
declare -A labels=([empty]="empty probes" [funclatency]=funclatency [bpftrace]=bpftrace
	[alone]="no probes" [default]=funcstat [time]="  with -e time" [counters]="  with $two_counters"
	[many]="  and 10,000 functions" [bpftrace-by]="bpftrace, by size" [by]="  with -e time and --by")

echo "$(sed -n 's/^model name.*: //p' /proc/cpuinfo | head -1), Linux $(uname -r), $rounds rounds"
(($#)) || set -- hooks sampled lines running cost real kernel tracepoints returns accuracy trace branches top start many names regions budget values explain compare profile regression inside agents
for part in "$@"; do "part_$part"; done
