#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process: gives it cgroup v2 and swap, and runs /job in the shared tree.
set -e
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t devtmpfs dev /dev
depmod
modprobe -a virtio_pci virtio_blk virtiofs
mkswap /dev/vda
swapon /dev/vda
ip link set lo up

mount -t virtiofs -o ro root /root
mount -t proc proc /root/proc
mount -t sysfs sys /root/sys
mount -t devtmpfs dev /root/dev
mount -t tmpfs tmp /root/tmp
mount -t cgroup2 -o nsdelegate cgroup /root/sys/fs/cgroup
echo '+memory +pids +cpu' >/root/sys/fs/cgroup/cgroup.subtree_control
exec switch_root /root /bin/sh /job
