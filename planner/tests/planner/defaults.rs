//! What the planner chooses, and what it refuses.

use std::num::NonZeroUsize;

use lodger_gguf::GgmlType;
use lodger_planner::{Bytes, EngineKind, KvType, Plan, PlanError, PlanRequest, Tokens, Verdict};

use crate::fixtures::{CLOVER, Sizes, context, with_gpu, with_gpus};

fn reason<'a>(plan: &'a Plan, option: &str) -> Option<&'a str> {
    plan.assumptions.iter().find(|a| a.option == option).map(|a| a.reason.as_str())
}

/// What the GPU needs at 128k with no experts on it.
fn least_vram(kv: KvType, batch: u32) -> Bytes {
    let (kv, batch) = (Some(kv), Some(Tokens(batch)));
    let request = PlanRequest { kv, batch, cached_experts: Some(0), ..context(131_072) };
    request.plan(&CLOVER.spec(), &with_gpu(Bytes::gib(80))).unwrap().gpus[0].total
}

#[test]
fn defaults_are_listed_and_what_was_asked_for_is_not() {
    let (spec, machine) = (CLOVER.spec(), with_gpu(Bytes::gib(16)));
    let plan = PlanRequest::default().plan(&spec, &machine).unwrap();
    let listed: Vec<_> = plan.assumptions.iter().map(|a| (a.option, a.value.as_str())).collect();
    assert_eq!(
        listed,
        [("--ctx", "32k"), ("--kv", "f16"), ("--batch", "4k"), ("--cache-ram", "251.2 MiB")]
    );

    let request = PlanRequest { kv: Some(KvType::F32), batch: Some(Tokens(13)), ..context(100) };
    let request = PlanRequest { cache_ram: Some(Bytes::gib(1)), ..request };
    assert_eq!(request.plan(&spec, &machine).unwrap().assumptions, []);
}

#[test]
fn the_context_stays_within_the_model_and_the_batch_within_the_context() {
    let mut header = CLOVER.header("clover_moe");
    header.metadata.insert("clover_moe.context_length", 300u32);
    for batch in [None, Some(Tokens(4096))] {
        let request = PlanRequest { batch, ..PlanRequest::default() };
        let plan = request.plan(&header.read().unwrap(), &with_gpu(Bytes::gib(16))).unwrap();
        assert_eq!((plan.workload.context, plan.workload.batch), (Tokens(300), Tokens(300)));
        assert_eq!(reason(&plan, "--ctx"), Some("the model's limit"));
        assert_eq!(reason(&plan, "--batch"), Some("the whole context"));
    }
}

#[test]
fn the_batch_and_then_the_kv_type_give_way_only_to_fit() {
    let short_of = |size: Bytes| size.saturating_sub(Bytes(1));
    for (vram, kv, batch, verdict) in [
        (least_vram(KvType::F16, 4096), KvType::F16, 4096, Verdict::Offload),
        (short_of(least_vram(KvType::F16, 4096)), KvType::F16, 2048, Verdict::Offload),
        (short_of(least_vram(KvType::F16, 512)), KvType::F16, 256, Verdict::Offload),
        (least_vram(KvType::F16, 32), KvType::F16, 32, Verdict::Offload),
        (least_vram(KvType::Q8_0, 512), KvType::Q8_0, 512, Verdict::Offload),
        (short_of(least_vram(KvType::Q8_0, 32)), KvType::F16, 512, Verdict::TooBig),
    ] {
        let plan = context(131_072).plan(&CLOVER.spec(), &with_gpu(vram)).unwrap();
        assert_eq!((plan.workload.kv, plan.workload.batch.0, plan.verdict), (kv, batch, verdict));
        assert_eq!(reason(&plan, "--kv") == Some("f16 does not fit"), kv == KvType::Q8_0);
    }
}

#[test]
fn lodger_uses_the_roomiest_gpu() {
    let request = PlanRequest { engine: Some(EngineKind::Lodger), ..PlanRequest::default() };
    let plan = request.plan(&CLOVER.spec(), &with_gpus(&[6, 24])).unwrap();
    assert_eq!((plan.verdict, plan.gpus.len()), (Verdict::Resident, 1));
}

