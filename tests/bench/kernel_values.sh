#!/bin/sh
# Runs in a guest whose clock counts instructions. Prints a label and the cost of a write.
under() {
	label=$1
	shift
	"$@" >/dev/null 2>&1 &
	tool=$!
	# Sleeping takes no real time here, and ends only when the tool has nothing left to do.
	sleep 60
	echo "$label $(subject writes 2000)"
	kill "$tool" || echo "$label has failed"
	wait "$tool"
}

mount -t debugfs debugfs /sys/kernel/debug
mount -t tracefs tracefs /sys/kernel/tracing
under none sleep 1000
under plain funcstat hist -e time vfs_write
under split funcstat hist -e time vfs_write --by 'log2(arg2)'
under bpftrace bpftrace -e 'kfunc:vfs_write { @start[tid] = nsecs }
	kretfunc:vfs_write /@start[tid]/ { @ns[args->count >> 10] = hist(nsecs - @start[tid]); delete(@start[tid]) }'
