# The parts of bench.sh that measure hooks with a budget, and hooks on source lines.
# shellcheck shell=bash disable=SC2154

sampled_cost() {
	local round calls=2000000

	rm -f alone counted traced
	for ((round = 0; round < rounds; round++)); do
		"$subject" leaf $((calls * 10)) >>alone
		hooked --max-overhead 0.1% leaf -- "$subject" leaf $((calls * 10)) >>counted
		uftrace record -d trace.data --no-libcall -P leaf "$subject" leaf $calls >>traced
	done
	for round in counted traced; do added $round alone >$round.added; done
	echo "added to a call that is only counted, ns: $(summary <counted.added)," \
		"/ uftrace $(paste counted.added traced.added | awk '{ print $1 / $2 }' | summary %.3f)"
}

calls_of_each() {
	jq -r '.targets[] | "\(.name) \(.calls)"' run | sort
}

sampled_sqlite() {
	local round

	rm -f plain sampled timed
	for ((round = 0; round < rounds * 3; round++)); do
		insert_rows >>plain
		insert_rows hooked --max-overhead 10% 'libsqlite3:*' -- >>sampled
		calls_of_each >sampled.calls
		mv run "run.$round"
		((round % 3)) || insert_rows hooked 'libsqlite3:*' -- | awk -v alone="$(tail -1 plain)" '{ print $1 / alone }' >>timed
		((round % 3)) || calls_of_each >timed.calls
		diff sampled.calls timed.calls | grep '^<' || true
	done >differing
	echo "sqlite3 with all of libsqlite3, / alone: a budget of 10% $(ratio sampled plain), none $(summary <timed)"
	echo "  of $(wc -l <timed.calls) functions, those with other calls than with none: $(cut -d' ' -f2 differing | sort -u | wc -l)"
}

# The functions with the most time, each beside what it has when it is hooked alone.
sampled_medians() {
	local name round

	for name in $(jq -r '.targets | sort_by(-(.events.time.estimated_sum // .events.time.sum // 0))[:10][].name' run.0); do
		rm -f among single
		for ((round = 0; round < rounds; round++)); do
			insert_rows hooked --max-overhead 10% 'libsqlite3:*' -- >/dev/null
			jq -r ".targets[] | select(.name == \"$name\").events.time | \"\(.p50) \(.noise)\"" run >>among
			insert_rows hooked "libsqlite3:$name" -- >/dev/null
			jq .targets[0].events.time.p50 run >>single
		done
		printf '  %-28s median in ns %s, alone %s, marked in %d of %d\n' "$name" "$(cut -d' ' -f1 among | summary %.0f)" \
			"$(summary %.0f <single)" "$(grep -c true among)" "$rounds"
	done
}

part_sampled() {
	printf '\nhooks with a budget:\n'
	write_insert_sql
	sampled_cost
	sampled_sqlite
	sampled_medians
}

lines_medians() {
	local round size line

	line=$(grep -n 'x = mix(' "$here/../workloads/timed.c" | cut -d: -f1)
	for size in 45 900; do
		for ((round = 0; round < rounds * 3; round++)); do
			echo "$("$build/workloads/timed" 100000 $size)" \
				"$(hooked "timed.c:$line" -- "$build/workloads/timed" 100000 $size >/dev/null && jq .targets[0].events.time.p50 run)"
		done >runs
		echo "a line of $(cut -d' ' -f1 runs | summary %.0f) ns: its median is off by" \
			"$(awk '{ print $2 - $1 }' runs | summary %.0f) ns"
	done
}

part_lines() {
	local object

	printf '\nhooks on source lines:\n'
	lines_medians
	for object in 'libc:_IO_*' "$build/funcstat:*"; do
		funcstat list --hook --lines "$object" 2>/dev/null | awk -v name="${object##*/}" '
			/^ *[0-9]+ [*!] / { all++; hooked += $2 == "*" }
			END { printf "%s: %.1f%% of %d lines can be hooked\n", name, 100 * hooked / all, all }'
	done
}
