//! How a plan for llama.cpp is chosen, and the flags that it prints as.

use std::num::NonZeroUsize;

use lodger_model::Spec;
use lodger_planner::llama_cpp::Projector;
use lodger_planner::{Bandwidth, Bytes, KvType, Machine, Plan, PlanRequest, Site, Tokens, Verdict};

use crate::fixtures::{CLOVER, Sizes, for_llama_cpp, machine, with_gpu, with_gpus};

fn planned(spec: &Spec, machine: &Machine, request: PlanRequest) -> (Plan, String) {
    let plan = request.plan(spec, machine).unwrap();
    let flags = plan.setup().unwrap().flags(spec, &machine.gpus, &plan.workload).join(" ");
    (plan, flags)
}

#[test]
fn every_slot_gets_the_whole_context_and_the_servers_caches_are_budgeted() {
    let request = PlanRequest { slots: NonZeroUsize::new(3), ..for_llama_cpp(10_000) };
    let (plan, flags) = planned(&CLOVER.spec(), &with_gpus(&[48]), request);
    assert_eq!(
        flags,
        "-ngl 41 --n-cpu-moe 0 -c 30720 -np 3 -b 2048 -ub 2048 -fa on -ctk f16 -ctv f16 \
         --fit off --cache-ram 8192 --ctx-checkpoints 32"
    );
    assert_eq!(plan.host.extras.prompt_cache, Bytes::gib(8));
    assert_eq!(plan.host.extras.checkpoints, plan.gpus[0].recurrent * 32);

    let least = plan.host.total.saturating_sub(Bytes::gib(8) + plan.gpus[0].recurrent * 30);
    let (tight, flags) = planned(&CLOVER.spec(), &machine(Some(Bytes::gib(48)), least), request);
    assert!(tight.fits() && flags.ends_with("--cache-ram 0 --ctx-checkpoints 2"), "{flags}");
}

#[test]
fn the_slots_divide_the_batch_where_llama_server_would_otherwise_abort() {
    let request = PlanRequest { slots: NonZeroUsize::new(3), ..for_llama_cpp(10_000) };
    let spec = CLOVER.header("kimi-linear").read().unwrap();
    let (_, flags) = planned(&spec, &with_gpus(&[48]), request);
    assert!(flags.contains(" -np 3 -b 2048 -ub 2046 "), "{flags}");
}

#[test]
fn a_draft_layer_is_counted_but_not_charged() {
    let mut header = CLOVER.header("qwen35moe");
    header.metadata.insert("qwen35moe.block_count", 41u32);
    header.metadata.insert("qwen35moe.nextn_predict_layers", 1u32);
    header.tensors.extend(CLOVER.layer(40, true));
    let [(drafting, flags), (plain, _)] = [header.read().unwrap(), CLOVER.spec()]
        .map(|spec| planned(&spec, &with_gpus(&[48]), for_llama_cpp(4096)));
    assert!(flags.starts_with("-ngl 42 "), "{flags}");
    assert_eq!(drafting.gpus, plain.gpus);
}

#[test]
fn a_tied_table_is_loaded_twice_unless_both_uses_are_in_ram() {
    let mut header = CLOVER.header("clover_moe");
    let table = header.tensor("output.weight").bytes();
    header.tensors.retain(|tensor| tensor.name != "output.weight");
    let weights = |spec: &Spec, gpus| -> Bytes {
        planned(spec, &with_gpus(gpus), for_llama_cpp(4096)).0.ledgers().map(|it| it.weights).sum()
    };
    let (tied, untied) = (header.read().unwrap(), CLOVER.spec());
    assert_eq!(weights(&tied, &[48]), weights(&untied, &[48]));
    assert_eq!(weights(&tied, &[]) + table, weights(&untied, &[]));
}

