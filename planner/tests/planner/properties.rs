//! What holds for every model, machine and workload, on both engines.

use std::num::NonZeroUsize;

use lodger_gguf::GgmlType;
use lodger_planner::{
    Api, Backend, Bandwidth, Budget, Bytes, EngineKind, Forecast, KvType, Layout, Machine, Memory,
    Plan, PlanRequest, Site, Situation, Tokens, Verdict, buffers,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use proptest::{collection, option, sample};

use crate::fixtures::{Sizes, machine, with_gpu};

fn sizes() -> impl Strategy<Value = Sizes> {
    let ty = || sample::select(&[GgmlType::Q4_K, GgmlType::Q6_K, GgmlType::Q8_0][..]);
    (1..=12u64, 8..=256u64, sample::select(&[32u64, 128, 256][..]), ty(), ty()).prop_map(
        |(layers, experts, head_width, ty, finer_ty)| Sizes {
            layers,
            experts,
            head_width,
            ty,
            finer_ty,
        },
    )
}

/// Up to `mib`, and seldom a round number.
fn size(mib: u64) -> impl Strategy<Value = Bytes> {
    (0..Bytes::mib(mib).0).prop_map(Bytes)
}

/// Sized so that each verdict is common.
fn machines(most_gpus: usize) -> impl Strategy<Value = Machine> {
    let gpus = collection::vec(size(6000), 0..=most_gpus);
    (gpus, size(8000), size(500), size(500), 0..8).prop_map(|(gpus, ram, in_use, reserve, kind)| {
        let mut machine = machine(None, ram);
        machine.host.memory.in_use = in_use;
        machine.gpus = gpus.into_iter().flat_map(|size| with_gpu(size).gpus).collect();
        for gpu in &mut machine.gpus {
            gpu.memory = Budget { driver: Bytes::mib(100), in_use, reserve, ..gpu.memory };
        }
        if let [only] = &mut machine.gpus[..] {
            if kind < 2 {
                (only.site, only.backend) = (Site::Unified, Backend::Metal);
            }
            only.api = Some(if kind == 1 || kind == 2 { Api::Vulkan } else { Api::Cuda });
        }
        machine
    })
}

fn workloads() -> impl Strategy<Value = PlanRequest> {
    let kv = sample::select(&[KvType::F32, KvType::F16, KvType::Bf16, KvType::Q8_0][..]);
    let tokens = |most: u32| option::of((1..=most).prop_map(Tokens));
    (tokens(131_072), option::of(kv), tokens(2048)).prop_map(|(context, kv, batch)| PlanRequest {
        context,
        kv,
        batch,
        ..PlanRequest::default()
    })
}

fn for_lodger() -> impl Strategy<Value = (Machine, PlanRequest)> {
    let engine = Some(EngineKind::Lodger);
    let request = (workloads(), option::weighted(0.3, 0..3000usize)).prop_map(
        move |(workload, cached_experts)| PlanRequest { engine, cached_experts, ..workload },
    );
    (machines(1), request)
}

fn for_llama_cpp() -> impl Strategy<Value = (Machine, PlanRequest)> {
    let engine = Some(EngineKind::LlamaCpp);
    let request = (workloads(), option::weighted(0.2, 0..14usize), 0..4usize).prop_map(
        move |(workload, n_cpu_moe, slots)| PlanRequest {
            engine,
            n_cpu_moe,
            slots: NonZeroUsize::new(slots),
            ..workload
        },
    );
    (machines(3), request)
}

fn for_either() -> impl Strategy<Value = (Machine, PlanRequest)> {
    prop_oneof![for_lodger(), for_llama_cpp()]
}

/// One to five GPUs, and then one more, behind the one that takes the uploads. Some are alike.
fn growing_machines() -> impl Strategy<Value = [Machine; 2]> {
    let gpu = (size(6000), 50.0..2000.0, 0..6).prop_map(|(size, bandwidth, kind)| {
        let mut gpu = with_gpu(size).gpus.remove(0);
        let api = (kind > 1).then_some(if kind == 2 { Api::Vulkan } else { Api::Cuda });
        (gpu.speed.bandwidth, gpu.api) = (Bandwidth(bandwidth), api);
        if kind == 0 {
            gpu.site = Site::Remote("den:50052".to_owned());
        }
        gpu
    });
    let others = collection::vec(option::weighted(0.7, gpu), 1..=5);
    (size(6000), others, size(8000), any::<sample::Index>()).prop_map(|(first, others, ram, at)| {
        let mut large = machine(Some(first), ram);
        for gpu in others {
            large.gpus.extend(gpu.or_else(|| large.gpus.last().cloned()));
        }
        let mut small = large.clone();
        small.gpus.remove(1 + at.index(large.gpus.len() - 1));
        [small, large]
    })
}

/// A machine, and the same with one more GPU, more VRAM or more RAM.
fn upgrades() -> impl Strategy<Value = [Machine; 2]> {
    let upgrade = (size(1000), 0..3, any::<sample::Index>());
    (growing_machines(), upgrade).prop_map(|([small, large], (more, what, gpu))| {
        let mut grown = small.clone();
        match what {
            0 => grown = large,
            1 => gpu.get_mut(&mut grown.gpus).memory.capacity += more,
            _ => grown.host.memory.capacity += more,
        }
        [small, grown]
    })
}

fn engines() -> impl Strategy<Value = Option<EngineKind>> {
    sample::select(&[None, Some(EngineKind::Lodger), Some(EngineKind::LlamaCpp)][..])
}

/// The same cases each time, unless `PROPTEST_CASES` asks for a search.
fn config(cases: u32) -> ProptestConfig {
    match std::env::var_os("PROPTEST_CASES") {
        Some(_) => ProptestConfig::default(),
        None => ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(cases) },
    }
}

