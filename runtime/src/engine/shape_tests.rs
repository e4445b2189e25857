//! The kernels have a fast shape at Clover's real sizes, by cuda-sim's counters.
//!
//! These tests live here to jump to a position that would take the emulated GPU hours to reach.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fs::File;
use std::num::NonZeroUsize;
use std::sync::Mutex;

use lodger_gguf::{Bytes, Gguf};
use lodger_model::dummy::TwinOptions;
use lodger_model::{KvType, MixerWeights, Weight};
use lodger_planner::{
    Backend, Bandwidth, Budget, DriverModel, Gpu, GpuPass, GpuSpeed, Host, Machine, Plan, Site,
};
use lodger_presets::{Library, Named};
use serde_json::Value;

use super::*;
use crate::{Commit, Features, Hardware, Sampler, Sampling};

const CONTEXT: Tokens = Tokens(32 * 1024);
const CLOVER_EXPERTS: usize = 256;
const SECTOR: f64 = 32.0;

/// The counters are the whole process's.
static GPU: Mutex<()> = Mutex::new(());

/// What the launches of one kernel on one grid did.
#[derive(Debug)]
struct Shape {
    kernel: String,
    launches: f64,
    busy_blocks: f64,
    sectors: f64,
    mma: f64,
    other: f64,
    waits: f64,
}

impl Shape {
    fn assert_fills_a_gpu(&self) {
        assert!(self.busy_blocks >= 128.0 * self.launches, "{self:?}");
    }
}

/// The first layers of a Clover file, all on the GPU, with a small vocabulary.
fn resident(preset: &str, layers: usize, experts: usize, kv: KvType) -> Engine {
    planned(preset, [layers, experts, 16_384], kv).0
}

/// A machine with the emulated GPU's 76 multiprocessors.
fn machine() -> Machine {
    let memory = Budget { capacity: Bytes::gib(16), ..Budget::default() };
    let speed = GpuSpeed {
        bandwidth: Bandwidth(900.0),
        link: Bandwidth(32.0),
        teraflops: 47.7,
        design: Default::default(),
    };
    let (name, backend, site) = (String::new(), Backend::Cuda, Site::Slot);
    let api = Some(crate::Api::Cuda);
    let gpu = Gpu { name, uuid: None, device: None, memory, speed, backend, site, api };
    let (threads, driver_model) = (NonZeroUsize::MIN, DriverModel::Direct);
    let host = Host {
        memory,
        bandwidth: Bandwidth(1.0),
        threads,
        efficiency_cores: 0,
        is_apple: false,
        driver_model,
    };
    Machine { gpus: vec![gpu], host, calibrations: Vec::new() }
}

/// `sizes` are the layers, the experts and the vocabulary.
fn planned(preset: &str, sizes: [usize; 3], kv: KvType) -> (Engine, Plan) {
    let library = Library::default();
    let Some(Named::Preset(preset)) = library.find(preset).unwrap() else { panic!("{preset}") };
    let [layers, experts, vocabulary] = sizes.map(Some);
    let twin =
        preset.twin(TwinOptions { layers, experts, vocabulary, ..TwinOptions::default() }).unwrap();
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    twin.model.write(File::create(&path).unwrap(), drop).unwrap();

    let workload = Workload {
        context: CONTEXT,
        kv,
        batch: Tokens(512),
        tentative: Tokens(32),
        draft_layer: false,
        parallel: 1,
    };
    let (Machine { gpus, host, .. }, all) = (machine(), twin.model.network.total_experts());
    let plan = Plan::on_gpu(&twin.model.network, &gpus[0], &host, workload, all..=all);
    let threads = host.threads;
    cuda_sim::testing::load_into_this_process();
    let gpu = Some(crate::gpus(crate::Api::Cuda).unwrap()[0].id);
    let hardware = Hardware { gpu, threads, isa: crate::Isa::best(), features: Features::ALL };
    (Engine::load(Arc::new(Gguf::open(&path).unwrap()), &plan, hardware).unwrap(), plan)
}

/// What the GPU's kernels do during `work`.
fn shapes_of(work: impl FnOnce()) -> Vec<Shape> {
    cuda_sim::testing::forget_shapes();
    work();
    let report: Value = serde_json::from_str(&cuda_sim::testing::report()).unwrap();
    let shapes = report["shapes"].as_array().unwrap().iter().map(|shape| {
        let [launches, busy_blocks, sectors, mma, other, waits] =
            ["launches", "busy_blocks", "sectors", "mma", "other", "waits"]
                .map(|field| shape[field].as_f64().unwrap());
        let kernel = shape["kernel"].as_str().unwrap().into();
        Shape { kernel, launches, busy_blocks, sectors, mma, other, waits }
    });
    shapes.collect()
}