#[test]
fn experts_leave_first_then_the_batch_shrinks_then_layers_leave() {
    let request = PlanRequest { kv: Some(KvType::F16), ..for_llama_cpp(32_768) };
    let mut steps = Vec::new();
    for mib in (1000..=24_000).rev().step_by(100) {
        let (plan, _) = planned(&CLOVER.spec(), &with_gpu(Bytes::mib(mib)), request);
        let split = &plan.setup().unwrap().split;
        let step = (
            split.n_cpu_moe.div_ceil(39),
            plan.workload.batch < Tokens(2048),
            split.gpu_layers() < 41,
        );
        steps.push(step);
    }
    steps.dedup();
    assert_eq!(
        steps,
        [
            (0, false, false),
            (1, false, false),
            (2, false, false),
            (2, true, false),
            (2, true, true)
        ]
    );
}

#[test]
fn a_coarser_kv_type_is_preferred_to_attention_on_the_cpu() {
    let (plan, flags) =
        planned(&CLOVER.spec(), &with_gpu(Bytes::mib(3700)), for_llama_cpp(131_072));
    assert!(
        plan.fits() && flags.starts_with("-ngl 41 ") && flags.contains("-ctk q8_0 -ctv q8_0"),
        "{flags}"
    );
    let small = with_gpu(Bytes::mib(2600));
    let [chosen, fine] = [None, Some(KvType::F16)].map(|kv| {
        let (plan, _) =
            planned(&CLOVER.spec(), &small, PlanRequest { kv, ..for_llama_cpp(131_072) });
        (plan.setup().unwrap().split.gpu_layers(), plan.workload.kv)
    });
    assert!(
        (fine.0 + 1..41).contains(&chosen.0) && chosen.1 == KvType::Q8_0,
        "{chosen:?} {fine:?}"
    );
}

#[test]
fn a_gpu_that_is_slower_than_the_cpu_keeps_the_batch_and_little_else() {
    let mut machine = with_gpus(&[24]);
    machine.gpus[0].speed.bandwidth = Bandwidth(20.0);
    let (plan, flags) = planned(&CLOVER.spec(), &machine, for_llama_cpp(8192));
    assert!(flags.starts_with("-ngl 2 --n-cpu-moe 40 ") && flags.contains("-ub 2048"), "{flags}");
    assert!(plan.assumptions.iter().any(|it| it.reason.contains("would be slower")));
}

#[test]
fn equal_gpus_fill_evenly_a_faster_one_fills_first_and_of_equals_a_remote_one_last() {
    let shares = |machine: &Machine| {
        let (plan, _) = planned(&CLOVER.spec(), machine, for_llama_cpp(8192));
        plan.setup().unwrap().split.shares.clone()
    };
    let mut machine = with_gpus(&[16, 16]);
    assert_eq!(shares(&machine), [20, 21]);
    machine.gpus[0].speed.bandwidth = Bandwidth(1800.0);
    assert_eq!(shares(&machine), [34, 7]);
    machine.gpus[0].speed = machine.gpus[1].speed;
    machine.gpus[0].site = Site::Remote("studio:50052".to_owned());
    machine.host.memory.capacity = Bytes::gib(3);
    let (_, flags) = planned(&CLOVER.spec(), &machine, for_llama_cpp(8192));
    assert!(flags.starts_with("--rpc studio:50052 -ngl 41 -ts 7,34 "), "{flags}");
}

#[test]
fn a_thousand_layers_are_dealt_out_to_sixteen_gpus() {
    let spec = Sizes { layers: 1024, experts: 8, ..CLOVER }.spec();
    let (plan, _) = planned(&spec, &with_gpus(&[8; 16]), for_llama_cpp(32_768));
    let shares = &plan.setup().unwrap().split.shares;
    assert_eq!((plan.verdict, shares.iter().sum()), (Verdict::Resident, 1025));
    let mut small = with_gpus(&[1; 16]);
    small.host.memory.capacity = Bytes::gib(8);
    assert!(!planned(&spec, &small, for_llama_cpp(131_072)).0.fits());
}