proptest! {
    #![proptest_config(config(1000))]

    #[test]
    fn more_gpus_vram_or_ram_never_give_slower_decode(
        sizes in sizes(), machines in upgrades(), workload in workloads(), engine in engines(),
    ) {
        let spec = sizes.spec();
        let mut request = PlanRequest { engine, ..workload };
        let [before, after] = machines.map(|machine| {
            let plan = request.plan(&spec, &machine).unwrap();
            request.kv = Some(plan.workload.kv);
            Forecast::of(&plan, &spec, &machine, Tokens(0)).unwrap().map_or(0.0, |it| it.decode_tps)
        });
        prop_assert!(after >= before * (1.0 - 1e-9), "{after} {before}");
    }

    #[test]
    fn left_to_the_planner_more_is_slower_only_for_a_finer_kv_type(
        sizes in sizes(), machines in upgrades(), context in 1..=131_072u32, engine in engines(),
    ) {
        let spec = sizes.spec();
        let request = PlanRequest { engine, context: Some(Tokens(context)), ..PlanRequest::default() };
        let [(before, was), (after, is)] = machines.map(|machine| {
            let plan = request.plan(&spec, &machine).unwrap();
            let forecast = Forecast::of(&plan, &spec, &machine, Tokens(0)).unwrap();
            (forecast.map_or(0.0, |it| it.decode_tps), plan.workload.kv)
        });
        let is_finer = after > 0.0 && (was, is) == (KvType::Q8_0, KvType::F16);
        prop_assert!(after >= before * (1.0 - 1e-9) || is_finer, "{after} {is} {before} {was}");
    }

    #[test]
    fn more_gpus_vram_or_ram_never_give_a_shorter_context(
        sizes in sizes(), machines in upgrades(), engine in engines(),
    ) {
        let (spec, request) = (sizes.spec(), PlanRequest { engine, ..PlanRequest::default() });
        let [before, after] = machines.map(|machine| {
            let served = PlanRequest { serving: true, ..request }.plan(&spec, &machine).unwrap();
            let served = served.fits().then_some(served.workload.context);
            [served, request.longest_context(&spec, &machine, Verdict::Cpu)]
        });
        prop_assert!(after[0] >= before[0] && after[1] >= before[1], "{after:?} {before:?}");
    }
}