/// Runs a pass that ends at `end`, and samples from its last row.
fn shapes_of_pass(engine: &mut Engine, rows: usize, end: usize) -> Vec<Shape> {
    shapes_of(|| {
        let sequence = &mut engine.sequence_for_timing(Tokens((end - rows) as u32));
        engine.pass(sequence, &Vec::from_iter((0..rows as u32).map(TokenId)), Commit::Now).unwrap();
        let sampling =
            Sampling { temperature: 1.0, top_k: 64, presence_penalty: 1.0, ..Sampling::GREEDY };
        let sampled = engine.sample(&mut Sampler::new(sampling, engine.vocabulary()), None);
        // Keys that were never written are not numbers, which changes no count.
        assert!(matches!(sampled, Ok(_) | Err(Error::NotANumber)));
    })
}

/// The weights that a token meets, by the product that they belong to.
fn products(network: &Network) -> HashMap<&'static str, Vec<Weight>> {
    let mut all = HashMap::from([("head", vec![network.head.output])]);
    let mut add = |name, weights: &[Weight]| all.entry(name).or_default().extend(weights);
    for layer in &network.layers {
        match layer.mixer {
            MixerWeights::Attention(w) => {
                add("attention", &[w.query, w.key, w.value]);
                add("output", &[w.output]);
            }
            MixerWeights::DeltaNet(w) => {
                add("delta net", &[w.channels, w.gate, w.alpha, w.beta]);
                add("output", &[w.output]);
            }
        }
        add(
            "router",
            &[layer.experts().unwrap().router, layer.experts().unwrap().shared_gate.unwrap()],
        );
        let routed = layer.experts().unwrap().routed.parts().map(|stack| stack.matrix);
        let used = std::iter::repeat_n(routed, network.geometry.experts.used);
        for [gate, up, down] in used.chain([layer.experts().unwrap().shared.unwrap().parts()]) {
            add("gate and up", &[gate, up]);
            add("down", &[down]);
        }
    }
    all
}

#[test]
#[ignore = "slow on the emulated GPU; .ci/run runs it"]
fn a_token_requests_little_more_than_its_weights_from_many_blocks() {
    let _alone = GPU.lock();
    for (preset, kv) in [("clover:q4_0", KvType::F16), ("clover:q4_k_m", KvType::Q8_0)] {
        let mut engine = resident(preset, 4, 16, kv);
        let shapes = shapes_of_pass(&mut engine, 1, CONTEXT.get());
        shapes.iter().find(|shape| shape.kernel == "attend_over_all").unwrap().assert_fills_a_gpu();

        let products = products(engine.network());
        for (kernel, names) in [
            ("project_vector", &["attention", "delta net", "output", "head"][..]),
            ("open_experts", &["gate and up"]),
            ("close_experts", &["down"]),
        ] {
            let own = shapes.iter().filter(|shape| shape.kernel == kernel);
            let own = own.inspect(|shape| shape.assert_fills_a_gpu());
            let bytes: Bytes =
                names.iter().flat_map(|name| &products[name]).map(Weight::bytes).sum();
            let ratio = own.map(|shape| shape.sectors).sum::<f64>() * SECTOR / bytes.0 as f64;
            assert!((1.0..=1.25).contains(&ratio), "{preset}, {kernel}: {ratio}");
        }
    }
}

#[track_caller]
fn assert_few_waits(shapes: &[Shape]) {
    for shape in shapes {
        let is_large = ["attend", "merge_splits", "project_", "experts_batch_open"]
            .iter()
            .any(|start| shape.kernel.starts_with(start));
        assert!((1.0..=if is_large { 16.0 } else { 8.0 }).contains(&shape.waits), "{shape:?}");
    }
}

