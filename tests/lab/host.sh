#!/bin/bash
# Turns fresh namespaces into a test host: host.sh FOLDER [PATH]...
# FOLDER/root holds the host's own files. Each PATH of the real machine stays readable, by any user.
set -euo pipefail
folder=$1 root=$1/root
shift
hostname "$(basename "$folder")"

mount -t tmpfs -o mode=755 run /run
mkdir /run/{sshd,.real}
bind() { mount --mkdir --rbind "$@"; }
for path; do bind "$path" "/run/.real$path"; done

for name in etc opt usr; do
  mkdir -p "$root/$name" "$folder/work/$name"
  mount -t overlay -o "lowerdir=/$name,upperdir=$root/$name,workdir=$folder/work/$name" overlay "/$name"
done
for name in home root tmp var/lib/docker; do
  mkdir -p "$root/$name"
  bind "$root/$name" "/$name"
done
chmod 1777 /tmp

for path; do
  above=/
  IFS=/ read -ra parts <<<"${path%/*}"
  for part in "${parts[@]}"; do
    above+=$part/
    if [[ -d $above && $(stat -c %A "$above") != *[xt] ]]; then mount -t tmpfs -o mode=755 open "$above"; fi
  done
  bind -o ro "/run/.real$path" "$path"
done

# /sys is the host's own folder, with the parts that Docker and the engines need from the kernel.
mount --mkdir -t sysfs sysfs /run/.sys
for name in block dev devices/system devices/virtual/net kernel module; do
  bind "/run/.sys/$name" "$root/sys/$name"
done
bind /sys/fs/cgroup "$root/sys/fs/cgroup"
mkdir -p "$root/sys/class/net"
for name in lo eth0 docker0; do ln -sfn "../../devices/virtual/net/$name" "$root/sys/class/net/$name"; done
bind "$root/sys" /sys

# Each file under dev becomes a character device that acts as /dev/null.
mount --mkdir -t tmpfs -o mode=755 dev /run/.dev
cp -a /dev/{fd,full,null,ptmx,random,stderr,stdin,stdout,tty,urandom,zero} /run/.dev
bind /dev/pts /run/.dev/pts
mount --mkdir -t tmpfs shm /run/.dev/shm
mount --move /run/.dev /dev
mkdir -p "$root"/{dev,proc,run}
find "$root/dev" -type f -printf '/dev/%P\n' | while read -r device; do
  mkdir -p "${device%/*}"
  mknod -m 666 "$device" c 1 3
done

cp -a "$root/run/." /run
find "$root/proc" -type f -printf '/proc/%P\n' | while read -r file; do
  if [[ -f $file && $file != /proc/self/* ]]; then mount --bind "$root$file" "$file"; fi
done
