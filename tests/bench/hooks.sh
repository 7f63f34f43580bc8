# The part of bench.sh that measures hooks.
# shellcheck shell=bash disable=SC2154

hooked() {
	funcstat stat --hook -e time --json -o run "$@" 2>/dev/null
}

# Each line of the first file less that of the second.
added() {
	paste "$1" "$2" | awk '{ print $1 - $2 }'
}

hooks_cost() {
	local round calls=2000000

	rm -f alone one two traced funclatency
	for ((round = 0; round < rounds; round++)); do
		"$subject" leaf $calls >>alone
		hooked leaf -- "$subject" leaf $calls >>one
		uftrace record -d trace.data --no-libcall -P leaf "$subject" leaf $calls >>traced
		hooked leaf -- "$subject" leaf $calls 2 >>two
		calls=100000 run_under funclatency leaf 1
	done
	for round in one two traced funclatency; do added $round alone >$round.added; done
	echo "added to a call, ns: $(summary %.0f <one.added), by uftrace $(summary %.0f <traced.added)"
	echo "  / uftrace $(ratio one.added traced.added), funclatency / it $(ratio funclatency.added one.added)"
	echo "  in each of two threads / in one $(ratio two.added one.added)"
}

hooks_medians() {
	local round size

	for size in 17 85 850; do
		for ((round = 0; round < rounds * 3; round++)); do
			echo "$("$build/workloads/timed" 100000 $size)" \
				"$(hooked mix -- "$build/workloads/timed" 100000 $size >/dev/null && jq .targets[0].events.time.p50 run)"
		done >runs
		echo "a function of $(cut -d' ' -f1 runs | summary %.0f) ns: its median is off by" \
			"$(awk '{ print $2 - $1 }' runs | summary %.0f) ns"
	done
}

hooks_reach() {
	local object

	for object in libsqlite3 libc libstdc++ libcrypto /usr/bin/python3 "$(command -v redis-server)" \
		"$CACHE"/servers/usr/{sbin/nginx,lib/postgresql/*/bin/postgres} "$build/workloads/panics"; do
		funcstat list --hook "$object:*" | awk -v name="${object##*/}" '!/inlined in/ { all++ }
			/cannot be hooked/ { refused++ }
			END { printf "%s: %.1f%% of %d functions\n", name, 100 - 100 * refused / all, all }'
	done
}

write_insert_sql() {
	echo "create table t(id integer primary key, name text, value real);
		with recursive n(i) as (select 1 union all select i + 1 from n where i < 200000)
		insert into t select i, printf('%08x', i * 2654435761 % 4294967296), i / 2.0 from n;
		create index names on t(name);
		select count(*), sum(value), min(name), max(name) from t;" >insert.sql
}

# Prints the nanoseconds of CPU that sqlite3 takes for 200,000 rows, by its own clock.
insert_rows() {
	"$@" sqlite3 :memory: '.timer on' '.read insert.sql' | awk '/^Run Time/ { ns += ($6 + $8) * 1e9 } END { print ns }'
}

hooks_sqlite() {
	local round start rows

	write_insert_sql
	rm -f plain single
	for ((round = 0; round < rounds; round++)); do
		insert_rows >>plain
		insert_rows hooked sqlite3BtreeInsert -- >>single
		echo "$(insert_rows hooked --tree 'libsqlite3:*' --) $(tail -1 plain) $(jq '[.targets[].calls] | add' run)" |
			awk '{ print ($1 - $2) / $3 }' >>each
		start=$EPOCHREALTIME
		hooked --tree 'libsqlite3:*' -- sqlite3 :memory: .quit
		seconds_since "$start" >>whole
	done
	echo "sqlite3 with sqlite3BtreeInsert hooked / alone: $(ratio single plain)"
	echo "with all of libsqlite3, as a tree: start to exit $(summary <whole) s; a call adds" \
		"$(summary %.0f <each) ns, / one hook alone $(ratio each one.added)"
	for rows in 100000 2000000; do
		hooked --tree 'libsqlite3:*' -- /usr/bin/time -o resident -f %M sqlite3 :memory: "with recursive n(i) as
			(select 1 union all select i + 1 from n where i < $rows) select sum(i) from n" >/dev/null
		echo "  $(jq '[.targets[].calls] | add' run) calls: $(cat resident) KiB resident"
	done
}

part_hooks() {
	printf '\nhooks:\n'
	hooks_cost
	hooks_medians
	hooks_reach
	hooks_sqlite
}