#[test]
#[ignore = "slow on the emulated GPU; .ci/run runs it"]
fn decoding_waits_seldom_in_few_kernels_and_as_the_forecast_expects() {
    const LAYERS: usize = 4;
    let _alone = GPU.lock();
    let (mut engine, plan) = planned("clover:q4_0", [LAYERS, CLOVER_EXPERTS, 248_320], KvType::F16);
    let file = &engine.model.file;
    let (model, machine) =
        (lodger_model::Spec::read(file.metadata(), file.tensors()).unwrap(), machine());
    for (rows, end) in [(1, 1024), (1, CONTEXT.get()), (8, 1024), (32, 256)] {
        let shapes = shapes_of_pass(&mut engine, rows, end);
        shapes.iter().for_each(|it| {
            println!("{rows} rows to {end}: {} waits {} times", it.kernel, it.waits)
        });
        assert_few_waits(&shapes);
        let [tokens, depth] = [rows, end - rows].map(|count| Tokens(count as u32));
        let forecast = GpuPass::new(&plan, &model, &machine, tokens, depth).unwrap();
        assert!(rows > 8 || forecast.layers.iter().all(|kernels| kernels.len() <= 9));

        // Scoring the last of several rows norms it again.
        let launches: f64 = shapes.iter().map(|shape| shape.launches).sum();
        assert_eq!(
            launches as usize,
            forecast.kernels().count() + usize::from(rows > 1),
            "{shapes:?}"
        );
        for name in forecast.kernels().map(|kernel| kernel.name).filter(|&name| name != "rms_norm")
        {
            let expected: Vec<_> =
                forecast.kernels().filter(|kernel| kernel.name == name).collect();
            let found: Vec<_> =
                shapes.iter().filter(|it| it.kernel.trim_end_matches("_mma") == name).collect();
            let case = format!("{rows} rows: {found:?} and {:?}", expected[0]);
            let waits = found.iter().map(|shape| shape.waits as usize).max().unwrap();
            assert!(
                waits.abs_diff(expected.iter().map(|it| it.waits).max().unwrap()) <= 2,
                "{case}"
            );
            assert_eq!(
                found.iter().map(|it| it.launches as usize).sum::<usize>(),
                expected.len(),
                "{case}"
            );
            // How many experts several rows choose is a matter of chance, and penalties of the text.
            if !name.starts_with("experts_batch") && name != "penalize" {
                let blocks: f64 = found.iter().map(|shape| shape.busy_blocks).sum();
                assert_eq!(
                    blocks as usize,
                    expected.iter().map(|it| it.blocks).sum::<usize>(),
                    "{case}"
                );
            }
        }
    }
    let report: Value = serde_json::from_str(&cuda_sim::testing::report()).unwrap();
    assert!(
        report["rounding_bytes"].as_u64().unwrap() < 2 << 20,
        "only one allocation is rounded up"
    );
}

#[test]
#[ignore = "slow on the emulated GPU; .ci/run runs it"]
fn other_types_drafts_and_masked_blocks_wait_seldom_too() {
    let _alone = GPU.lock();
    let mut engine = resident("clover:q4_k_m", 4, 16, KvType::Q8_0);
    assert_few_waits(&shapes_of_pass(&mut engine, 1, 1024));
    let block: Vec<_> = (0..32).map(TokenId).collect();
    engine
        .enable_masked_passes(&DiffusionWeights::placeholder(engine.network()), block[1])
        .unwrap();
    let sequence = &mut engine.sequence_for_timing(Tokens(1024));
    assert_few_waits(&shapes_of(|| {
        engine.pass(sequence, &block[..8], Commit::Later).unwrap();
        engine.commit(sequence, Tokens(5)).unwrap();
        engine.masked_pass(sequence, &block, true).unwrap();
        engine.wait().unwrap();
    }));
}

/// What the blocks that take `share` rows of `weight` each request of one token's activations.
fn activation_bytes(weight: &Weight, share: usize) -> usize {
    let block_bytes = if weight.ty.is_quantised() { lodger_constants::BLOCK_BYTES } else { 32 * 4 };
    let share = if weight.ty.is_quantised() { share } else { 4 };
    weight.rows.div_ceil(share) * weight.width / 32 * block_bytes
}