#[test]
fn without_a_flash_kernel_the_batch_goes_below_512() {
    let spec = CLOVER.header("grok").read().unwrap();
    let batch = |gib| planned(&spec, &with_gpus(&[gib]), for_llama_cpp(131_072)).0.workload.batch;
    assert_eq!([48, 7].map(batch), [512, 256].map(Tokens));
}

#[test]
fn a_gpu_too_small_for_its_own_scratch_is_left_idle() {
    let mut machine = with_gpus(&[1, 24]);
    machine.gpus[0].memory.reserve = Bytes::mib(400);
    let (plan, flags) = planned(&CLOVER.spec(), &machine, for_llama_cpp(32_768));
    assert!(plan.verdict == Verdict::Resident && flags.contains("-ts 0,41 "), "{flags}");
}

#[test]
fn pipelining_is_given_up_before_any_expert_is() {
    let (plan, flags) = planned(&CLOVER.spec(), &with_gpus(&[12, 12]), for_llama_cpp(131_072));
    assert_eq!(plan.verdict, Verdict::Resident);
    assert!(flags.contains("--n-cpu-moe 0 -ot no_pipeline=CPU "), "{flags}");
}

#[test]
fn a_projector_pushes_experts_off_the_gpu() {
    let projector = Some(Projector { weights: Bytes::mib(900), scratch: Bytes::mib(300) });
    let [with, without] = [projector, None].map(|projector| {
        planned(&CLOVER.spec(), &with_gpus(&[16]), PlanRequest { projector, ..for_llama_cpp(8192) })
            .0
    });
    let moved = |plan: &Plan| plan.setup().unwrap().split.n_cpu_moe;
    assert_eq!(with.gpus[0].extras.projector, Bytes::mib(1200));
    assert!(with.fits() && (2..=3).contains(&(moved(&with) - moved(&without))));
}

#[test]
fn the_expert_cache_takes_the_room_that_is_left_with_as_many_experts_in_ram_as_fit() {
    let request = PlanRequest { expert_cache: true, ..for_llama_cpp(32_768) };
    for (vram, ram, moved, is_small) in
        [(16, 64, 40, false), (6, 64, 40, true), (16, 12, 25, false)]
    {
        let machine = machine(Some(Bytes::gib(vram)), Bytes::gib(ram));
        let (plan, flags) = planned(&CLOVER.spec(), &machine, request);
        assert!(flags.contains(&format!("--n-cpu-moe {moved} --moe-cache-mib ")), "{flags}");
        assert_eq!(flags.contains("--moe-cache-cpu-share"), is_small);
        assert!(plan.fits() && plan.gpus[0].spare() < Bytes::mib(4));
        let more = PlanRequest { n_cpu_moe: Some(moved + 1), ..request };
        assert!(moved == 40 || !planned(&CLOVER.spec(), &machine, more).0.fits());
    }
    assert!(!planned(&CLOVER.spec(), &with_gpus(&[48]), request).1.contains("--moe-cache"));
}

#[test]
fn a_real_gpu_adds_uploads_and_an_f16_copy_of_one_layers_kv() {
    let extra = |kv, n_cpu_moe| {
        let (kv, n_cpu_moe, batch) = (Some(kv), Some(n_cpu_moe), Some(Tokens(64)));
        let request = PlanRequest { kv, n_cpu_moe, batch, ..for_llama_cpp(131_072) };
        planned(&CLOVER.spec(), &with_gpus(&[48]), request).0.gpus[0].extras.gpu_only
    };
    let pool = extra(KvType::F16, 0);
    // One layer's KV is 256 MiB in f16, and one matrix of all its experts is 144 MiB.
    for (added, expected) in [(extra(KvType::Q8_0, 0), 256), (extra(KvType::F16, 20), 144)] {
        let range = Bytes::mib(expected - 16)..Bytes::mib(expected + 24);
        assert!(range.contains(&added.saturating_sub(pool)), "{added}");
    }
}
