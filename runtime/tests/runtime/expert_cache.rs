//! Experts move to, within and off the GPU, and the answer never notices.

use std::collections::HashSet;
use std::process::Command;
use std::{env, thread};

use lodger_gguf::GgmlType::{Q4_0, Q8_0};
use lodger_gguf::{Bytes, TokenId};
use lodger_planner::{KvType, Placement, Tokens, Workload};
use lodger_runtime::{Commit, Engine, ExpertUse};
use serde_json::Value;

use crate::support::{
    Loadable, ModelFile, Place, Recipe, Solo, api, assert_same_bits, bytes, logits_and_drafts,
    schedules, token_ids,
};

/// Clover's head sizes, with experts so small that a few positions of KV take a slot's room.
/// The layers' slots differ in size.
const RECIPE: Recipe = Recipe {
    width: 64,
    recurrent: &[true, false, false],
    attention: [2, 1, 256, 64],
    delta_net: [1, 1, 128, 4],
    experts: [48, 8, 32, 32],
    types: &[Q8_0, Q4_0],
    ..Recipe::QUANTISED
};
/// F32 KV keeps long passes exact.
pub const WORKLOAD: Workload = Workload {
    context: Tokens(300),
    kv: KvType::F32,
    batch: Tokens(192),
    tentative: Tokens(4),
    draft_layer: false,
    parallel: 1,
};

/// Runs `test` in a process of its own for each schedule, since a process has one GPU.
fn under_each_schedule(test: impl FnOnce()) {
    const CHILD: &str = "LODGER_TEST_CHILD";
    if env::var_os(CHILD).is_some() {
        return test();
    }
    for schedule in schedules() {
        let mut child = Command::new(env::current_exe().unwrap());
        child.args(["--include-ignored", "--exact", thread::current().name().unwrap()]);
        let output = child.env(CHILD, "1").env("CUDA_SIM_SCHEDULE", schedule).output().unwrap();
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
        assert!(stdout.contains("ok. 1 passed"), "{schedule}: {stdout}{stderr}");
    }
}

fn report() -> Value {
    serde_json::from_str(&cuda_sim::testing::report()).unwrap()
}

/// How many whole experts have crossed PCIe since the load, which sends them in parts.
fn experts_sent(engine: &Engine) -> u64 {
    let report = report();
    let sizes: HashSet<_> = engine.network().slot_bytes.iter().map(|size| size.0).collect();
    sizes.iter().filter_map(|size| report["uploads"][size.to_string()].as_u64()).sum()
}

/// A GPU, and the CPU that it must agree with.
struct Pair {
    engines: [Solo; 2],
    text: Vec<TokenId>,
}

impl Pair {
    fn new(cached_experts: usize, most_experts: usize) -> Self {
        Self::of(RECIPE, WORKLOAD, Placement::Gpu { cached_experts, most_experts })
    }

    fn of(recipe: Recipe, workload: Workload, on_gpu: Placement) -> Self {
        let model = recipe.build();
        Self::loaded(&model, &Loadable::new(&model, workload, on_gpu))
    }

    fn loaded(model: &ModelFile, gpu: &Loadable) -> Self {
        let workload = gpu.plan.workload;
        let engines = [gpu.solo(), Loadable::new(model, workload, Placement::Cpu).solo()];
        Self { engines, text: token_ids(workload.context.0) }
    }

    fn pass(&mut self, rows: usize, commit: Commit) -> ExpertUse {
        let position = self.engines[0].sequence.position().get();
        let [(used, found), (_, expected)] = self.engines.each_mut().map(|engine| {
            let used = engine.pass(&self.text[position..][..rows], commit).unwrap();
            let logits = match commit {
                Commit::Now => logits_and_drafts(&mut engine.engine, &engine.sequence),
                Commit::Later => engine.last_logits().unwrap().to_vec(),
            };
            (used, logits)
        });
        assert_same_bits(&found, &expected, &format!("{rows} rows at {position}"));
        used
    }

    fn decode(&mut self, tokens: usize) -> Vec<f64> {
        (0..tokens).map(|_| self.pass(1, Commit::Now).hit_rate()).collect()
    }

    /// Only cuda-sim counts them.
    fn sent(&self) -> Option<u64> {
        api().is_cuda().then(|| experts_sent(&self.engines[0]))
    }
}

