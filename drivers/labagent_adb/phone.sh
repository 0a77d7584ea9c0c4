# The phone's half of the driver, in mksh. It is sent ahead of every command, so nothing is installed.
# A node is a path, property:NAME, setting:NAMESPACE/KEY, service:NAME or screen.

home=/data/local/tmp/labagent
boot=$(</proc/sys/kernel/random/boot_id)

# record KEY TEXT: one entry of the reply. A later one with the same key replaces it.
record() { print -rn -- $'\036'"$1"$'\037'"$2"; }

# get NODE: sets $value. Files are read by builtins, as a fork takes milliseconds on a phone.
get() {
    local name=${1#*:}
    value=
    case $1 in
    /*) read -rN-1 value <"$1" && value=${value%$'\n'} ;;
    property:*) value=$(getprop "$name") ;;
    service:*) value=$(getprop "init.svc.$name") && value=${value/restarting/running} ;;
    setting:*) value=$(settings get "${name%%/*}" "${name#*/}") ;;
    screen)
        case $(dumpsys power) in
        *mWakefulness=Awake*) value=on ;;
        *mWakefulness=*) value=off ;;
        *) false ;;
        esac ;;
    esac
} 2>/dev/null

# store NODE TEXT
store() {
    local name=${1#*:}
    case $1 in
    /*) [[ -e $1 ]] && print -r -- "$2" >"$1" ;;
    property:*) setprop "$name" "$2" ;;
    service:*)
        if [[ $2 = running ]]; then start "$name"; else stop "$name"; fi && await "$@" ;;
    setting:*)
        if [[ $2 = null ]]; then settings delete "${name%%/*}" "${name#*/}"
        else settings put "${name%%/*}" "${name#*/}" "$2"; fi ;;
    screen)
        if [[ $2 = on ]]; then input keyevent KEYCODE_WAKEUP; wm dismiss-keyguard
        else input keyevent KEYCODE_SLEEP; fi
        await "$@" ;;
    esac
}

# holds NODE TEXT: word by word, because vectors read back with tabs and trailing spaces.
holds() {
    local wanted=$2
    get "$1" || return
    set -f; set -- $value; set +f
    [[ "$*" = "$wanted" ]]
}

await() {
    local tries=30
    until holds "$@"; do
        (( --tries )) || return
        sleep 0.1
    done
}

# put NODE TEXT: "error NODE" in the reply is empty unless the write was refused.
# A frequency limit is always written: it reads as the limit in effect, not as what was asked.
put() {
    if [[ $1 = *@(min|max)_freq ]] || ! holds "$@"; then
        record "error $1"
        store "$@" 2>&1 || { print -n " "; unsettled=1; return; }
        holds "$@" || unsettled=1
    fi
    record "error $1"
}

# settle FUNCTION: some writes take effect late, and some only once a later one has made room for them.
settle() {
    unsettled=
    "$1"
    [[ -z $unsettled ]] || { sleep 0.05; "$1"; sleep 0.05; }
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
        if [[ -e $path ]]; then realpath "$path"; fi
    done
}

# zones PATTERN: the thermal zones whose type matches. Their numbers can change with a reboot.
zones() {
    local zone
    for zone in /sys/class/thermal/thermal_zone*; do
        if get "$zone/type" && [[ $value = $1 ]]; then
            local type=$value
            get "$zone/temp" && record "zone $type ${zone##*/}" "$value"
        fi
    done
    true
}

stamp() { record "$1" "${EPOCHREALTIME:-$(</proc/uptime)}"; }

# Root runs what is in this folder, so it must be root's own.
move_in() {
    [[ -O $home && ! -L $home ]] || { rm -rf "$home" && mkdir -p "${home%/*}" && mkdir -m 700 "$home"; }
}

# A job is a script in a session of its own: it outlives the link, and `end` stops all that it started.
save() { print -r -- "$2" >"$home/$1.new" && mv -f "$home/$1.new" "$home/$1.sh"; }

launch() {
    setsid sh "$home/$1.sh" </dev/null >"$home/$1.out" 2>&1 &
    print "$boot $!" >"$home/$1.pid"
    # Until it has its own group, `end` would miss it.
    until kill -0 -- "-$!" || ! kill -0 $!; do :; done 2>/dev/null
}

# owns JOB: sets $pid, unless that number may since have gone to another process.
owns() {
    get "$home/$1.pid" && [[ $value = "$boot "* ]] || return
    pid=${value##* }
    { value=$(<"/proc/$pid/cmdline"); } 2>/dev/null
    [[ -z $value || $value = *"$home/$1.sh"* ]]
}

end() {
    local job
    for job; do
        [[ -s $home/$job.pid ]] || continue
        owns "$job" && kill -KILL -- "-$pid" 2>/dev/null
        : >"$home/$job.pid"
    done
}

alive() { get "$home/$1.pid" && [[ $value = "$boot "* ]] && kill -0 "${value##* }" 2>/dev/null; }

# finish JOB: runs it to its end.
finish() {
    launch "$1"
    wait $!
    record "$1 status" $?
}

tell() { record "$1 output" "$(<"$home/$1.out")"; }

# Ends the workload that was last set up, however far it got.
tear_down() {
    [[ -O $home ]] || return 0
    end run gauge teardown
    if [[ -e $home/teardown.sh ]]; then
        finish teardown; tell teardown; end teardown
        rm -f "$home/teardown.sh"
    fi
    end setup
}
