//! The kernels have a fast shape at Clover's real sizes, by cuda-sim's counters.
//!
//! These tests live here to jump to a position that would take the emulated card hours to reach.

use std::collections::HashMap;
use std::fs::File;
use std::sync::Mutex;

use lodger_gguf::Bytes;
use lodger_planner::blueprint::{Mixer, Weight};
use lodger_planner::{Bandwidth, Budget, Host, KvType};
use lodger_presets::{Library, Named};
use lodger_twin::{Options, Twin};
use serde_json::Value;

use super::*;

const CONTEXT: Tokens = Tokens(32 * 1024);
const CLOVER_EXPERTS: usize = 256;
const SECTOR: f64 = 32.0;

/// The counters are the whole process's.
static CARD: Mutex<()> = Mutex::new(());

/// What the launches of one kernel on one grid did.
#[derive(Debug)]
struct Shape {
    kernel: String,
    launches: f64,
    busy_blocks: f64,
    sectors: f64,
    mma: f64,
    other: f64,
}

impl Shape {
    fn assert_fills_a_card(&self) {
        assert!(self.busy_blocks >= 128.0 * self.launches, "{self:?}");
    }
}

/// The first layers of a Clover file, all on the card.
fn resident(preset: &str, layers: usize, experts: usize, kv: KvType) -> Engine {
    let library = Library::default();
    let Some(Named::Preset(preset)) = library.find(preset).unwrap() else { panic!("{preset}") };
    let [layers, experts, vocabulary] = [layers, experts, 16_384].map(Some);
    let twin =
        Twin::of(preset, Options { layers, experts, vocabulary, ..Options::default() }).unwrap();
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    twin.write(File::create(&path).unwrap(), drop).unwrap();

    let workload = Workload { context: CONTEXT, kv, batch: Tokens(512), tentative: Tokens(0) };
    let threads = NonZeroUsize::MIN;
    let host = Host { memory: Budget::default(), bandwidth: Bandwidth(1.0), threads };
    let mut plan = Plan::on_cpu(&twin.blueprint, &host, workload);
    let all = twin.blueprint.total_experts();
    let placement = Placement::Card { cached_experts: all, most_experts: all };
    plan.layout =
        Layout::Lodger { placement, buffers: buffers::list(&twin.blueprint, &workload, placement) };
    cuda_sim::testing::load_into_this_process();
    let card = Some(crate::cards().unwrap()[0].id);
    let hardware = Hardware { card, threads, isa: crate::Isa::best(), features: Features::ALL };
    Engine::load(Arc::new(Gguf::open(&path).unwrap()), &plan, hardware, &|_| {}).unwrap()
}

/// Runs a pass that ends at `end`, and scores its last row.
fn shapes_of_pass(engine: &mut Engine, rows: usize, end: usize) -> Vec<Shape> {
    let read = || -> HashMap<String, Value> {
        let report: Value = serde_json::from_str(&cuda_sim::testing::report()).unwrap();
        let named =
            |shape: &Value| (format!("{} {}", shape["kernel"], shape["grid"]), shape.clone());
        report["shapes"].as_array().unwrap().iter().map(named).collect()
    };
    let before = read();
    engine.position = end - rows;
    engine.pass(&Vec::from_iter((0..rows as u32).map(TokenId)), Commit::Now).unwrap();
    // Keys that were never written are not numbers, which changes no count.
    assert!(matches!(engine.logits(rows - 1..rows), Ok(_) | Err(Error::NotANumber)));
    let shapes = read().into_iter().map(|(name, after)| {
        let count = |shape: &Value, field| shape[field].as_f64().unwrap();
        let [launches, busy_blocks, sectors, mma, other] =
            ["launches", "busy_blocks", "sectors", "mma", "other"].map(|field| {
                count(&after, field) - before.get(&name).map_or(0.0, |shape| count(shape, field))
            });
        Shape {
            kernel: after["kernel"].as_str().unwrap().into(),
            launches,
            busy_blocks,
            sectors,
            mma,
            other,
        }
    });
    shapes.filter(|shape| shape.launches > 0.0).collect()
}

/// The weights that a token meets, by the product that they belong to.
fn products(blueprint: &Blueprint) -> HashMap<&'static str, Vec<Weight>> {
    let mut all = HashMap::from([("head", vec![blueprint.network.output])]);
    let mut add = |name, weights: &[Weight]| all.entry(name).or_default().extend(weights);
    for layer in &blueprint.network.layers {
        match layer.mixer {
            Mixer::Attention(w) => {
                add("attention", &[w.query, w.key, w.value]);
                add("output", &[w.output]);
            }
            Mixer::DeltaNet(w) => {
                add("delta net", &[w.channels, w.gate, w.alpha, w.beta]);
                add("output", &[w.output]);
            }
        }
        add("router", &[layer.experts.router, layer.experts.shared_gate.unwrap()]);
        let routed = layer.experts.routed.parts().map(|stack| stack.matrix);
        let used = std::iter::repeat_n(routed, blueprint.geometry.experts.used);
        for [gate, up, down] in used.chain([layer.experts.shared.unwrap().parts()]) {
            add("gate and up", &[gate, up]);
            add("down", &[down]);
        }
    }
    all
}

