# The steps that measure, on a twin of Clover: its sizes and types, with random weights.

# The options of `lodger bench`. The first step writes the twin under $TMPDIR, and the others reuse it.
PROMPT="-p 4096" ANSWER="-n 128"
FULL_SIZE="$PROMPT $ANSWER"
SMALL="--twin-layers 1 --twin-experts 8 --twin-vocabulary 300 --skew 20% --cached-experts 4
    --ctx 64 -p 2 -n 2 -r 1 --no-warmup"
# The headroom that a plan leaves on a GPU, which has to hold the kernels' code and the graphs.
HEADROOM_MIB=512
# A GPU of this size holds the whole twin.
RESIDENT_GIB=23

# measure FILE OPTION...: runs `lodger bench` into $out/FILE, and shows the figures.
measure() {
    figures=$out/$1
    shift
    # After a fallback the step has failed, and its figures are still worth having.
    on_card 180 bench clover:q4_0 --no-save "$@"
    status=$?
    cp "$work/printed" "$figures"
    flatten "$figures" | awk -v headroom=$HEADROOM_MIB '{ v[$1] = $2 }
        function kernels(list, title,    n, k, each, forecast) {
            for (n = 0; (k = list "." n ".") "kernel" in v; n++) {
                if (n == 0) print title ": launches, us each, forecast, and ms over it in all"
                each = 1e6 / v[k "launches"]; forecast = v[k "forecast_seconds"] + 0
                printf "  %-13s %-24s %4d %9.1f %9.1f %+9.3f\n", v[k "stage"], v[k "kernel"], v[k "launches"],
                    each * v[k "seconds"], each * forecast, 1e3 * (v[k "seconds"] - forecast)
            }
        }
        END {
            peak = v["card.memory_gbs"] + 0
            if (!peak || v["card.used_bytes"] == "null") { print "FAILED: the GPU was not measured"; exit 1 }
            printf "%s, with %d experts on the GPU and a hit rate of %.2f\n", v["verdict"], v["card.cached_experts"], v["cache_hit_rate"]
            printf "prefill %.1f tokens/s, forecast %.1f\n", v["prefill_tps"], v["forecast.prefill_tps"]
            printf "decode  %.1f tokens/s, forecast %.1f\n", v["decode_tps"], v["forecast.decode_tps"]
            printf "the GPU reads %.1f GB/s, and PCIe carries %.1f\n", peak, v["card.link_gbs"]
            for (n = 0; (stage = "stages." n ".") "stage" in v; n++) {
                printf "  %-13s %9.1f us", v[stage "stage"], 1e6 * v[stage "seconds"]
                if (v[stage "gbs"] != "null")
                    printf " %8.1f GB/s %4.0f%%", v[stage "gbs"], 100 * v[stage "gbs"] / peak
                print ""
            }
            kernels("kernels", "a token")
            kernels("prefill_kernels", "a batch")
            planned = v["card.planned_bytes"] / 1048576; used = v["card.used_bytes"] / 1048576
            printf "planned %.0f MiB, used %.0f MiB\n", planned, used
            if (used > planned + headroom) { print "FAILED: that is more than the plan and its headroom"; exit 1 }
        }' && [ $status -eq 0 ]
}

# capped GIB OPTION...
capped() {
    gib=$1
    shift
    measure "twin-$gib-gib.json" --vram "${gib}GiB" "$@"
}

# without FEATURE SPEED GIB OPTION...: compares that speed with the one that `capped` found.
without() {
    disable "$1"
    feature=$1 speed=$2 gib=$3
    shift 3
    measure "twin-without-$feature.json" --vram "${gib}GiB" "$@" || return 1
    awk -v feature="$feature" -v with="$(field "$out/twin-$gib-gib.json" "$speed")" -v without="$(field "$figures" "$speed")" 'BEGIN {
        if (!(with + 0 > 0 && without + 0 > 0)) { print "FAILED: there is nothing to compare"; exit 1 }
        printf "%.1f tokens/s with %s and %.1f without: x%.2f\n", with, feature, without, with / without
    }'
}

# Holds the large matrix-vector kernels to 70% of the GPU's measured bandwidth, and a token to 50%.
resident() {
    largest=$(field "$out/doctor.json" 'cards\.[0-9]*\.total' | sort -n | tail -n 1)
    [ "$((${largest:-0} >> 30))" -ge $RESIDENT_GIB ] ||
        { echo "it takes a GPU of $RESIDENT_GIB GiB"; return $SKIPPED; }
    measure twin-resident.json "$@" || return 1
    flatten "$figures" | awk '{ v[$1] = $2 }
        function hold(name, gbs, target,    share) {
            share = 100 * gbs / v["card.memory_gbs"]
            printf "%s: %.0f%% of the bandwidth, %s the target of %d%%\n", name, share, (share < target ? "BELOW" : "meeting"), target
            missed += share < target
        }
        END {
            for (n = 0; (stage = "stages." n ".") "stage" in v; n++)
                if (v[stage "stage"] ~ /^(projections|experts|head)$/) hold(v[stage "stage"], v[stage "gbs"], 70)
            hold("a whole token", v["card.decode_gbs"], 50)
            exit missed > 0
        }'
}
