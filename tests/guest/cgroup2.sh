#!/usr/bin/env bash
# usage: cgroup2.sh BUILD
# Runs the tests of limits in an emulated guest that has Debian's kernel, cgroup v2 and no network.
# Needs root, and a mount namespace of its own, in which it lends the guest files read-only.
set -euo pipefail

build=$(realpath "$1")
checkout=$(realpath "$(dirname "$0")/../..")
kernel=$build/guest-kernel
scratch=$(mktemp -d)
root=$scratch/root
daemon=

# The lent folders are mounted in the scratch folder, so they must not be followed.
trap 'kill $daemon 2>/dev/null || true; umount -l "$root" || true; rm -rf --one-file-system "$scratch"' EXIT

fetch_kernel() {
    local package
    package=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends/ { print $2; exit }')
    (cd "$scratch" && apt-get -qq download "$package")
    dpkg-deb -x "$scratch"/linux-image-*.deb "$kernel.part"
    mv "$kernel.part" "$kernel"
}

make_initramfs() {
    local tree=$scratch/initramfs modules
    modules=$(find "$kernel" -type d -path '*/lib/modules/*' -prune)
    mkdir -p "$tree"/{bin,dev,proc,root,"lib/modules/${modules##*/}"}
    find "$modules" \( -name 'virtio*.ko*' -o -name 'fuse.ko*' \) \
        -exec cp -t "$tree/lib/modules/${modules##*/}" {} +
    cp "$(command -v busybox)" "$tree/bin"
    install "$checkout/tests/guest/init.sh" "$tree/init"
    (cd "$tree" && find . | cpio --quiet -o -H newc) >"$scratch/initrd"
}

lend() {
    mkdir -p "$root$2"
    mount --bind -o ro "$(realpath "$1")" "$root$2"
}

make_root() {
    mkdir "$root"
    mount -t tmpfs -o mode=755 root "$root"
    mkdir "$root"/{dev,etc,proc,sys,tmp}
    cp -P /bin /sbin /lib /lib64 "$root"
    cp /etc/ld.so.cache "$root/etc"
    lend /usr /usr
    lend "$(dirname "$(realpath "$(command -v node)")")/.." /node
    lend "$checkout/tests" /postern/tests
    lend "$checkout/node_modules" /postern/node_modules
    lend "$build" /postern/build
    cp "$checkout/package.json" "$root/postern"
    cat >"$root/job" <<'END'
export PATH=/node/bin:/usr/bin:/usr/sbin POSTERN_ENGINES="namespace host" NO_COLOR=1
cd /postern && node --test-reporter=spec tests/e2e/limits.test.js
echo "guest status: $?"
echo o >/proc/sysrq-trigger
sleep 60
END
}

[[ -d $kernel ]] || fetch_kernel
make_initramfs
make_root
truncate -s 512M "$scratch/swap"

virtiofsd=$(PATH=/usr/libexec:/usr/lib/qemu command -v virtiofsd)
"$virtiofsd" --socket-path="$scratch/socket" -o source="$root" -o cache=always &
daemon=$!
until [[ -S $scratch/socket ]]; do kill -0 "$daemon" && sleep 0.1 || exit; done

timeout 900 qemu-system-x86_64 -M q35,memory-backend=ram -accel tcg -cpu qemu64 -m 1G \
    -object memory-backend-memfd,id=ram,size=1G,share=on \
    -nodefaults -no-user-config -nic none -display none -no-reboot -serial stdio \
    -kernel "$kernel"/boot/vmlinuz-* -initrd "$scratch/initrd" \
    -append 'console=ttyS0 loglevel=1 panic=-1 mitigations=off' \
    -drive file="$scratch/swap",format=raw,if=virtio \
    -chardev socket,id=root,path="$scratch/socket" -device vhost-user-fs-pci,chardev=root,tag=root \
    </dev/null | tee "$scratch/console"
grep -q 'guest status: 0' "$scratch/console"
! grep -q 'cannot make cgroups' "$scratch/console"