#[test]
fn a_small_batch_reads_each_weight_once_from_many_blocks_in_few_launches() {
    let _alone = GPU.lock();
    for (preset, batches) in [("clover:q4_0", [2, 16]), ("clover:q4_k_m", [4, 32])] {
        let mut engine = resident(preset, 1, 16, KvType::F16);
        let (products, used) = (products(engine.network()), engine.network().geometry.experts.used);
        for rows in batches {
            let mut shapes = shapes_of_pass(&mut engine, rows, rows);
            assert!(!shapes.iter().any(|shape| shape.kernel.starts_with("tiles")), "{shapes:?}");
            shapes.retain(|shape| shape.kernel.contains("_batch"));
            shapes.sort_by_key(|shape| {
                (Reverse(shape.kernel.clone()), Reverse(shape.busy_blocks as u64))
            });
            let mut names =
                vec![("delta net", 48), ("output", 16), ("gate and up", 32), ("down", 64)];
            if rows > 8 {
                names.insert(2, ("router", 4));
            }
            assert_eq!(
                shapes.iter().map(|shape| shape.launches).collect::<Vec<_>>(),
                vec![1.0; names.len()]
            );
            // Each takes 16 blocks to open. The shared one is as large as the others.
            let experts = shapes[names.len() - 2].busy_blocks / 16.0;
            assert!(experts > (used + 1) as f64 && experts <= 17.0, "{shapes:?}");

            for (shape, (name, share)) in shapes.iter().zip(names) {
                let weights = &products[name];
                let mut bytes = weights.iter().map(Weight::bytes).sum::<Bytes>().0 as f64;
                if shape.kernel.starts_with("experts") {
                    let shared = &weights[weights.len() / (used + 1) * used..];
                    let shared = shared.iter().map(Weight::bytes).sum::<Bytes>().0 as f64;
                    bytes = shared + (bytes - shared) / used as f64 * (experts - 1.0);
                }
                let inputs: usize = weights.iter().map(|it| activation_bytes(it, share)).sum();
                let (all, blocks) = (shape.sectors * SECTOR / bytes, shape.busy_blocks);
                let ratio = all - (rows * inputs) as f64 / bytes;
                println!(
                    "{preset}, {rows} rows, {name}: {ratio:.2}, {all:.2} in all, {blocks} blocks"
                );
                assert!((1.0..=1.25).contains(&ratio), "{preset}, {rows} rows, {name}: {ratio}");
                if name == "router" {
                    // Four rows to a block, which makes 65 of Clover's.
                    assert_eq!(blocks, 5.0);
                } else {
                    shape.assert_fills_a_gpu();
                }
            }
        }
    }
}

/// A DeltaNet layer is the worst case: attention's share on tensor cores grows with the prompt.
#[test]
#[ignore = "slow on the emulated GPU; .ci/run runs it"]
fn nine_tenths_of_a_long_prompt_run_on_tensor_cores() {
    let _alone = GPU.lock();
    // Each expert gets as many tokens as Clover's do in a pass of 4,096.
    let (rows, experts) = (512, 32);
    let mut engine = resident("clover:q4_k_m", 1, experts, KvType::F16);
    let shapes = shapes_of_pass(&mut engine, rows, rows);
    let (mma, other) = shapes
        .iter()
        .fold((0.0, 0.0), |(mma, other), shape| (mma + shape.mma, other + shape.other));

    // The padding of tiles earns nothing, and the router is charged at its real size.
    let weights = products(engine.network()).into_iter().filter(|(name, _)| *name != "head");
    let quantised =
        weights.flat_map(|(_, weights)| weights).filter(|weight| weight.ty.is_quantised());
    let useful = (rows * quantised.map(|weight| weight.rows * weight.width).sum::<usize>()) as f64;
    let router = (rows * (CLOVER_EXPERTS - experts) * engine.network().geometry.width) as f64;
    let share = useful / (useful + other + router);
    println!("{share:.3} of the multiply-adds are in mma instructions");
    assert!(mma >= useful && share >= 0.9, "{share}, with {mma} for {useful}");

    let is_large = |shape: &&Shape| shape.mma / shape.launches >= (rows * 2048 * 2048) as f64;
    let large = shapes.iter().filter(is_large).inspect(|shape| shape.assert_fills_a_gpu());
    // Channels, gate and output, and the routed experts' three.
    assert!(large.map(|shape| shape.launches).sum::<f64>() >= 6.0);
    // From sm_80 on, that is with the wide instruction alone.
    assert!(
        shapes.iter().all(|shape| (shape.mma > 0.0) == (shape.kernel == "tiles_sm80")),
        "{shapes:?}"
    );
    let ptx = include_str!("../cuda/ptx/tiles_sm80.ptx");
    assert_eq!(ptx.matches("mma.sync").count(), ptx.matches("mma.sync.aligned.m16n8k32").count());
}

#[test]
#[ignore = "slow on the emulated GPU; .ci/run runs it"]
fn even_a_short_turn_at_32k_attends_on_tensor_cores_from_many_blocks() {
    let _alone = GPU.lock();
    let mut engine = resident("clover:q4_0", 4, 8, KvType::F16);
    let shapes = shapes_of_pass(&mut engine, lodger_constants::EXACT_ROWS + 1, CONTEXT.get());
    let attention = shapes.iter().find(|shape| shape.kernel.starts_with("attend")).unwrap();
    attention.assert_fills_a_gpu();
    assert!(attention.mma >= 9.0 * attention.other, "{attention:?}");
}
