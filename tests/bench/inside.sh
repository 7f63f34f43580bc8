# The part of bench.sh that measures trace --tree.
# shellcheck shell=bash disable=SC2154

# No call is slow enough to be handed over.
recorded() {
	funcstat trace --hook --tree --min 1000s -o rows "$@" 2>/dev/null
}

inside_cost() {
	local round calls=2000000

	rm -f alone kept traced plain all
	for ((round = 0; round < rounds; round++)); do
		"$subject" leaf $calls >>alone
		recorded "$subject:work" --inside leaf -- "$subject" leaf $calls >>kept
		uftrace record -d trace.data --no-libcall -P leaf "$subject" leaf $calls >>traced
	done
	for round in kept traced; do added $round alone >$round.added; done
	echo "added to a recorded call, ns: $(summary %.1f <kept.added), / uftrace $(ratio kept.added traced.added)"
	for ((round = 0; round < rounds * 3; round++)); do
		insert_rows >>plain
		insert_rows recorded libsqlite3:sqlite3_step --inside 'libsqlite3:*' -- >>all
	done
	echo "sqlite3 with all of libsqlite3 recorded, / alone: $(ratio all plain)"
}

# The most that funcstat or the program has had.
inside_memory() {
	local way count

	for way in '--hook --min 1ms' '--hook --chrome' '--min 1ms'; do
		echo -n "memory with $way, MiB:"
		for count in 1 10; do
			if [[ $way == --hook* ]]; then ((count *= 200000)); else ((count *= 20000)); fi
			# shellcheck disable=SC2086 # it has several words
			command time -f %M funcstat trace $way -o rows many --inside 'inside:*' -- \
				"$build/workloads/inside" many $count 2>&1 | awk -v n=$count 'END { printf " %.0f for %d calls,", $1 / 1024, n }'
		done
		echo
	done
}

inside_whole() {
	local start=$SECONDS

	funcstat trace --hook --json -o rows leaf -- "$subject" leaf 10000000 >/dev/null 2>&1
	echo "a trace of 10,000,000 calls to a file: $(grep -c '"leaf"' rows) rows in $((SECONDS - start)) s"
	rm rows
}

part_inside() {
	printf '\nthe inside of a call:\n'
	write_insert_sql
	inside_cost
	inside_memory
	inside_whole
	in_guest x86-6.12 inside | awk '/has failed/; { cost[$1] = $2 } END {
		printf "a recorded kernel call, by instructions, / stat --tree: %.2f, and with every tree handed over %.2f\n",
			(cost["held"] - cost["none"]) / (cost["stat"] - cost["none"]), (cost["sent"] - cost["none"]) / (cost["stat"] - cost["none"]) }'
}
