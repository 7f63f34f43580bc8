#!/bin/sh
# Usage: redis.sh PORT REQUESTS WAY...
# Loads a redis-server under each way of measuring in turn, here or in a guest. Prints a line for
# each: the way, the requests a second, and funcstat's report.
set -eu
port=$1 requests=$2
shift 2

await() {
	timeout 60 sh -c "until $1; do sleep 0.01; done"
}

load() {
	redis-benchmark -h 127.0.0.1 -p "$port" -n "$requests" --csv lrange list 0 99 |
		awk -F'"' 'END { print $4 }'
}

measure() {
	rm -f ready
	funcstat stat -e time --json -o report -p "$server" --ready-file ready "$@" 2>/dev/null &
	await 'test -e ready'
	rate=$(load)
	kill $!
	wait $!
	echo "$way $rate $(cat report)"
}

redis-server --bind 127.0.0.1 --port "$port" --save '' >redis.log &
server=$!
trap 'kill $server' EXIT
await 'grep -q "Ready to accept" redis.log'
redis-benchmark -h 127.0.0.1 -p "$port" -n 200 -q rpush list item >/dev/null
for way in "$@"; do
	case $way in
	free) echo "$way $(load)" ;;
	budget) measure malloc processCommand writeToClient --max-overhead 2% ;;
	always) measure malloc processCommand writeToClient ;;
	path) measure processCommand writeToClient ;;
	esac
done