#[test]
fn llama_cpp_is_planned_for_where_lodger_falls_short_and_the_reason_is_given() {
    let mut old = with_gpus(&[16]);
    old.gpus[0].api = None;
    let mut little_ram = with_gpus(&[16, 16]);
    little_ram.host.memory.capacity = Bytes::gib(3);
    let coarse = Sizes { finer_ty: GgmlType::IQ1_M, ..CLOVER };
    let slots = PlanRequest { slots: NonZeroUsize::new(2), ..PlanRequest::default() };
    for (sizes, machine, request, why) in [
        (CLOVER, with_gpus(&[16]), PlanRequest::default(), None),
        (CLOVER, little_ram, PlanRequest::default(), Some("lodger uses only one GPU")),
        (CLOVER, old, PlanRequest::default(), Some("lodger cannot use the GPU")),
        (coarse, with_gpus(&[]), PlanRequest::default(), Some("lodger cannot run IQ1_M weights")),
        (CLOVER, with_gpus(&[16]), slots, Some("--slots is for llama.cpp")),
    ] {
        let plan = request.plan(&sizes.spec(), &machine).unwrap();
        assert_eq!(
            (reason(&plan, "--engine"), plan.engine() == EngineKind::LlamaCpp),
            (why, why.is_some())
        );
    }
}

#[test]
fn of_several_gpus_lodger_takes_the_one_that_is_fastest_if_that_beats_llama_cpp() {
    let mut machine = with_gpus(&[48, 24]);
    machine.gpus[0].speed.bandwidth.0 /= 3.0;
    let plan = PlanRequest::default().plan(&CLOVER.spec(), &machine).unwrap();
    assert_eq!((plan.engine(), plan.gpu(&machine)), (EngineKind::Lodger, machine.gpus.last()));
    assert_eq!(reason(&plan, "--engine"), Some("on one GPU, it beats llama.cpp on several"));
}

#[test]
fn impossible_workloads_are_errors() {
    let error = |sizes: Sizes, request: PlanRequest| {
        request.plan(&sizes.spec(), &with_gpu(Bytes::gib(16))).unwrap_err()
    };
    assert_eq!(error(CLOVER, context(0)), PlanError::Empty("context"));
    assert_eq!(
        error(CLOVER, PlanRequest { batch: Some(Tokens(0)), ..context(9) }),
        PlanError::Empty("batch")
    );
    assert!(error(CLOVER, context(131_073)).to_string().contains("--ctx 128k or less"));

    let quantised = PlanRequest { kv: Some(KvType::Q8_0), ..PlanRequest::default() };
    let message = error(Sizes { head_width: 48, ..CLOVER }, quantised).to_string();
    assert!(message.contains("48 wide") && message.contains("--kv f16"), "{message}");

    let own = PlanRequest { engine: Some(EngineKind::Lodger), ..context(9) };
    let message = error(CLOVER, PlanRequest { kv: Some(KvType::Q4_0), ..own }).to_string();
    assert!(message.contains("--kv q4_0") && message.contains("--engine llama.cpp"), "{message}");
    let many = PlanRequest { slots: NonZeroUsize::new(257), ..context(9) };
    assert_eq!(error(CLOVER, many), PlanError::TooManySlots);

    let message = error(Sizes { finer_ty: GgmlType::IQ1_M, ..CLOVER }, own).to_string();
    assert!(message.contains("\"blk.0.ffn_down_exps.weight\" is IQ1_M"), "{message}");
}

#[test]
fn heads_that_q8_0_cannot_store_never_fall_back_on_it() {
    let spec = Sizes { head_width: 240, ..CLOVER }.spec();
    let plan = context(131_072).plan(&spec, &with_gpu(Bytes::gib(3))).unwrap();
    assert_eq!((plan.verdict, plan.workload.kv), (Verdict::TooBig, KvType::F16));
}
