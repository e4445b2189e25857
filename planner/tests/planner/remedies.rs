//! Advice on a plan that does not fit.

use lodger_gguf::GgmlType;
use lodger_model::Spec;
use lodger_planner::{Bytes, Change, KvType, Machine, PlanRequest, Situation, Tokens};

use crate::fixtures::{CLOVER, Sizes, context, machine, with_gpu};

fn changes(spec: &Spec, machine: &Machine, request: PlanRequest) -> Vec<Change> {
    let plan = request.plan(spec, machine).unwrap();
    assert!(!plan.fits());
    let situation = Situation { spec, machine, request, plan: &plan, depth: Tokens(0) };
    let smaller = situation.with_model("small", &CLOVER.spec());
    smaller.into_iter().chain(situation.remedies()).map(|remedy| remedy.change).collect()
}

#[test]
fn a_small_gpu_gets_the_longest_context_that_fits() {
    let (spec, machine) = (CLOVER.spec(), with_gpu(Bytes::gib(3)));
    let at = |tokens| PlanRequest { kv: Some(KvType::F16), ..context(tokens) };
    let changes = changes(&spec, &machine, at(131_072));
    let [Change::Context(longest), Change::Kv(KvType::Q8_0), Change::NoGpu, Change::MoreVram(_)] =
        changes[..]
    else {
        panic!("{changes:?}");
    };
    assert!(at(longest.0).plan(&spec, &machine).unwrap().fits());
    assert!(!at(longest.0 + 1024).plan(&spec, &machine).unwrap().fits());
}

#[test]
fn a_gpu_too_small_for_the_dense_weights_is_best_left_out() {
    let changes = changes(&CLOVER.spec(), &with_gpu(Bytes::mib(500)), PlanRequest::default());
    assert!(matches!(changes[..], [Change::NoGpu, Change::MoreVram(_)]), "{changes:?}");
}

#[test]
fn too_little_ram_gets_a_smaller_file_or_the_missing_amount() {
    let (ty, ram) = (GgmlType::Q8_0, Bytes::gib(24));
    let spec = Sizes { ty, finer_ty: ty, ..CLOVER }.spec();
    let changes = changes(&spec, &machine(None, ram), PlanRequest::default());
    let [Change::Model(name), Change::MoreRam(more)] = &changes[..] else { panic!("{changes:?}") };
    let needed = PlanRequest::default().plan(&spec, &machine(None, ram)).unwrap().host.total;
    assert_eq!(name, "small");
    assert!((needed..needed + Bytes::mib(256)).contains(&(ram + *more)));
}

#[test]
fn options_that_cause_the_misfit_are_named() {
    let spec = CLOVER.spec();
    let huge_batch = PlanRequest { batch: Some(Tokens(32_768)), ..PlanRequest::default() };
    let small = with_gpu(Bytes::gib(4));
    let fits = |batch| {
        PlanRequest { batch: Some(batch), ..huge_batch }.plan(&spec, &small).unwrap().fits()
    };
    let largest = [16_384, 8192, 4096, 2048].map(Tokens).into_iter().find(|&batch| fits(batch));
    let advice = changes(&spec, &small, huge_batch);
    assert!(advice.contains(&Change::Batch(largest.unwrap())), "{advice:?}");

    let no_experts = PlanRequest { cached_experts: Some(0), ..PlanRequest::default() };
    let advice = changes(&spec, &machine(Some(Bytes::gib(24)), Bytes::gib(8)), no_experts);
    assert!(advice.contains(&Change::CachedExperts(10_240)), "{advice:?}");

    let too_few = PlanRequest { n_cpu_moe: Some(2), ..PlanRequest::default() };
    let advice = changes(&spec, &with_gpu(Bytes::gib(16)), too_few);
    assert!(matches!(advice[0], Change::CpuMoe(3..)), "{advice:?}");

    let mut reserved = with_gpu(Bytes::gib(4));
    reserved.gpus[0].memory.reserve = Bytes::gib(3);
    let advice = changes(&spec, &reserved, PlanRequest::default());
    assert!(advice.iter().any(|change| matches!(change, Change::Reserve(_))), "{advice:?}");
}
