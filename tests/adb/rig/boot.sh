# The phone's init. Its root is a folder, with this machine's programs read-only: no write gets out.
set -eu
here=$(dirname "$0")
mount --bind -o ro /usr phone/usr
mount --bind -o ro /etc phone/etc
mount --bind -o ro /usr/bin/mksh "phone$(realpath /bin/sh)"
for device in null zero urandom; do mount --bind /dev/$device phone/dev/$device; done

# procfs has no room for a vendor's folder, so such a phone gets a plain /proc that links to the real one.
mount -t proc proc phone/.proc
if [ ! -d phone/proc/vendor_sched ]; then
    mount --bind phone/proc phone/.fake
    mount -t proc proc phone/proc
    mount --bind phone/.fake/sys phone/proc/sys
    [ ! -f phone/.fake/stat ] || mount --bind phone/.fake/stat phone/proc/stat
fi
mount --bind -o ro phone/.proc phone/.proc

if [ -e strict ]; then
    mount --bind phone/sys backing
    /usr/bin/python3 "$here/kernel.py" backing mounted "$PWD/writes" &
    until [ -d mounted/class ]; do sleep 0.02; done
    mount --bind mounted phone/sys
fi

while :; do
    # The shell user keeps one capability, which stands in for su's setuid bit.
    [ -e unrooted ] && user="--reuid 2000 --regid 2000 --clear-groups --inh-caps +setuid --ambient-caps +setuid" || user=
    /usr/sbin/chroot phone setpriv $user env PATH=/system/bin:/usr/bin TMPDIR=/data/local/tmp /usr/sbin/adbd || :
done
