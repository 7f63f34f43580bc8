#!/usr/bin/env bash
# Usage: boot.sh BUILD CACHE GUEST COMMAND
# Runs a shell command in a QEMU guest that has funcstat, the tests and the workloads.
# GUEST_FILES names a folder to add to its root. With GUEST_COUNTS, x86's clock counts instructions.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
build=$1 cache=$2 guest=$3
root=$(mktemp -d)
trap 'rm -rf "$root" "$root".*' EXIT

# Under emulation, mitigations take up to a third of the time, and zeroing a twentieth.
options="quiet panic=-1 preempt=full init_on_alloc=0 mitigations=off kpti=0"

# Multi-threaded emulation sometimes dies early, and a CPU with more features is a third slower.
# With -icount, the arm64 PMU is exact.
if [[ $guest == arm64-* ]]; then
	build=$build/arm64 system=$cache/arm64-sysroot triplet=aarch64-linux-gnu console=ttyAMA0
	qemu=(qemu-system-aarch64 -M virt -cpu "cortex-a57,pmu=on" -icount "shift=0,sleep=off" -smp 1)
else
	system='' triplet=x86_64-linux-gnu console=ttyS0
	qemu=(qemu-system-x86_64 -accel "tcg,thread=single" -cpu qemu64 -smp 2)
	# A virtio disk and an NVMe one, each with an empty ext4.
	for disk in virtio-blk-pci nvme; do
		PATH=$PATH:/usr/sbin mkfs.ext4 -q -E lazy_itable_init=0,lazy_journal_init=0 "$root.$disk" 64M >/dev/null
		qemu+=(-drive "file=$root.$disk,format=raw,if=none,cache=unsafe,id=$disk" -device "$disk,drive=$disk,serial=$disk")
	done
	# Programs then start twice as fast. The host and arm64 have random addresses.
	options+=" norandmaps"
	[[ -z ${GUEST_COUNTS:-} ]] || qemu+=(-icount "shift=0,sleep=off" -smp 1)
fi

find_file() {
	local folder

	for folder in usr/bin bin "usr/lib/$triplet" "lib/$triplet"; do
		[[ -f $system/$folder/$1 ]] && echo "$system/$folder/$1" && return
	done
	echo "boot.sh: no $1 for the guest. Run make deps test" >&2
	return 1
}

add_library() {
	[[ -e $root/lib/$triplet/$1 ]] && return
	cp -L "$(find_file "$1")" "$root/lib/$triplet/$1"
	add_needed "$root/lib/$triplet/$1"
}

add_needed() {
	local name

	for name in $(readelf -d "$@" 2>/dev/null | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'); do
		add_library "$name"
	done
}

chmod 755 "$root"
mkdir -p "$root"/{bin,build,dev,proc,sys,tmp,lib64,"lib/$triplet",usr/lib/{debug,locale},usr/share}
cp -L "$(find_file busybox)" "$(find_file tmux)" "$root/bin"
cp -r "$build"/{funcstat,e2e,workloads} "$root/build"
cp -r /usr/lib/locale/C.utf8 "$root/usr/lib/locale"
cp -rL /lib/terminfo "$root/usr/share" 2>/dev/null || cp -rL /usr/share/terminfo "$root/usr/share"
find "$cache/$guest" -name '*.ko' -exec cp {} "$root" \;
add_needed "$root"/build/{funcstat,e2e,workloads/{cxx,panics}}
ln -sr "$root/lib/$triplet"/ld-linux* "$root/lib"
ln -sr "$root/lib/$triplet"/ld-linux* "$root/lib64"
# Only this guest counts an agent's instructions.
if [[ $guest == arm64-* ]]; then
	cp -L "$system/usr/bin/python3" "$root/bin"
	cp -r "$system"/usr/lib/python3.* "$root/usr/lib"
fi
cp "$here/init.sh" "$root/init"
[[ -z ${GUEST_FILES:-} ]] || cp -r "$GUEST_FILES"/. "$root"
add_needed "$root"/bin/*
echo "$4" >"$root/job"
(cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$root.cpio"

timeout 60m "${qemu[@]}" -m "${GUEST_MEMORY:-2G}" -nographic -nic none -no-reboot -kernel "$cache/$guest/vmlinuz" \
	-initrd "$root.cpio" -append "console=$console $options" </dev/null | tee "$root.log"
grep -q '^# guest status 0' "$root.log"
