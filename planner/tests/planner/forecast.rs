//! The forecast obeys the limits of the hardware, and moves the right way.

use lodger_planner::{Bandwidth, Bytes, Forecast, Machine, PlanError, PlanRequest, Tokens};

use crate::fixtures::{CLOVER, context, for_llama_cpp, machine, with_gpu};

fn forecast(machine: &Machine, depth: u32) -> Result<Option<Forecast>, PlanError> {
    let spec = CLOVER.spec();
    Forecast::of(&context(131_072).plan(&spec, machine).unwrap(), &spec, machine, Tokens(depth))
}

fn speeds(machine: &Machine, depth: u32) -> Forecast {
    forecast(machine, depth).unwrap().unwrap()
}

#[test]
fn decoding_is_below_what_the_bandwidth_allows_but_not_absurdly() {
    // A token reads 320 experts, the other weights but the embedding table, and the state twice.
    let bytes = 320.0 * 1_769_472.0 + 1.1e9 + 2.0 * 62_914_560.0;
    for (machine, peak) in
        [(machine(None, Bytes::gib(64)), 90e9), (with_gpu(Bytes::gib(48)), 900e9)]
    {
        let share = speeds(&machine, 0).decode_tps * bytes / peak;
        assert!((0.25..0.75).contains(&share), "{share}");
    }
}

#[test]
fn a_deeper_context_is_slower_and_prefill_is_faster_than_decode() {
    for machine in [machine(None, Bytes::gib(64)), with_gpu(Bytes::gib(16))] {
        let (empty, full) = (speeds(&machine, 0), speeds(&machine, 131_072));
        assert!(full.decode_tps < 0.7 * empty.decode_tps);
        assert!(full.prefill_tps < 0.7 * empty.prefill_tps);
        assert!(empty.prefill_tps > empty.decode_tps);
    }
}

#[test]
fn the_speed_of_ram_matters_only_while_experts_are_in_it() {
    for (vram, matters) in [(8, true), (48, false)] {
        let fast = with_gpu(Bytes::gib(vram));
        let mut slow = fast.clone();
        slow.host.bandwidth = Bandwidth(25.0);
        assert_eq!(speeds(&slow, 0).decode_tps < speeds(&fast, 0).decode_tps, matters);
    }
}

#[test]
fn more_bandwidth_is_never_slower_though_a_cpu_reaches_less_of_a_wide_bus() {
    let spec = CLOVER.spec();
    for request in [context(8192), for_llama_cpp(8192)] {
        for vram in [None, Some(Bytes::gib(8))] {
            let speeds = [25.0, 50.0, 100.0, 101.0, 200.0, 800.0].map(|rate| {
                let mut machine = machine(vram, Bytes::gib(64));
                machine.host.bandwidth = Bandwidth(rate);
                machine.gpus.iter_mut().for_each(|gpu| gpu.speed.bandwidth = Bandwidth(4.0 * rate));
                let plan = request.plan(&spec, &machine).unwrap();
                Forecast::of(&plan, &spec, &machine, Tokens(0)).unwrap().unwrap()
            });
            assert!(speeds.is_sorted_by_key(|it| it.decode_tps), "{speeds:?}");
            assert!(speeds.is_sorted_by_key(|it| it.prefill_tps), "{speeds:?}");
            let gain = |from: usize, to: usize| speeds[to].decode_tps / speeds[from].decode_tps;
            assert!(vram.is_some() || gain(2, 4) < 1.75 && gain(2, 4) < gain(0, 1), "{speeds:?}");
        }
    }
}

#[test]
fn more_vram_is_never_slower_even_on_a_gpu_that_is_weaker_than_the_cpu() {
    let spec = CLOVER.spec();
    let speeds = [6, 12, 18, 24].map(|vram| {
        let mut machine = with_gpu(Bytes::gib(vram));
        machine.gpus[0].speed.teraflops = 1.0;
        let plan = for_llama_cpp(8192).plan(&spec, &machine).unwrap();
        Forecast::of(&plan, &spec, &machine, Tokens(0)).unwrap().unwrap().decode_tps
    });
    assert!(speeds.is_sorted(), "{speeds:?}");
}

