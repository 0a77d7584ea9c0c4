# The first process of the rig's namespaces: an adb server, and a phone that boots whenever it has power.
set -eu
here=$(dirname "$0")
ip link set lo up
export HOME=$PWD TMPDIR=$PWD ADB_MDNS=0 ADB_USB=0 ADB_EMU=0
mount -t tmpfs none /sys
[ ! -d /dev/bus/usb ] || mount -t tmpfs none /dev/bus/usb   # no real phone may be found
/usr/bin/adb server nodaemon &
while :; do
    read -r _ <power
    unshare -mpf --kill-child sh "$here/boot.sh" || :
done
