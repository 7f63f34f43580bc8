# The parts of bench.sh that measure expressions, explain and compare.
# shellcheck shell=bash disable=SC2154

part_values() {
	local round calls=2000000

	printf '\nexpressions:\n'
	calls=100000 compare sized 1 empty funclatency bpftrace-by default by
	echo "  with --by / bpftrace's script: $(ratio by bpftrace-by)"
	rm -f plain labelled
	for ((round = 0; round < rounds; round++)); do
		hooked sized -- "$subject" sized $calls >>plain
		hooked sized --by 'log2(arg2)' -- "$subject" sized $calls >>labelled
	done
	echo "--by 'log2(arg2)' adds to a hook, ns: $(added labelled plain | summary %.0f)"
	in_guest x86-6.12 values bpftrace |
		awk '/has failed/; { n[$1] = $2 - n["none"] } END {
			printf "vfs_write by fentry adds %d instructions, %d with --by, and %d by bpftrace: %.2f\n",
				n["plain"], n["split"], n["bpftrace"], n["split"] / n["bpftrace"] }'
}

part_explain() {
	local round command seconds

	rm -f stat.* explain.*
	for ((round = 0; round < rounds * 3; round++)); do
		for command in stat explain; do
			funcstat $command -o /dev/null long_work -- "$subject" long_work 3000 >>$command.work 2>/dev/null
			taskset -c 0 funcstat $command -o /dev/null ping_pong -- "$subject" ping_pong 20 >>$command.switch 2>/dev/null
		done
	done
	printf '\ncalls of %s us that do not block, explain / stat: %s\n' \
		"$(awk '{ print $1 / 1000 }' stat.work | summary %.0f | cut -d' ' -f1)" \
		"$(paste explain.work stat.work | awk '{ print $1 / $2 }' | median_within)"
	echo "a block and its wake-up, with funcstat on the same CPU, cost ns more: $(added explain.switch stat.switch | awk '{ print $1 / 1000 }' | summary %.0f)"
	for seconds in 3 30; do
		/usr/bin/time -o resident -f %M funcstat explain --json -o run -d $seconds handle -- \
			"$build/workloads/planted" mutex 1000000000 2>/dev/null || true
		echo "$seconds s, $(jq .targets[0].calls run) calls: $(tail -1 resident) KiB resident"
	done
}

# Prints the verdict and the range of each of 20 comparisons of a loop with one of other length.
trials() {
	local trial calls=$((4000000 / $1))

	for ((trial = 0; trial < 20; trial++)); do
		funcstat compare --json mix --old "$build/workloads/timed $calls $1" --new "$build/workloads/timed $calls $2" 2>/dev/null |
			jq -r '.changes[0] | "\(.verdict) \(.p50.low // "nan") \(.p50.high // "nan") \(.p50.old) \(.runs.old)"'
	done
}

# Prints in how many of 20 comparisons with these arguments the gate fails.
failures() {
	local trial failed=0

	for ((trial = 0; trial < 20; trial++)); do
		funcstat compare mix --fail-above 5% --old "$build/workloads/timed 8000 500" \
			--new "$build/workloads/timed $*" &>/dev/null || failed=$((failed + 1))
	done
	echo $failed
}

part_compare() {
	local size

	printf '\ncompare, 20 trials each:\n'
	for size in 20 90 4500; do
		trials $size $((size * 9 / 10)) >apart
		trials $size $size >alike
		printf '  %5.0f ns, 10%% apart: right in %d, opposite in %d, the range holds the truth in %d, after %s runs\n' \
			"$(cut -d' ' -f4 apart | summary | cut -d' ' -f1)" "$(grep -c ^lower apart)" "$(grep -c ^higher apart)" \
			"$(awk '$2 <= -0.1 && $3 >= -0.1' apart | wc -l)" "$(cut -d' ' -f5 apart | summary %d)"
		printf '            the same: lower or higher in %d, same in %d\n' "$(grep -cE '^(lower|higher)' alike)" "$(grep -c ^same alike)"
	done
	echo "  a gate of 5% fails: with 20% more calls in $(failures 9600 500), with 1 call in 20" \
		"five times as slow in $(failures 8000 500 2500), and with no change in $(failures 8000 500)"
}
