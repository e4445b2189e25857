# The steps that check results. Each tries all of its cases, and fails if any does.

describe_machine() {
    echo "commit $(cat "$here/commit")"
    uname -srm
    if command -v nvidia-smi >/dev/null; then limited 20 nvidia-smi; else echo "there is no nvidia-smi"; fi
}

# doctor FILE DISABLED
doctor() {
    disable "$2"
    limited 120 "$here/lodger" doctor --backend $backend --json >"$out/$1"
    status=$?
    # Many machines have a GPU under only one of the back ends.
    field "$out/$1" no_card | grep -q -v -e '^null$' -e 'failed to start' && return $SKIPPED
    flatten "$out/$1" | awk '/^(kernels|shaders|driver|cuda|cards\.[0-9]+\.(name|driver|pinning_refused|warnings\.[0-9]+)) / && $2 != "null"
        /\.(weights|kv) / { printf "%-5s ", $2 }
        /\.deviation / && $2 != "null" { print "passed; the long pass is off by", $2 }
        /\.failure / && $2 != "null" { $1 = "FAILED:"; print }'
    [ $status -eq 0 ] && [ -z "$(field "$out/$1" 'cards\.[0-9]*\.warnings\.0')" ]
}

# An emulated GPU or a software driver proves nothing.
has_card() {
    reason=$(field "$out/doctor.json" no_card)
    if [ "${reason:-null}" = null ]; then
        $rehearsing || ! field "$out/doctor.json" 'cards\.[0-9]*\.name' | grep -q -e emulated -e llvmpipe && return
        reason="its GPU is not real, which only --rehearse accepts"
    fi
    echo "$backend is left out: $reason" | report
    return 1
}

floats() {
    od -A n -v -t f4 "$1" | tr -s ' ' '\n' | grep .
}

# close_to FILE TOLERANCE: compares the end of $work/logits with the file.
close_to() {
    floats "$1" >"$work/expected"
    tail -c $(($(wc -c <"$1"))) "$work/logits" >"$work/last"
    floats "$work/last" | paste "$work/expected" - | awk -v tolerance="$2" '
        $2 !~ /^-?[0-9]/ { broken = 1 }
        { error = $1 > $2 ? $1 - $2 : $2 - $1; if (error > worst) worst = error }
        END {
            failed = broken || NR == 0 || worst > tolerance
            printf "%s by %.2g, where %s is allowed\n", failed ? "FAILED: off" : "off", worst, tolerance
            exit failed
        }'
}

# against_vectors MODEL TOLERANCE OPTION...
against_vectors() (
    model=$1 tolerance=$2
    shift 2
    printf '%s %s: ' "$model" "$*"
    on_card 30 eval "$here/vectors/$model.gguf" --tokens "$(cat "$here/vectors/$model.tokens")" \
        --ctx 2k --logits "$work/logits" "$@" && close_to "$here/vectors/$model.f32" "$tolerance"
)

# golden_logits BATCHES CACHED_COUNTS: against Clover's authors' code, and against llama.cpp.
golden_logits() {
    status=0
    for cached in $2; do
        for batch in $1; do
            against_vectors clover-tiny 0.001 --kv f32 --batch "$batch" --cached-experts "$cached" || status=1
        done
        against_vectors clover-tiny 0.02 --kv f16 --batch 70 --cached-experts "$cached" || status=1
    done
    for model in ragged-clover wide-qwen granite; do
        against_vectors $model 0.001 --kv f16 --batch 19 --cached-experts 5 || status=1
    done
    return $status
}

# golden_replies COUNT: greedy replies, sampled on the GPU, with and without drafts.
golden_replies() {
    status=0
    head -n "$1" "$here/vectors/clover-tiny.replies" >"$work/replies"
    while read -r prompt length expected; do
        for way in causal lookup draft; do
            on_card 30 run "$here/vectors/clover-tiny.gguf" --tokens "$prompt" -n "$length" --kv f32 \
                --cached-experts 40 --presence-penalty 0 --repeat-penalty 1 --decode $way || status=1
            found=$(field "$work/printed" 'tokens\.[0-9]*' | paste -s -d , -)
            if [ "$found" = "$expected" ]; then
                echo "a reply of $length tokens is right with --decode $way"
            else
                echo "FAILED: with --decode $way the reply is $found, not $expected"
                status=1
            fi
        done
    done <"$work/replies"
    return $status
}

# repeatable TIMES LENGTH: one text over and over, each time from an empty state but with the cache as
# the last left it. A model of every type, with a third of its experts cached, must give the CPU's bits.
repeatable() {
    status=0 times=$1
    text=$(cut -d , -f "1-$2" "$here/vectors/quantised.tokens")
    texts=$(awk -v text="$text" -v times="$times" 'BEGIN { while (times--) printf "%s%s", text, times ? "," : "" }')
    set -- eval "$here/vectors/quantised.gguf" --tokens "$texts" --ctx "$2" --kv f16
    limited 60 "$here/lodger" "$@" --gpu none --logits "$work/expected" >/dev/null || return 1
    for setting in 1: 1:graphs,mapped-memory 21: 21:tensor-cores,pinned-experts; do
        batch=${setting%:*} disabled=${setting#*:}
        disable "$disabled"
        printf 'batch %s%s: ' "$batch" "${disabled:+, without $disabled}"
        on_card 60 "$@" --batch "$batch" --cached-experts 8 --logits "$work/logits" &&
            cmp "$work/expected" "$work/logits" &&
            echo "the CPU's bits $times times, at a hit rate of $(field "$work/printed" cache_hit_rate)" || status=1
    done
    return $status
}

# sanitize TOOL: passes of 40, 1 and 4 tokens on every type, and then a drafted reply, with experts missing.
sanitize() {
    tool=$1
    sanitizer=$(PATH=$PATH:/usr/local/cuda/bin; command -v compute-sanitizer) ||
        { echo "there is no compute-sanitizer"; return $SKIPPED; }
    ! $rehearsing || { echo "it needs a real GPU"; return $SKIPPED; }
    sanitized eval "$here/vectors/quantised.gguf" --tokens "$(cat "$here/vectors/quantised.tokens")" \
        --ctx 41 --batch 40 --cached-experts 8 &&
        sanitized run "$here/vectors/clover-tiny.gguf" -p Count. -n 8 --ctx 64 --cached-experts 40 \
            --decode draft --block 4
}

sanitized() {
    limited 30 "$sanitizer" --tool "$tool" --error-exitcode 9 --print-limit 10 "$here/lodger" "$@" \
        >"$work/said" 2>&1
    status=$?
    head -n 100 "$work/said"
    # Some machines do not let a debugger near their GPU.
    ! grep -q -i -e 'device not supported' -e 'failed to initialize' "$work/said" || return $SKIPPED
    [ $status -eq 0 ] && ! fell_back
}
