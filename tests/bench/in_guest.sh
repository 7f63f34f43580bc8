#!/bin/sh
# Usage: in_guest.sh PART
# Runs in a guest whose clock counts instructions. Prints a label and the cost of a call.
under() {
	label=$1 work=$2
	shift 2
	"$@" >/dev/null 2>&1 &
	tool=$!
	# Sleeping takes no real time here, and ends only when the tool has nothing left to do.
	sleep 60
	# shellcheck disable=SC2086 # it can have a number of threads
	echo "$label $(subject $work)"
	kill "$tool" || echo "$label has failed"
	wait "$tool" || true
}

functions() {
	function=__x64_sys_getpgid
	under none 'system_call 2000' sleep 1000
	under funclatency 'system_call 2000' funclatency $function
	under fentry 'system_call 2000' funcstat stat -e time $function
	under kprobe 'system_call 2000' funcstat stat -e time --without fentry $function
	under bare 'call_and_yield 2000 2' sleep 1000
	under empty 'call_and_yield 2000 2' empty_probes
	under switch 'call_and_yield 2000 2' funcstat stat -e faults /bin/subject:leaf
}

values() {
	under none 'writes 2000' sleep 1000
	under plain 'writes 2000' funcstat hist -e time vfs_write
	under split 'writes 2000' funcstat hist -e time vfs_write --by 'log2(arg2)'
	under bpftrace 'writes 2000' bpftrace -e 'kfunc:vfs_write { @start[tid] = nsecs }
		kretfunc:vfs_write /@start[tid]/ { @ns[args->count >> 10] = hist(nsecs - @start[tid]); delete(@start[tid]) }'
}

tracepoints() {
	mkdir /disk && mount -t ext4 /dev/vda /disk
	# The first write waits for the disk.
	subject overwrites 2000 >/dev/null && sync
	under none 'overwrites 2000' sleep 1000
	under funcstat 'overwrites 2000' funcstat hist t:ext4:ext4_da_write_begin..ext4_da_write_end --key inode
	under bpftrace 'overwrites 2000' bpftrace -e 'tracepoint:ext4:ext4_da_write_begin { @start[args->ino] = nsecs }
		tracepoint:ext4:ext4_da_write_end /@start[args->ino]/ { @ns = hist(nsecs - @start[args->ino]); delete(@start[args->ino]) }'
}

inside() {
	under none 'writes 2000' sleep 1000
	under stat 'writes 2000' funcstat stat -e time --callees=2 vfs_write
	under held 'writes 2000' funcstat trace --min 1000s --callees=2 vfs_write
	under sent 'writes 2000' funcstat trace --callees=2 vfs_write --where 'comm == "subject"'
}

returns() {
	under none 'calls_libc 2000' sleep 1000
	under skipped 'calls_libc 2000' funcstat stat /bin/subject:calls_libc
	under stepped 'calls_libc 2000' funcstat stat --without uprobe-skip /bin/subject:calls_libc
	under funclatency 'calls_libc 2000' funclatency /bin/subject:calls_libc
}

mount -t debugfs debugfs /sys/kernel/debug
mount -t tracefs tracefs /sys/kernel/tracing
"$1"
