//! Idle buffers hold experts, and the batch is as large as that makes worthwhile.

use lodger_planner::{Bytes, Forecast, Machine, Plan, PlanRequest, Tokens, Verdict};

use crate::fixtures::{CLOVER, context, machine, with_gpu};

const FULL: Tokens = Tokens(131_072);

fn plan(request: PlanRequest, machine: &Machine) -> Plan {
    request.plan(&CLOVER.spec(), machine).unwrap()
}

fn with_batch(tokens: u32) -> PlanRequest {
    PlanRequest { batch: Some(Tokens(tokens)), ..PlanRequest::default() }
}

fn decode_tps(plan: &Plan, machine: &Machine) -> f64 {
    Forecast::of(plan, &CLOVER.spec(), machine, Tokens(0)).unwrap().unwrap().decode_tps
}

#[test]
fn a_long_context_costs_next_to_nothing_until_it_is_filled() {
    let (spec, machine) = (CLOVER.spec(), with_gpu(Bytes::gib(8)));
    let [short, long] = [4096, FULL.0].map(|tokens| plan(context(tokens), &machine));
    let held = |plan: &Plan, depth| plan.experts_while_decoding(&spec, depth);

    // Each of the ten KV buffers may lose a slot to rounding, and attention's scratch takes one.
    assert!(held(&short, Tokens(0)).abs_diff(held(&long, Tokens(0))) <= 11);
    assert!(decode_tps(&long, &machine) > 0.995 * decode_tps(&short, &machine));

    let slot = spec.network.as_ref().unwrap().lent_slot_bytes();
    let given_back = slot * (held(&long, Tokens(0)) - held(&long, FULL)) as u64;
    // 2,560 MiB of KV, and 62 MiB of attention's sums for the rows of a draft.
    assert!((Bytes::mib(2602)..=Bytes::mib(2622)).contains(&given_back), "{given_back}");
}

#[test]
fn a_large_batch_costs_own_slots_and_ram_but_no_speed_in_decode() {
    let (spec, machine) = (CLOVER.spec(), with_gpu(Bytes::gib(8)));
    let [small, large] = [512, 4096].map(|tokens| plan(with_batch(tokens), &machine));
    assert!(small.cached_experts() > large.cached_experts() + 400);
    assert!(large.host.experts > small.host.experts + Bytes::mib(700));
    assert!(decode_tps(&large, &machine) > 0.995 * decode_tps(&small, &machine));

    let last_pass = Tokens(large.workload.context.0 - 4096);
    assert_eq!(large.experts_during_prefill(&spec, last_pass), large.cached_experts());
    assert!(large.experts_during_prefill(&spec, Tokens(0)) > large.cached_experts());
}

#[test]
fn lending_stops_at_the_number_that_was_asked_for() {
    let (spec, machine) = (CLOVER.spec(), with_gpu(Bytes::gib(8)));
    let own = plan(PlanRequest::default(), &machine).cached_experts();
    for asked in [0, 100, own + 100] {
        let plan =
            plan(PlanRequest { cached_experts: Some(asked), ..PlanRequest::default() }, &machine);
        assert_eq!((plan.cached_experts(), plan.most_experts()), (own.min(asked), asked));
        assert_eq!(plan.experts_while_decoding(&spec, Tokens(0)), asked);
    }
}

#[test]
fn a_gpu_with_no_room_for_prompt_scratch_keeps_the_batch_and_is_resident_between_prompts() {
    let spec = CLOVER.spec();
    let needed = |batch| plan(with_batch(batch), &with_gpu(Bytes::gib(80))).gpus[0].total;
    let short = needed(512).saturating_sub(Bytes::mib(200));
    for (vram, verdict, has_own_slots) in [
        (needed(4096), Verdict::Resident, true),
        (needed(512), Verdict::Resident, false),
        (short, Verdict::Offload, false),
    ] {
        let plan = plan(PlanRequest::default(), &with_gpu(vram));
        assert_eq!((plan.workload.batch, plan.verdict), (Tokens(4096), verdict));
        let counts =
            [plan.cached_experts(), plan.experts_while_decoding(&spec, plan.workload.context)];
        assert_eq!(
            counts.map(|count| count == spec.total_experts()),
            [has_own_slots, verdict == Verdict::Resident]
        );
    }
}

#[test]
fn the_batch_gives_way_where_ram_is_short_and_the_cpu_has_no_use_for_a_large_one() {
    let vram = Bytes::gib(8);
    let host = plan(
        PlanRequest { cache_ram: Some(Bytes::ZERO), ..PlanRequest::default() },
        &with_gpu(vram),
    )
    .host;
    let needed = host.total.saturating_sub(host.pinned_copies);
    let batch = |vram, ram| {
        let plan = plan(PlanRequest::default(), &machine(vram, ram));
        plan.fits().then_some(plan.workload.batch.0)
    };
    assert_eq!(batch(Some(vram), needed), Some(4096));
    assert_eq!(batch(Some(vram), needed.saturating_sub(Bytes(1))), Some(2048));
    assert_eq!(batch(None, Bytes::gib(64)), Some(512));
}
