# Puts the phone back when the host has been silent for $naps naps. Every command of the host changes $home/beat.

trap '' HUP
# When adbd restarts, init kills all that is in its control group.
if grep -qs '/uid_.*/pid_' /proc/self/cgroup; then
    for group in /sys/fs/cgroup /acct; do on_android "$group/cgroup.procs" $$; done
fi

silent=0
while [ $silent -lt "$naps" ]; do
    # A suspended phone would stop the count. This lock runs out by itself.
    on_android /sys/power/wake_lock "labagent $lock_ns"
    sleep "$nap"
    get "$home/beat"
    if [ "$value" = "$heard" ]; then silent=$((silent + 1)); else silent=0 heard=$value; fi
    get_pid watchdog && [ "$pid" = $$ ] || exit # relieved of its duty
done
# From here on the host's commands are turned away, and it knows to start again.
mv "$home/watchdog.pid" "$home/undo.pid"
exec sh "$home/undo.sh"
