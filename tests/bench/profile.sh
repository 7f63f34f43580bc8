# The part of bench.sh that measures profile beside perf, and compare with no target.
# shellcheck shell=bash disable=SC2154

ENOUGH=/usr/share/doc/zlib1g-dev/examples/enough.c

# zlib's `enough`, in C, and the Markdown parser pulldown-cmark, in Rust.
build_real_programs() {
	local copy

	cc -O2 -g -o enough "$ENOUGH"
	cp -rL /usr/share/cargo/registry/pulldown-cmark-0* cmark
	sed -i '/^\[dev-dependencies/,/^$/d; /^\[\[bench/,/^$/d' cmark/Cargo.toml
	rm -f cmark/Cargo.lock
	(cd cmark && RUSTC=/usr/bin/rustc RUSTFLAGS='-g -Copt-level=2' CARGO_HOME=$PWD /usr/bin/cargo build -q --release --offline \
		--config 'source.crates-io.replace-with="debian"' --config 'source.debian.directory="/usr/share/cargo/registry"' 2>/dev/null)
	cp cmark/target/release/pulldown-cmark markdown
	for ((copy = 0; copy < 40; copy++)); do cat "$here"/../../docs/*.md; done >page.md
}

# Prints the command's CPU time, and the time from its end to the end of the report.
profiled() {
	local job=$1

	shift
	"$@" bash -c "TIMEFORMAT='%3U %3S'; { time { $job; } >/dev/null; } 2>cpu; echo \$EPOCHREALTIME >ended" >/dev/null 2>&1
	[[ ${1:-} != perf ]] || { echo "$EPOCHREALTIME" >ended && perf report --stdio >/dev/null 2>&1; }
	echo "$(awk '{ print $1 + $2 }' cpu) $(seconds_since "$(cat ended)")"
}

# perf gives inlined code to the function that it is in. Both name Rust's functions without hashes.
largest_difference() {
	perf report --stdio --no-children --no-inline -g none --sort sym -t '|' 2>/dev/null |
		awk -F'|' '/^ *[0-9]/ && count++ < 10 { sub(/^\[.\] /, "", $2); sub(/ *$/, "", $2); sub(/\.(part|constprop|isra).*/, "", $2); print $2 "\t" $1 + 0 }' >theirs
	jq -r '.profile as $p | $p.stacks[] | select(.state == "running") |
		"\(first($p.functions[.functions[]] | select(.inlined | not)).name)\t\(100 * .ns / $p.total_ns)"' run |
		awk -F'\t' 'NR == FNR { perf[$1] += $2; next } { ours[$1] += $2 } END { for (name in perf) {
			off = ours[name] - perf[name]; off = off < 0 ? -off : off; most = off > most ? off : most }; print most }' theirs -
}

profile_beside_perf() {
	local name=$1 job=$2 round tool

	rm -f alone ours peer apart
	for ((round = 0; round < rounds; round++)); do
		profiled "$job" >>alone
		profiled "$job" funcstat profile --json -o run -- >>ours
		profiled "$job" perf record --call-graph dwarf -- >>peer
		largest_difference >>apart
	done
	for tool in alone ours peer; do
		cut -d' ' -f1 $tool >$tool.cpu
		cut -d' ' -f2 $tool >$tool.report
	done
	echo "$name, $(summary <alone.cpu) s: the ten largest self shares differ from perf's by at most $(summary %.1f <apart) points"
	echo "  CPU time / alone $(ratio ours.cpu alone.cpu), under perf $(ratio peer.cpu alone.cpu)"
	echo "  from its end to the report, s: $(summary <ours.report), perf report $(summary <peer.report)"
	funcstat profile -o /dev/null -d 21 -- sh -c "while :; do $job; done >/dev/null" 2>/dev/null &
	for round in 2 18; do
		sleep $round
		awk '/^RssAnon/ { printf "  funcstat has allocated %.0f MiB\n", $2 / 1024 }' /proc/$!/status
	done | paste -sd' ' | sed 's/  *funcstat has allocated/ after 2 s, and after 20 s/2'
	wait $! || true
}

# Prints the first verdict of each trial, and its seconds.
sampled_trials() {
	local trial start

	for ((trial = 0; trial < 20; trial++)); do
		start=$EPOCHREALTIME
		echo "$(funcstat compare --json --old './enough-100 150 8 15' --new "./enough-$1 150 8 15" 2>/dev/null |
			jq -r '.changes[0] | "\(.name) \(.verdict) \(.cause)"') $(seconds_since "$start")"
	done >trials
}

# A function is planted beside the real program, with a tenth of the time.
profile_regression() {
	local percent share=1000

	for percent in 100 100 130; do
		cc -O2 -g -o "enough-$percent" -DROUNDS=$((share * percent * 100)) "$ENOUGH" "$here/planted.c"
		[[ $share != 1000 ]] || share=$(funcstat profile --json -r 5 -o /dev/stdout -- sh -c './enough-100 150 8 15 >/dev/null' |
			jq '.profile | (.functions[] | select(.name == "planted").self_ns) as $own | 1000 * (.total_ns - $own) / 9 / $own | round')
	done
	sampled_trials 130
	echo "30% more in a function with a tenth of the time: named first in $(grep -c '^planted higher' trials) of 20," \
		"as a matter of cost in $(grep -c '^planted higher cost' trials); seconds $(awk '{ print $NF }' trials | summary %.1f)"
	sampled_trials 100
	echo "no change: a verdict in $(grep -cE ' (higher|lower) ' trials) of 20; seconds $(awk '{ print $NF }' trials | summary %.1f)"
}

part_profile() {
	printf '\nprofile:\n'
	build_real_programs
	profile_beside_perf enough './enough 286 9 14'
	profile_beside_perf pulldown-cmark 'for i in 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15; do ./markdown <page.md; done'
}

part_regression() {
	printf '\ncompare with no target:\n'
	profile_regression
}
