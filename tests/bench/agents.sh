# The part of bench.sh that measures the functions of Java and Python.
# shellcheck shell=bash disable=SC2154

# Prints what the program does.
by_agent() {
	funcstat stat --json -o run "$@" 2>/dev/null
}

# Prints funcstat's median over the program's own, of one run.
median_ratio() {
	local own

	own=$(by_agent "$@")
	jq ".targets[0].events.time.p50 / $own" run
}

agents_python() {
	local round python=("$CACHE/$1/usr/bin/python3" "$here/calls.py")

	rm -f alone measured profiled others others.measured medians
	for ((round = 0; round < rounds; round++)); do
		"${python[@]}" calls >>alone
		by_agent py:calls.leaf -- "${python[@]}" calls >>measured
		"${python[@]}" calls cprofile >>profiled
		"${python[@]}" rest >>others
		by_agent py:calls.leaf -- "${python[@]}" rest >>others.measured
		median_ratio py:calls.work -- "${python[@]}" median >>medians
	done
	for round in measured profiled; do added $round alone >$round.added; done
	echo "$("${python[0]}" -V): added to a call, ns: $(summary %.0f <measured.added), / cProfile $(ratio measured.added profiled.added)"
	echo "  the rest of the program, / alone $(paste others.measured others | awk '{ print $1 / $2 }' | summary %.3f)"
	echo "  the median of a 10 us function, / its own $(summary %.3f <medians)"
}

agents_java() {
	local round

	javac -d . "$here/Calls.java"
	rm -f alone measured region medians
	for ((round = 0; round < rounds; round++)); do
		java Calls calls >>alone
		by_agent java:Calls.leaf -- java Calls calls >>measured
		by_agent -e "$(jq -r '.targets[0].events | keys | join(",")' run)" region:empty -- marks on >>region
		median_ratio java:Calls.work -- java Calls median >>medians
	done
	added measured alone >measured.added
	echo "Java: added to a compiled call, ns: $(summary %.0f <measured.added), / a region in C $(ratio measured.added region)"
	echo "  the median of a 10 us method, / its own $(summary %.3f <medians)"
}

part_agents() {
	printf '\nJava and Python:\n'
	agents_python trixie
	agents_python bookworm
	agents_java
}
