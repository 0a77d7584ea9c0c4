# The sigmoid policy as a userspace governor. All arithmetic fits mksh's 32 bits; tick counts may wrap,
# as only their differences are used.

# share PART WHOLE: sets $share, from 0 to 1024.
share() { (( share = $2 > 0 ? ($1 < 0 ? 0 : $1 > $2 ? $2 : $1) * 1024 / $2 : 0 )); }

# Each core's ticks since the last period. A core that is offline has none.
count_ticks() {
    local row core IFS=$'\n'
    unset busy system iowait ticks
    for row in $(</proc/stat); do
        [[ $row = cpu[0-9]* ]] || continue
        IFS=' '
        set -- $row
        core=${1#cpu}
        (( system[core] = $4 + $7 + $8 - system_sum[core], system_sum[core] += system[core] ))
        (( busy[core] = $2 + $3 + $4 + $7 + $8 - busy_sum[core], busy_sum[core] += busy[core] ))
        (( iowait[core] = $6 - iowait_sum[core], iowait_sum[core] += iowait[core] ))
        (( ticks[core] = busy[core] + iowait[core] + $5 - idle_sum[core], idle_sum[core] = $5 ))
    done
}

# observe CORE...: sets the four counters that come from ticks.
observe() {
    local core sum_busy=0 sum_system=0 sum_iowait=0 sum_ticks=0
    peak=0
    for core; do
        (( sum_busy += busy[core], sum_system += system[core] ))
        (( sum_iowait += iowait[core], sum_ticks += ticks[core] ))
        share $(( busy[core] )) $(( ticks[core] ))
        (( peak = share > peak ? share : peak ))
    done
    share $sum_busy $sum_ticks; load=$share
    share $sum_system $sum_ticks; system_load=$share
    share $sum_iowait $sum_ticks; iowait_load=$share
}

# govern DOMAIN CORE_CLOCK: a domain's level is the number of its thresholds that the dot product reaches.
govern() {
    local domain=$1 core_clock=$2 dot level=0 threshold
    observe ${cores[domain]}
    set -- ${weights[domain]}
    (( dot = $1 * 1024 + $2 * load + $3 * peak + $4 * system_load + $5 * iowait_load
        + $6 * core_clock + $7 * memory_clock + $8 * heat ))
    for threshold in ${thresholds[domain]}; do (( level += dot >= threshold )); done
    set -- ${frequencies[domain]}
    share $level $(( $# - 1 )); clock[domain]=$share
    shift $level
    if [[ $1 != "${chosen[domain]}" ]]; then
        print -- "$1" >"${nodes[domain]}" || exit
        chosen[domain]=$1
    fi
}

for zone in /sys/class/thermal/thermal_zone*; do
    [[ -n $zone_type && $(<"$zone/type") = "$zone_type" ]] && sensor=$zone/temp
done

count_ticks
while sleep "$period"; do
    count_ticks
    heat=0 fastest=0 memory_clock=$(( clock[clusters] )) cluster=0
    if [[ -n $sensor ]]; then
        reading=$(<"$sensor")
        share $(( ${reading:-0} * millidegrees - cold )) $(( hot - cold )); heat=$share
    fi
    while (( cluster < clusters )); do
        (( fastest = clock[cluster] > fastest ? clock[cluster] : fastest ))
        govern $cluster $(( clock[cluster] ))
        (( ++cluster ))
    done
    [[ -z ${nodes[clusters]} ]] || govern $clusters $fastest
done
