# Running steps against a deadline, and keeping their score.

# Seconds for all steps. Ending the last command and summing up must fit in the rest of ten minutes.
BUDGET=560
# What a step returns if it has nothing to run with.
SKIPPED=77

give_up() {
    echo "gpu-check: $1" >&2
    exit 2
}

begin() {
    results=${OUT:-$here/results} backend=
    work=${TMPDIR:-/tmp}/lodger-gpu-check.$$
    mkdir -p "$results" || give_up "cannot write to $results; set OUT to another folder"
    mkdir "$work" || give_up "cannot make $work; set TMPDIR to a folder with 20 GiB free"
    trap 'rm -rf "$work"' EXIT
    trap 'exit 130' INT TERM
    : >"$results/report.txt"
    started=$(date +%s) failures=0 scores=
    # With the self-check on, a faulty kernel would be replaced, and the other steps would not meet it.
    export LODGER_HOME="$work/home" LODGER_SELF_CHECK=off HF_HUB_OFFLINE=1 LC_ALL=C
    disable ""
    # The machine's own cache of compiled kernels may be turned off, full or read-only.
    export CUDA_CACHE_PATH="$work/kernels" CUDA_CACHE_DISABLE=0 CUDA_CACHE_MAXSIZE=1073741824
    export __GL_SHADER_DISK_CACHE=1 __GL_SHADER_DISK_CACHE_PATH="$work" __GL_SHADER_DISK_CACHE_SKIP_CLEANUP=1
    export MESA_SHADER_CACHE_DIR="$work/shaders"
    unset CUDA_FORCE_PTX_JIT
}

# through BACKEND: the steps that follow use it, and keep their files in its folder.
through() {
    backend=$1 out=$results/$1
    mkdir -p "$out"
    starts_slowly=$(cat "$work/$backend-starts-slowly" 2>/dev/null || echo 0)
}

# disable FEATURES
disable() {
    export LODGER_CUDA_DISABLE="$1" LODGER_VULKAN_DISABLE="$1"
}

elapsed() {
    echo $(($(date +%s) - started))
}

# Shows its input, and keeps it in the report.
report() {
    tee -a "$results/report.txt"
}

# step TITLE COMMAND...: runs the command in a shell of its own, and notes how it ended.
step() {
    title=${backend:+$backend: }$1
    shift
    printf '\n== %s (at %d s)\n' "$title" "$(elapsed)" | report
    { (if_in_time "$@"); echo $? >"$work/status"; } 2>&1 | report
    case $(cat "$work/status") in
    0) score="passed " ;;
    "$SKIPPED") score=skipped ;;
    *) score="FAILED " failures=$((failures + 1)) ;;
    esac
    scores="$scores$score  $title
"
}

# A driver that keeps no cache even so compiles the kernels at every start, which leaves time for few.
time_a_start() {
    before=$(elapsed) starts_slowly=0
    on_card 120 eval "$here/vectors/clover-tiny.gguf" --tokens 1,2 | report
    $rehearsing || starts_slowly=$(($(elapsed) - before > 5))
    echo $starts_slowly >"$work/$backend-starts-slowly"
    echo "a start takes $(($(elapsed) - before)) s" | report
}

if_in_time() {
    $rehearsing || [ "$(elapsed)" -lt $((BUDGET - 20)) ] || { echo "no time is left"; return $SKIPPED; }
    "$@"
}

if_quick() {
    [ "$starts_slowly" -eq 0 ] || { echo "every start compiles the kernels, so there is no time"; return $SKIPPED; }
    "$@"
}

# limited SECONDS COMMAND...: ends the command after that time, or when the budget is spent.
limited() (
    left=$((BUDGET - $(elapsed)))
    seconds=$(($1 < left ? $1 : left))
    # An emulated GPU on a busy machine can take any time.
    ! $rehearsing || seconds=$BUDGET
    shift
    [ "$seconds" -gt 0 ] || { echo "no time is left" >&2; return 1; }
    "$@" </dev/null &
    command=$!
    # The watchdog looks each second, so that it outlives the command by no more than that.
    (
        while kill -0 $command && [ $((seconds -= 1)) -ge 0 ]; do sleep 1; done
        [ $seconds -lt 0 ] && kill -9 $command
    ) </dev/null >/dev/null 2>&1 &
    wait $command
    status=$?
    [ $status -ne 137 ] || echo "killed: it had $seconds s, or RAM ran out" >&2
    return $status
)

# Whether lodger said that it did without the GPU, or without a part of it.
fell_back() {
    grep -q -e '^warning: ' -e 'running on the CPU$' "$work/said"
}

# on_card SECONDS ARGUMENT...: runs lodger into $work/printed. A fallback is a failure here.
on_card() (
    seconds=$1
    shift
    limited "$seconds" "$here/lodger" "$@" --backend $backend --json >"$work/printed" 2>"$work/said" &&
        ! fell_back && return
    cat "$work/said"
    return 1
)

# Prints JSON, as lodger indents it, as a line of `path value` for each value: `cards.0.name NAME`.
flatten() {
    awk '{ sub(/^ +/, ""); sub(/,$/, "") }
        /^[]}]$/ { depth--; next }
        {
            key = count[depth]++
            if (match($0, /^"[^"]*": /)) { key = substr($0, 2, RLENGTH - 4); $0 = substr($0, RLENGTH + 1) }
            path = depth > 1 ? prefix[depth] "." key : key
        }
        /^[[{]$/ { prefix[++depth] = path; count[depth] = 0; next }
        { gsub(/^"|"$/, ""); print path, $0 }' "$1"
}

# field FILE PATTERN: the values whose paths match.
field() {
    flatten "$1" | sed -n "s/^$2 //p"
}

verdict() {
    if [ $failures -eq 0 ]; then result=PASSED; else result="FAILED in $failures steps"; fi
    $rehearsing && result="$result, as a rehearsal, which says nothing about hardware"
    printf '\n== Verdict (at %d s)\n%s\n%s\n' "$(elapsed)" "$scores" "$result" | report
    echo "The results are in $results"
    [ $failures -eq 0 ]
}