#[test]
fn the_wait_for_a_prompt_is_the_sum_of_its_batches() {
    for machine in [8, 16, 48].map(|vram| with_gpu(Bytes::gib(vram))) {
        let seconds = |batch: u32| 4096.0 / speeds(&machine, batch * 4096).prefill_tps;
        let (sum, at_once) = ((0..8).map(seconds).sum::<f64>(), speeds(&machine, 32_768));
        assert!((at_once.prompt_seconds / sum - 1.0).abs() < 0.01, "{sum} {at_once:?}");
        let [least, most] = at_once.decode_range;
        assert!(least < at_once.decode_tps && at_once.decode_tps < most);
    }
}

/// The seconds of one pass of `rows`, on a GPU that holds at most `experts`.
fn pass_seconds(machine: &Machine, experts: usize, rows: u32) -> f64 {
    let (spec, batch) = (CLOVER.spec(), Some(Tokens(rows)));
    let request = PlanRequest { batch, cached_experts: Some(experts), ..PlanRequest::default() };
    let plan = request.plan(&spec, machine).unwrap();
    f64::from(rows) / Forecast::of(&plan, &spec, machine, Tokens(0)).unwrap().unwrap().prefill_tps
}

/// A roomy GPU behind a link of `link` GB/s, with RAM of `ram` GB/s.
fn linked(link: f64, ram: f64) -> Machine {
    let mut machine = with_gpu(Bytes::gib(48));
    (machine.gpus[0].speed.link, machine.host.bandwidth) = (Bandwidth(link), Bandwidth(ram));
    machine
}

#[test]
fn the_hit_rate_follows_what_adaptive_caches_have_measured() {
    // With RAM this slow, a token's time is that of its misses.
    let machine = linked(32.0, 1.0);
    let hit_rate = |cached: f64| {
        let experts = (cached * 10_240.0) as usize;
        1.0 - pass_seconds(&machine, experts, 1) / pass_seconds(&machine, 0, 1)
    };
    // PolyStrata's ranges on an 8 GB GPU, and FreeToken's 84%, all on Qwen3.6-35B-A3B.
    for (cached, measured) in
        [(0.135, 0.42..0.58), (0.188, 0.49..0.64), (0.326, 0.64..0.81), (0.37, 0.82..0.86)]
    {
        assert!(measured.contains(&hit_rate(cached)), "{cached}: {}", hit_rate(cached));
    }
}

#[test]
fn a_long_pass_sends_each_uncached_expert_once_while_the_gpu_computes() {
    let sending = 5120.0 * 1_769_472.0 / 1e9;
    for rows in [1024, 4096] {
        let share = sending / pass_seconds(&linked(1.0, 90.0), 5120, rows);
        assert!((0.8..1.0).contains(&share), "{rows} rows fill {share} of a slow link");
    }
    let fast = linked(64.0, 200.0);
    let delay = pass_seconds(&fast, 5120, 4096) - pass_seconds(&fast, 10_240, 4096);
    assert!((0.0..0.5 * sending / 64.0).contains(&delay), "{delay}");

    // The copy into the pinned ring moves each byte through the RAM more than once. WSL pins no expert.
    let mut slow_ram = linked(64.0, 10.0);
    assert!(pass_seconds(&slow_ram, 5120, 4096) < 2.0 * sending / 10.0);
    slow_ram.host.driver_model = lodger_planner::DriverModel::Wsl;
    assert!(pass_seconds(&slow_ram, 5120, 4096) > 2.0 * sending / 10.0);
}

#[test]
fn a_short_pass_leaves_its_experts_in_ram() {
    let slow_link = linked(4.0, 90.0);
    assert!(pass_seconds(&slow_link, 0, 32) < 0.1 * pass_seconds(&slow_link, 0, 1024));
}

#[test]
fn there_is_no_speed_for_a_misfit_or_beyond_the_context() {
    assert_eq!(forecast(&machine(None, Bytes::gib(4)), 0), Ok(None));
    let beyond = forecast(&with_gpu(Bytes::gib(16)), 131_073);
    assert!(matches!(beyond, Err(PlanError::DepthTooGreat { .. })));
}
