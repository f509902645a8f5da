# shellcheck shell=bash
# Running the steps of scripts/gpu.sh within a time limit. A step's output goes straight to the log, so that it is
# there however the run ends. The terminal gets a line for each step.

# What is left of eight minutes after stopping a step and saving its results. With more, each step gets more too.
usual_seconds=445
all_seconds=${RIDGE_GPU_SECONDS:-$usual_seconds}

note() {
    echo "$*" | tee -a "$log"
}

begin_steps() {
    log=$1 failed=0 only_listing='' SECONDS=0
    mkdir -p "${log%/*}" && : >"$log"
}

# step SECONDS TITLE COMMAND...: interrupts the command after that long, or when the run's time is up.
step() {
    local limit=$((all_seconds > usual_seconds ? $1 * all_seconds / usual_seconds : $1))
    local began=$SECONDS status=124 outcome
    limit=$((all_seconds - began < limit ? all_seconds - began : limit))
    printf '\n==== %s\n' "${*:3}" >>"$log"
    if ((limit > 0)); then
        timeout --signal INT --kill-after 10 "$limit" "${@:3}" </dev/null >>"$log" 2>&1
        status=$?
    fi
    case $status in
    0) outcome=passed ;;
    124) outcome='OUT OF TIME' ;;
    *) outcome=FAILED && tail -n 12 "$log" | cut -c 1-200 ;;
    esac
    note "$(printf '%-12s %3d s  %s' "$outcome" $((SECONDS - began)) "$2${only_listing:+ (only listed)}")"
    ((status == 0)) || failed=1
    return $status
}

# The stand-in driver is too slow for the steps after this, so in a rehearsal they only list what they would run.
rehearsal_ends_here() {
    only_listing=${RIDGE_GPU_REHEARSAL-}
}

end_steps() {
    if ((failed)); then note "Not everything passed; see $log"; else note "Everything passed, in $SECONDS s"; fi
    return "$failed"
}
