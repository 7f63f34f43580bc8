#!/bin/busybox sh
# shellcheck shell=sh
# A guest's first process: runs /job, reports its status, and powers off.
/bin/busybox --install -s /bin
export PATH=/build:/bin:/usr/bin WORKLOADS=/build/workloads FUNCSTAT_GUEST=1 TERM=linux
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t devtmpfs devtmpfs /dev
chmod 1777 /tmp
mkdir /dev/pts
mount -t devpts devpts /dev/pts
ln -s /proc/self/fd/2 /dev/stderr
for module in virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci virtio_blk; do
	[ ! -f "/$module.ko" ] || insmod "/$module.ko"
done
echo
echo "# guest $(uname -r)"
sh /job
echo "# guest status $?"
reboot -f