proptest! {
    #![proptest_config(config(10_000))]

    #[test]
    fn the_parts_add_up(sizes in sizes(), (machine, request) in for_either(), cache in any::<bool>()) {
        let spec = sizes.spec();
        let expert_cache = cache && request.engine == Some(EngineKind::LlamaCpp);
        let plan = PlanRequest { expert_cache, ..request }.plan(&spec, &machine).unwrap();
        for device in plan.ledgers() {
            let parts = device.weights + device.kv + device.recurrent + device.compute;
            prop_assert_eq!(parts + device.extras.total(), device.total);
        }
        let on_gpus: Bytes = plan.gpus.iter().map(|gpu| gpu.total).sum();
        let shared = if machine.is_unified() { on_gpus } else { Bytes::ZERO };
        prop_assert_eq!(plan.host.extras.shared, shared);

        // Every weight is somewhere, once. lodger pads each by at most 256 bytes on the GPU.
        let network = spec.network.as_ref().unwrap();
        let placed: Bytes = plan.ledgers().map(|device| device.weights).sum();
        let Layout::Lodger { placement, buffers } = &plan.layout else {
            prop_assert_eq!(placed, network.weight_bytes);
            return Ok(());
        };
        let padding = Bytes(256) * (network.tensors.len() + 3 * plan.cached_experts()) as u64;
        prop_assert!((network.weight_bytes..=network.weight_bytes + padding).contains(&placed));

        prop_assert_eq!(buffers, &buffers::list(network, &plan.workload, *placement));
        let sum = |on_gpu: bool| -> Bytes {
            let there = buffers.iter().filter(|b| (b.memory == Memory::Vram) == on_gpu);
            there.map(|buffer| buffer.bytes).sum()
        };
        prop_assert_eq!(on_gpus, sum(true));
        prop_assert_eq!(plan.host.total, sum(false) + plan.host.program + plan.prompt_cache() + plan.host.pinned_copies + shared);
        prop_assert!(plan.host.pinned_experts * 2 <= machine.host.memory.capacity);
    }

    #[test]
    fn a_plan_fits_just_when_no_budget_is_exceeded(
        sizes in sizes(), (machine, request) in for_either(), cache in any::<bool>(),
    ) {
        let expert_cache = cache && request.engine == Some(EngineKind::LlamaCpp);
        let plan = PlanRequest { expert_cache, ..request }.plan(&sizes.spec(), &machine).unwrap();
        let budgets = machine.gpus.iter().map(|gpu| gpu.memory).chain([machine.host.memory]);
        let within = plan.ledgers().zip(budgets).all(|(device, budget)| {
            device.total <= budget.capacity.saturating_sub(budget.driver + budget.in_use + budget.reserve)
        });
        prop_assert_eq!(plan.fits(), within);
        prop_assert_eq!(plan.fits(), request.plan(&sizes.spec(), &machine).unwrap().fits());
    }

    #[test]
    fn lent_slots_are_within_the_gpu_and_the_request_and_dwindle_with_depth(
        sizes in sizes(), (machine, request) in for_lodger(),
    ) {
        let spec = sizes.spec();
        let plan = request.plan(&spec, &machine).unwrap();
        let (own, full) = (plan.cached_experts(), plan.workload.context);
        let [at_first, at_last] = [Tokens(0), full].map(|it| plan.experts_while_decoding(&spec, it));
        let most = request.cached_experts.unwrap_or(usize::MAX).min(spec.total_experts());
        prop_assert!([own, at_last, at_first, most].is_sorted());
        prop_assert!([own, plan.experts_during_prefill(&spec, Tokens(0)), at_first].is_sorted());

        let slot = spec.network.as_ref().unwrap().lent_slot_bytes();
        let (kv, scratch) = plan.gpus.first().map_or(Default::default(), |it| (it.kv, it.scratch()));
        prop_assert!(slot * (at_first - own) as u64 <= kv + scratch);
        prop_assert!(slot * (at_last - own) as u64 <= scratch);
    }

    #[test]
    fn no_plan_is_given_up_on_that_a_search_would_find(sizes in sizes(), (machine, request) in for_either()) {
        let spec = sizes.spec();
        let verdict = request.plan(&spec, &machine).unwrap().verdict;
        prop_assert!(request.plan_if(&spec, &machine, verdict).unwrap().is_some());
    }

    #[test]
    fn one_more_expert_would_not_fit(sizes in sizes(), (machine, request) in for_lodger()) {
        let spec = sizes.spec();
        let request = PlanRequest { cached_experts: None, batch: request.batch.or(Some(Tokens(512))), ..request };
        let plan = request.plan(&spec, &machine).unwrap();
        if let (Some(gpu), Verdict::Offload) = (machine.gpu(), plan.verdict) {
            let (network, count) = (spec.network.as_ref().unwrap(), plan.cached_experts() + 1);
            let fuller = Plan::on_gpu(network, gpu, &machine.host, plan.workload, count..=count);
            prop_assert_eq!(fuller.verdict, Verdict::TooBig);
        }
    }

    #[test]
    fn one_more_layer_of_experts_would_not_fit(sizes in sizes(), (machine, request) in for_llama_cpp()) {
        let spec = sizes.spec();
        let request = PlanRequest { n_cpu_moe: None, batch: request.batch.or(Some(Tokens(2048))), ..request };
        let plan = request.plan(&spec, &machine).unwrap();
        let n_cpu_moe = plan.setup().unwrap().split.n_cpu_moe.checked_sub(1);
        if plan.fits() && n_cpu_moe.is_some() {
            let fuller = PlanRequest { n_cpu_moe, kv: Some(plan.workload.kv), ..request };
            prop_assert_eq!(fuller.plan(&spec, &machine).unwrap().verdict, Verdict::TooBig);
        }
    }

    #[test]
    fn more_memory_never_gives_a_worse_verdict_or_a_slower_plan(
        sizes in sizes(), (small, request) in for_either(), vram in size(1000), ram in size(1000),
    ) {
        let spec = sizes.spec();
        let mut large = small.clone();
        large.host.memory.capacity += ram;
        large.gpus.iter_mut().for_each(|gpu| gpu.memory.capacity += vram);
        let before = request.plan(&spec, &small).unwrap();
        prop_assert!(request.plan(&spec, &large).unwrap().fits() >= before.fits());

        let after = PlanRequest { kv: Some(before.workload.kv), ..request }.plan(&spec, &large).unwrap();
        prop_assert!(after.verdict >= before.verdict);
        let speeds = |plan, machine| {
            let forecast = Forecast::of(plan, &spec, machine, Tokens(0)).unwrap();
            forecast.map_or([0.0; 2], |it| [it.decode_tps, it.prefill_tps])
        };
        let (after, before) = (speeds(&after, &large), speeds(&before, &small));
        prop_assert!(after[0] >= before[0] && after[1] >= before[1], "{after:?} {before:?}");
    }

    #[test]
    fn a_plan_short_on_one_device_has_a_remedy(sizes in sizes(), (machine, request) in for_either()) {
        let spec = sizes.spec();
        let plan = request.plan(&spec, &machine).unwrap();
        if !machine.is_unified() && plan.ledgers().filter(|device| !device.fits()).count() == 1 {
            let situation = Situation { spec: &spec, machine: &machine, request, plan: &plan, depth: Tokens(0) };
            prop_assert!(!situation.remedies().is_empty());
        }
    }
}
