//! A server's context, and the RAM that keeps conversations.

use std::num::NonZeroUsize;

use lodger_planner::{Bytes, EngineKind, Plan, PlanRequest, Tokens, Workload};

use crate::fixtures::{CLOVER, machine};

/// Clover's recurrent state.
const CHECKPOINT: Bytes = Bytes(30 * 4 * (32 * 128 * 128 + 3 * 8192));

fn plan(request: PlanRequest, vram: Option<u64>, ram: Bytes) -> Plan {
    request.plan(&CLOVER.spec(), &machine(vram.map(Bytes::gib), ram)).unwrap()
}

fn serving() -> PlanRequest {
    PlanRequest { serving: true, ..PlanRequest::default() }
}

#[test]
fn a_server_takes_128k_and_room_to_park_it_twice() {
    let plan = plan(serving(), Some(16), Bytes::gib(64));
    assert_eq!(plan.workload.context, Tokens(131_072));
    assert_eq!(plan.prompt_cache(), Bytes::gib(5) + CHECKPOINT * 32);
}

#[test]
fn short_of_that_it_takes_the_longest_context_that_leaves_a_few_checkpoints() {
    let ram = plan(PlanRequest::default(), None, Bytes::gib(64)).host.total + Bytes::mib(400);
    let served = plan(serving(), None, ram);
    let Tokens(context) = served.workload.context;
    assert!((32_768..131_072).contains(&context) && served.prompt_cache() >= CHECKPOINT * 4);
    let longer =
        plan(PlanRequest { context: Some(Tokens(context + 1024)), ..serving() }, None, ram);
    assert!(longer.prompt_cache() < CHECKPOINT * 4);
    assert!(!plan(serving(), None, Bytes::gib(4)).fits());
}

#[test]
fn requests_have_a_line_of_their_own_out_of_the_spare_ram() {
    let (context, cache_ram, parallel) =
        (Some(Tokens(8192)), Some(Bytes::ZERO), Some(NonZeroUsize::MIN));
    let bare = PlanRequest { context, cache_ram, parallel, ..serving() };
    let chat_plan = plan(PlanRequest { serving: false, ..bare }, None, Bytes::gib(64));
    let chat = &chat_plan.host;
    assert_eq!(chat.requests, Bytes::ZERO);
    for (spare, expected) in [(9000, 240), (100, 50), (40, 30), (30, 30)] {
        let served = plan(bare, None, chat.total + Bytes::mib(spare));
        assert!(served.fits() && served.host.scratch() == chat.scratch());
        let expected = Bytes::mib(expected);
        assert_eq!((served.host.requests, served.host.total), (expected, chat.total + expected));
    }
    let short = chat.total + Bytes::mib(29);
    assert!(
        !plan(
            PlanRequest { batch: Some(Tokens(512)), kv: Some(chat_plan.workload.kv), ..bare },
            None,
            short
        )
        .fits()
    );
    let squeezed = plan(bare, None, short);
    assert!(squeezed.fits() && squeezed.host.requests >= Bytes::mib(30));
}

#[test]
fn the_cache_takes_only_spare_ram() {
    let with =
        |cache_ram, ram| plan(PlanRequest { cache_ram, ..PlanRequest::default() }, Some(16), ram);
    let bare = with(Some(Bytes::ZERO), Bytes::gib(64));
    let needed = bare.host.total.saturating_sub(bare.host.pinned_copies);
    let ram = needed + Bytes::mib(100);
    for (asked, expected) in [(None, 50), (Some(70), 70), (Some(9000), 100)] {
        let plan = with(asked.map(Bytes::mib), ram);
        assert_eq!((plan.prompt_cache(), &plan.layout), (Bytes::mib(expected), &bare.layout));
        assert!(plan.fits() && plan.host.total == needed + Bytes::mib(expected));
    }
}

#[test]
fn more_memory_never_shortens_a_servers_context() {
    let spec = CLOVER.spec();
    for engine in [EngineKind::Lodger, EngineKind::LlamaCpp] {
        let context = |vram: Option<u64>, ram: u64| {
            let machine = machine(vram.map(Bytes::mib), Bytes::mib(ram));
            let plan =
                PlanRequest { engine: Some(engine), ..serving() }.plan(&spec, &machine).unwrap();
            if plan.fits() { plan.workload.context.0 } else { 0 }
        };
        let sweeps: [Vec<_>; 4] = [
            (18_500..22_000).step_by(70).map(|ram| context(None, ram)).collect(),
            (12_000..17_000).step_by(100).map(|ram| context(Some(7000), ram)).collect(),
            (4500..9500).step_by(100).map(|vram| context(Some(vram), 14_336)).collect(),
            (1000..4500).step_by(70).map(|vram| context(Some(vram), 65_536)).collect(),
        ];
        for sweep in sweeps {
            assert!(sweep.is_sorted() && sweep.first() < sweep.last(), "{engine}: {sweep:?}");
        }
    }
}

#[test]
fn a_context_that_was_named_keeps_its_checkpoints_too() {
    let (vram, ram) = (Some(7), Bytes::gib(14));
    let chosen = plan(serving(), vram, ram);
    let named =
        plan(PlanRequest { context: Some(chosen.workload.context), ..serving() }, vram, ram);
    assert!(named.workload == chosen.workload && named.prompt_cache() >= CHECKPOINT * 4);
}

#[test]
fn room_for_several_replies_costs_a_lone_conversation_no_context_and_no_more_than_one_expert() {
    let mut counts = Vec::new();
    let tight = plan(PlanRequest::default(), None, Bytes::gib(64)).host.total + Bytes::mib(400);
    let roomy = [(Some(8), 32), (Some(12), 32), (Some(16), 64), (Some(24), 64), (None, 64)];
    for (vram, ram) in
        roomy.map(|(vram, ram)| (vram, Bytes::gib(ram))).into_iter().chain([(None, tight)])
    {
        let [usual, alone] = [None, Some(NonZeroUsize::MIN)]
            .map(|parallel| plan(PlanRequest { parallel, ..serving() }, vram, ram));
        assert_eq!(
            (Workload { parallel: 1, ..usual.workload }, usual.verdict),
            (alone.workload, alone.verdict)
        );
        let [held, at_most] =
            [&usual, &alone].map(|it| it.experts_while_decoding(&CLOVER.spec(), Tokens(0)));
        assert!(held + 1 >= at_most, "{held} of {at_most} experts on {vram:?} GiB");
        counts.push(usual.workload.parallel);
    }
    assert!(counts[..5] == [4; 5] && counts[5] < 4, "{counts:?}");
}