#[test]
fn a_token_requests_little_more_than_its_weights_from_many_blocks() {
    let _alone = CARD.lock();
    for (preset, kv) in [("clover:q4_0", KvType::F16), ("clover:q4_k_m", KvType::Q8_0)] {
        let mut engine = resident(preset, 4, 16, kv);
        let mut shapes = shapes_of_pass(&mut engine, 1, CONTEXT.get());
        shapes.iter().find(|shape| shape.kernel == "attend").unwrap().assert_fills_a_card();

        // Each projection has a grid of its own, and more rows make a larger one.
        shapes
            .retain(|shape| shape.kernel == "project_vector" || shape.kernel.ends_with("_experts"));
        shapes.sort_by_key(|shape| {
            (shape.kernel.clone(), (shape.busy_blocks / shape.launches) as u64)
        });
        let names = ["down", "gate and up", "router", "output", "head", "attention", "delta net"];
        assert_eq!(shapes.len(), names.len(), "{shapes:?}");
        let products = products(engine.blueprint());
        for (shape, name) in shapes.iter().zip(names) {
            let bytes: Bytes = products[name].iter().map(Weight::bytes).sum();
            let ratio = shape.sectors * SECTOR / bytes.0 as f64;
            let blocks = shape.busy_blocks / shape.launches;
            println!("{preset}, {name}: {ratio:.3} times its sectors, {blocks} blocks");
            assert!((1.0..=1.25).contains(&ratio), "{preset}, {name}: {ratio} in {shape:?}");
            if name != "router" {
                shape.assert_fills_a_card();
            }
        }
    }
}

/// What the blocks that take `share` rows of `weight` each request of one token's activations.
fn activation_bytes(weight: &Weight, share: usize) -> usize {
    let block_bytes = if weight.ty.is_quantised() { buffers::BLOCK_BYTES } else { 32 * 4 };
    let share = if weight.ty.is_quantised() { share } else { 4 };
    weight.rows.div_ceil(share) * weight.width / 32 * block_bytes
}

#[test]
fn a_small_batch_reads_each_weight_once_from_many_blocks_in_few_launches() {
    let _alone = CARD.lock();
    for (preset, batches) in [("clover:q4_0", [2, 16]), ("clover:q4_k_m", [4, 32])] {
        let mut engine = resident(preset, 1, 16, KvType::F16);
        let (products, used) =
            (products(engine.blueprint()), engine.blueprint().geometry.experts.used);
        for rows in batches {
            let mut shapes = shapes_of_pass(&mut engine, rows, rows);
            assert!(!shapes.iter().any(|shape| shape.kernel.starts_with("tiles")), "{shapes:?}");
            shapes.retain(|shape| shape.kernel.ends_with("_batch_mma"));
            shapes.sort_by_key(|shape| (shape.kernel.clone(), shape.busy_blocks as u64));
            let names = [
                ("gate and up", 32),
                ("down", 64),
                ("router", 4),
                ("output", 16),
                ("delta net", 32),
            ];
            assert_eq!(shapes.iter().map(|shape| shape.launches).collect::<Vec<_>>(), [1.0; 5]);
            // Each takes 16 blocks to open. The shared one is as large as the others.
            let experts = shapes[0].busy_blocks / 16.0;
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
                    shape.assert_fills_a_card();
                }
            }
        }
    }
}

/// A DeltaNet layer is the worst case: attention's share on tensor cores grows with the prompt.
#[test]
fn nine_tenths_of_a_long_prompt_run_on_tensor_cores() {
    let _alone = CARD.lock();
    // Each expert gets as many tokens as Clover's do in a pass of 4,096.
    let (rows, experts) = (512, 32);
    let mut engine = resident("clover:q4_k_m", 1, experts, KvType::F16);
    let shapes = shapes_of_pass(&mut engine, rows, rows);
    let (mma, other) = shapes
        .iter()
        .fold((0.0, 0.0), |(mma, other), shape| (mma + shape.mma, other + shape.other));

    // The padding of tiles earns nothing, and the router is charged at its real size.
    let weights = products(engine.blueprint()).into_iter().filter(|(name, _)| *name != "head");
    let quantised =
        weights.flat_map(|(_, weights)| weights).filter(|weight| weight.ty.is_quantised());
    let useful = (rows * quantised.map(|weight| weight.rows * weight.width).sum::<usize>()) as f64;
    let router = (rows * (CLOVER_EXPERTS - experts) * engine.blueprint().geometry.width) as f64;
    let share = useful / (useful + other + router);
    println!("{share:.3} of the multiply-adds are in mma instructions");
    assert!(mma >= useful && share >= 0.9, "{share}, with {mma} for {useful}");

    let is_large = |shape: &&Shape| shape.mma / shape.launches >= (rows * 2048 * 2048) as f64;
    let large = shapes.iter().filter(is_large).inspect(|shape| shape.assert_fills_a_card());
    // Channels, gate and output, and the routed experts' three.
    assert!(large.map(|shape| shape.launches).sum::<f64>() >= 6.0);
}

#[test]
fn even_a_short_turn_at_32k_attends_on_tensor_cores_from_many_blocks() {
    let _alone = CARD.lock();
    let mut engine = resident("clover:q4_0", 4, 8, KvType::F16);
    let shapes = shapes_of_pass(&mut engine, buffers::EXACT_ROWS + 1, CONTEXT.get());
    let attention = shapes.iter().find(|shape| shape.kernel.starts_with("attend")).unwrap();
    attention.assert_fills_a_card();
    assert!(attention.mma >= 9.0 * attention.other, "{attention:?}");
}
