# The phone's half of the driver. It is sent ahead of every command, so nothing is installed.
# It runs in Android's mksh and in a board's plain sh. $home is the folder for its jobs.
# A node is a path, property:NAME, setting:NAMESPACE/KEY, service:NAME or screen.

# say TEXT prints a line. load FILE sets $value.
# record KEY TEXT prints one entry of the reply; a later one with the same key replaces it.
if [ -n "$KSH_VERSION" ]; then # builtins only, as a fork takes milliseconds on a phone
    say() { print -r -- "$1"; }
    load() { read -rN-1 value <"$1" && value=${value%$'\n'}; }
    record() { print -rn -- $'\036'"$1"$'\037'"$2"; }
else
    say() { printf '%s\n' "$1"; }
    load() { [ -e "$1" ] && value=$(cat "$1"); }
    record() { printf '\036%s\037%s' "$1" "$2"; }
fi

# get NODE: sets $value.
get() {
    local name="${1#*:}"
    value=
    case $1 in
    /*) load "$1" ;;
    property:*) value=$(getprop "$name") ;;
    service:*) value=$(getprop "init.svc.$name") && { [ "$value" != restarting ] || value=running; } ;;
    setting:*) value=$(settings get "${name%%/*}" "${name#*/}") ;;
    screen)
        case $(command -v input >/dev/null && dumpsys power) in
        *mWakefulness=Awake*) value=on ;;
        *mWakefulness=*) value=off ;;
        *) false ;;
        esac ;;
    esac
} 2>/dev/null

# store NODE TEXT
store() {
    local name="${1#*:}"
    case $1 in
    /*) [ -e "$1" ] && say "$2" >"$1" ;;
    property:*) setprop "$name" "$2" ;;
    service:*)
        if [ "$2" = running ]; then start "$name"; else stop "$name"; fi && await "$@" ;;
    setting:*)
        if [ "$2" = null ]; then settings delete "${name%%/*}" "${name#*/}"
        else settings put "${name%%/*}" "${name#*/}" "$2"; fi ;;
    screen)
        if [ "$2" = on ]; then input keyevent KEYCODE_WAKEUP; wm dismiss-keyguard
        else input keyevent KEYCODE_SLEEP; fi
        await "$@" ;;
    esac
}

# holds NODE TEXT: word by word, because vectors read back with tabs and trailing spaces.
holds() {
    local wanted="$2"
    get "$1" || return
    set -f; set -- $value; set +f
    [ "$*" = "$wanted" ]
}

await() {
    local tries=30
    until holds "$@"; do
        [ $((tries -= 1)) -gt 0 ] || return
        sleep 0.1
    done
}

# put NODE TEXT: "error NODE" in the reply is empty unless the write was refused.
put() {
    record "error $1"
    case $1 in
    *min_freq | *max_freq) ;; # always written: it reads as the limit in effect, not as what was asked
    *) holds "$@" && return ;;
    esac
    store "$@" 2>&1 || { echo; unsettled=1; return; }
    holds "$@" || unsettled=1
    record "error $1"
}

# offer NODE TEXT: for a node that may be absent.
offer() { [ ! -e "$1" ] || put "$@"; }

# settle FUNCTION: some writes take effect late, and some only once a later one has made room for them.
settle() {
    unsettled=
    "$1"
    [ -z "$unsettled" ] || { sleep 0.05; "$1"; sleep 0.05; }
}

# remember GOVERNOR NAME NODE: a tunable that exists only under another governor than stock's is in no snapshot,
# yet some kernels keep its value for that governor's return. `recall` writes back what it first held.
remember() {
    get "$home/remembered"
    case $value in *" $3 "*) return ;; esac
    put "$1" "$2"
    if get "$3"; then say "$* $value" >>"$home/remembered"; fi
}

recall() {
    local governor choice node text
    at_home && [ -e "$home/remembered" ] || return 0
    while read -r governor choice node text; do
        put "$governor" "$choice"
        put "$node" "$text"
    done <"$home/remembered"
}

# show NODE...: leaves out those that cannot be read.
show() {
    local node
    for node; do
        if get "$node"; then record "$node" "$value"; fi
    done
}

# locate KEY PATH...: the real paths of those that exist, a line each.
locate() {
    local path
    record "$1"
    shift
    for path; do
        if [ -e "$path" ]; then realpath "$path"; fi
    done
}

# zones PATTERN: the thermal zones whose type matches. Their numbers can change with a reboot.
zones() {
    local zone type
    for zone in /sys/class/thermal/thermal_zone*; do
        get "$zone/type" || continue
        type=$value
        case $type in $1) get "$zone/temp" && record "zone $type ${zone##*/}" "$value" ;; esac
    done
    true
}

# The time of day is fine-grained, but may be set at any moment.
stamp() { record clock "${EPOCHREALTIME:-$(date +%s.%N)}"; show /proc/uptime; }

# Root runs what is in this folder, so it must be root's own.
at_home() { [ -O "$home" ] && [ ! -L "$home" ]; }
move_in() { at_home || { rm -rf "$home" && mkdir -m 700 "$home"; }; }

# A job is a script in a session of its own: it outlives the link, and `end` stops all that it started.
save() { say "$2" >"$home/$1.new" && mv -f "$home/$1.new" "$home/$1.sh"; }

launch() {
    setsid sh "$home/$1.sh" </dev/null >"$home/$1.out" 2>&1 &
    say "$boot $!" >"$home/$1.pid"
    # Until it has its own group, `end` would miss it.
    until kill -s 0 -- "-$!" || ! kill -s 0 $!; do :; done 2>/dev/null
}

# get_pid JOB: sets $pid, if the job was launched in this boot.
get_pid() { get "$home/$1.pid" && pid=${value##* } && [ "$value" = "$boot $pid" ]; }

alive() { get_pid "$1" && kill -s 0 "$pid" 2>/dev/null; }

end() {
    local job
    for job; do
        get_pid "$job" || continue
        case $(cat "/proc/$pid/cmdline") in # the number may since have gone to another process
        "" | *"$home/$job.sh"*) kill -s KILL -- "-$pid" ;;
        esac
        rm -f "$home/$job.pid"
    done
} 2>/dev/null

# finish JOB: runs it to its end.
finish() {
    launch "$1"
    wait $!
    record "$1 status" $?
}

tell() { record "$1 output"; cat "$home/$1.out"; }

# Ends the workload that was last set up, however far it got.
tear_down() {
    at_home || return 0
    end run gauge teardown
    if [ -e "$home/teardown.sh" ]; then
        finish teardown; tell teardown; end teardown
        rm -f "$home/teardown.sh"
    fi
    end setup
}

# on_android NODE TEXT: a write that only Android's kernels need.
on_android() { [ ! -d /system/bin ] || store "$@" 2>/dev/null; }

get /proc/sys/kernel/random/boot_id
boot=$value