#[test]
#[ignore = "slow on the emulated GPU; .ci/run runs it"]
fn lent_slots_come_and_go_with_promotions_racing_and_the_bits_stay() {
    under_each_schedule(|| {
        let mut pair = Pair::new(0, RECIPE.total_experts());
        assert_eq!(pair.decode(2), [1.0; 2], "an unused context costs nothing");
        assert!(pair.pass(192, Commit::Now).hit_rate() < 1.0, "a full pass takes its buffers back");
        let streamed = pair.sent();
        let rates = pair.decode(3);
        assert!(rates[0] < 1.0, "{rates:?}");

        // These call slots in while promotions are on their way to them.
        pair.pass(4, Commit::Later);
        assert!(streamed.is_none() || pair.sent() > streamed);
        pair.engines.iter_mut().for_each(|engine| engine.commit(Tokens(3)).unwrap());
        pair.decode(2);
        pair.pass(40, Commit::Now);
        let rates = pair.decode(40);
        assert_eq!(rates.last(), Some(&1.0), "{rates:?}");

        pair.engines.iter_mut().for_each(|engine| _ = engine.rewind(Tokens(0)));
        pair.pass(9, Commit::Now);
        pair.decode(2);
    });
}

#[test]
fn a_growing_context_takes_back_slots_that_promotions_are_heading_for() {
    under_each_schedule(|| {
        let workload = Workload { context: Tokens(60), batch: Tokens(1), ..WORKLOAD };
        let most_experts = RECIPE.total_experts();
        let mut pair =
            Pair::of(RECIPE, workload, Placement::Gpu { cached_experts: 0, most_experts });
        let rates = pair.decode(60);
        assert!(rates[0] > 0.0 && rates[59] == 0.0, "{rates:?}");
        assert!(pair.sent().is_none_or(|sent| sent > 20));
    });
}

#[test]
fn experts_leave_a_staging_buffer_before_a_prompt_fills_it() {
    under_each_schedule(|| {
        // Experts this large have to borrow the staging buffers too.
        let recipe = Recipe { width: 256, experts: [48, 8, 256, 32], ..RECIPE };
        let mut pair =
            Pair::of(recipe, WORKLOAD, Placement::Gpu { cached_experts: 12, most_experts: 143 });
        pair.decode(6);
        assert!(pair.pass(192, Commit::Now).hit_rate() < 0.8);
    });
}

/// Nothing waits for a pass whose logits are not read, so it can still be running when the next begins.
#[test]
fn copies_stay_behind_a_pass_that_nobody_waited_for() {
    under_each_schedule(|| {
        let mut pair = Pair::new(20, RECIPE.total_experts());
        for rows in [1, 192, 1, 1, 1, 30, 2, 1, 40, 1, 1] {
            let tokens = &pair.text[pair.engines[0].sequence.position().get()..][..rows];
            pair.engines
                .iter_mut()
                .for_each(|engine| _ = engine.pass(tokens, Commit::Now).unwrap());
        }
        pair.decode(2);
    });
}

#[test]
fn a_small_cache_follows_use_and_a_prompt_does_not_flush_it() {
    under_each_schedule(|| {
        let mut pair = Pair::new(36, 36);
        pair.text[..100].fill(TokenId(7));
        let rates = pair.decode(30);
        assert!(rates[0] < 0.5 && rates[29] > 0.85, "{rates:?}");
        assert!(pair.sent().is_none_or(|sent| sent <= 8 * 30));

        pair.text[30..94].copy_from_slice(&token_ids(64));
        pair.pass(64, Commit::Now);
        pair.engines.iter_mut().for_each(|engine| _ = engine.rewind(Tokens(0)));
        let rates = pair.decode(6);
        assert!(rates[5] > 0.7, "{rates:?}");
    });
}

#[test]
fn small_batches_alone_keep_the_cache_following_use_while_their_busy_experts_are_streamed() {
    under_each_schedule(|| {
        let mut pair = Pair::new(36, 36);
        pair.text.fill(TokenId(7));
        let rates = [12, 12, 9, 16, 12, 32, 12].map(|rows| pair.pass(rows, Commit::Now).hit_rate());
        // At eight promotions a pass, the third could not find more than a third of its experts new.
        assert!(rates[0] < 0.4 && rates[2] > 0.7 && rates[6] > 0.85, "{rates:?}");
    });
}

/// No expert is busy here, so nothing hurries the promotions, which outlast the pass that starts them.
#[test]
fn promotions_race_small_batches_that_take_slots_back_and_the_bits_stay() {
    under_each_schedule(|| {
        let recipe = Recipe { experts: [48, 2, 32, 32], ..RECIPE };
        let placement = Placement::Gpu { cached_experts: 12, most_experts: 60 };
        let workload = Workload { context: Tokens(130), batch: Tokens(32), ..WORKLOAD };
        let mut pair = Pair::of(recipe, workload, placement);
        for rows in [9, 9, 9, 9, 9, 16, 2, 24, 9, 1, 32] {
            pair.pass(rows, Commit::Now);
        }
        assert!(pair.sent().is_none_or(|sent| sent > 8), "{:?}", pair.sent());
    });
}

