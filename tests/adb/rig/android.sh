#!/bin/sh
# Android's own tools, as far as the driver uses them. Their state is in /state.
tool=${0##*/}
print -r -- "$tool $*" >>/state/log 2>/dev/null

case $tool in
getprop)
    if (( $# )); then
        [[ -e /state/hang && $1 = sys.boot_completed ]] && rm /state/hang && sleep 600
        print -r -- "$(</state/property/$1)"
    else
        for file in /state/property/*; do print -r -- "[${file##*/}]: [$(<$file)]"; done
    fi 2>/dev/null ;;
setprop) print -r -- "$2" >"/state/property/$1" ;;
stop) print stopped >"/state/property/init.svc.$1" ;;
start) print running >"/state/property/init.svc.$1" ;;
settings)
    file=/state/setting/$2/$3
    case $1 in
    get) [[ -e $file ]] && print -r -- "$(<$file)" || print null ;;
    put) print -r -- "$4" >"$file" ;;
    delete) rm -f "$file" && print "Deleted 1 rows" ;;
    esac ;;
input)
    case $2 in
    KEYCODE_WAKEUP) print Awake >/state/wakefulness ;;
    KEYCODE_SLEEP) print Dozing >/state/wakefulness ;;
    esac
    [[ $1 != swipe ]] || cp /state/drawn /state/gfxinfo ;;
dumpsys)
    case "$1 $3" in
    "power ") print "POWER MANAGER (dumpsys power)\n  mWakefulness=$(</state/wakefulness)\n  mWakefulnessChanging=false" ;;
    "gfxinfo reset") print "Total frames rendered: 0\nJanky frames: 0 (0.00%)\n90th percentile: 4950ms" >/state/gfxinfo ;;
    "gfxinfo ") cat /state/gfxinfo ;;
    esac ;;
am)
    if [[ $1 = force-stop ]]; then
        rm -f /state/running
    elif [[ -e /state/running ]]; then
        print "Starting: Intent { cmp=$4 }\nWarning: Activity not started, its current task has been brought to the front"
        print "Status: ok\nLaunchState: UNKNOWN (0)\nActivity: $4\nTotalTime: 0\nWaitTime: 9\nComplete"
    else
        : >/state/running
        print "Starting: Intent { cmp=$4 }\nStatus: ok\nLaunchState: COLD\nActivity: $4\nTotalTime: 412\nWaitTime: 418\nComplete"
    fi ;;
su)
    # Both kinds hide the command's status, as some do.
    case "$(</state/su) $1" in
    "magisk -c") setpriv --reuid 0 sh -c "$2" ;;
    "aosp 0") shift; setpriv --reuid 0 "$@" ;;
    "aosp -c") print -u2 "su: invalid uid/gid '-c'"; exit 1 ;;
    *) print -u2 "Permission denied"; exit 1 ;;
    esac
    exit 0 ;;
esac