#[test]
fn small_batches_reuse_their_graphs_as_the_context_grows() {
    under_each_schedule(|| {
        let recipe = Recipe { attention: [2, 1, 32, 32], experts: [4, 2, 32, 32], ..RECIPE };
        let (all, workload) =
            (recipe.total_experts(), Workload { context: Tokens(600), ..WORKLOAD });
        let mut pair =
            Pair::of(recipe, workload, Placement::Gpu { cached_experts: all, most_experts: all });
        pair.pass(190, Commit::Now);
        // The second round passes position 256, where attention needs another split.
        let [first, second] = [(); 2].map(|()| {
            [2, 12, 32].into_iter().for_each(|rows| _ = pair.pass(rows, Commit::Now));
            report()
        });
        let added = |field| bytes(&second[field]) - bytes(&first[field]);
        assert_eq!([added("graphs"), added("launch_calls")], [0, 3], "{second}");
    });
}

#[test]
fn a_pass_sends_no_expert_twice_and_none_that_few_tokens_chose() {
    under_each_schedule(|| {
        let (cached, uncached) = (40, RECIPE.total_experts() as u64 - 40);
        let [short, middling, long] = [8, 48, 192].map(|rows| {
            let mut pair = Pair::new(cached, cached);
            let before = pair.sent();
            pair.pass(rows, Commit::Now);
            pair.sent().unwrap() - before.unwrap()
        });
        assert_eq!([short, long], [0, uncached]);
        assert!((1..uncached * 2 / 3).contains(&middling), "{middling} of {uncached}");
    });
}

#[test]
fn a_handoff_takes_no_copy_and_no_wait_between_streams_unless_memory_cannot_be_mapped() {
    under_each_schedule(|| {
        let (model, layers) = (RECIPE.build(), RECIPE.recurrent.len() as u64);
        // With no slot, nothing is promoted and every layer misses.
        let mut gpu = Loadable::new(&model, WORKLOAD, Place::Gpu(0).placement());
        for is_mapped in [true, false] {
            gpu.hardware.features.mapped_memory = is_mapped;
            let mut pair = Pair::loaded(&model, &gpu);
            pair.decode(1);
            for rows in [1, 4, 8] {
                let before = report();
                pair.pass(rows, Commit::Now);
                let added = |field| bytes(&report()[field]) - bytes(&before[field]);
                // A pass itself sends its position, angles and embeddings, and fetches its logits.
                let each_layer = if is_mapped { 0 } else { 3 + u64::from(rows > 1) };
                assert_eq!([added("copies"), added("stream_waits")], [4 + each_layer * layers, 0]);
            }
            pair.pass(48, Commit::Now);
            pair.pass(192, Commit::Now);
        }
    });
}

#[test]
fn pinned_experts_skip_the_ring_and_the_bits_stay() {
    under_each_schedule(|| {
        let model = RECIPE.build();
        let placement = Placement::Gpu { cached_experts: 20, most_experts: 100 };
        let mut gpu = Loadable::new(&model, WORKLOAD, placement);
        for (pinned, uses_the_ring) in
            [(Bytes::gib(1), false), (Bytes(gpu.file.file_bytes().0 / 2), true)]
        {
            gpu.plan.host.pinned_experts = pinned;
            let mut pair = Pair::loaded(&model, &gpu);
            assert!(gpu.plan.pinned_layers(pair.engines[0].network()) > 0);
            let before = pair.sent();
            for rows in [1, 192, 1, 1, 40, 2, 1, 1] {
                pair.pass(rows, Commit::Now);
            }
            assert_eq!(pair.sent() > before, uses_the_ring);
            assert_eq!(pair.engines[0].take_warnings(), [""; 0]);
        }
    });
}

#[test]
#[ignore = "slow on the emulated GPU; .ci/run runs it"]
fn a_qwen4_and_its_drafts_keep_their_bits_while_every_buffer_is_lent_and_called_in() {
    under_each_schedule(|| {
        let recipe = Recipe { experts: [40, 4, 32, 32], types: &[Q8_0, Q4_0], ..Recipe::QWEN4 };
        let workload =
            Workload { context: Tokens(400), batch: Tokens(70), draft_layer: true, ..WORKLOAD };
        let placement = Placement::Gpu { cached_experts: 3, most_experts: recipe.total_experts() };
        let mut pair = Pair::of(recipe, workload, placement);
        let held = |pair: &Pair| {
            pair.engines[0].experts_in_vram().unwrap().concat().into_iter().filter(|&it| it).count()
        };
        assert!(held(&pair) > 40, "little is lent");
        for rows in [2, 70, 1, 1, 20] {
            pair.pass(rows, Commit::Now);
            pair.pass(4, Commit::Later);
            pair.engines.iter_mut().for_each(|engine| engine.commit(Tokens(2)).unwrap());
        }
    });
}
