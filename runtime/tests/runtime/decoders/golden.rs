//! Masked blocks, penalties, diffusion and drafts against the vectors of the model's authors' code.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::mpsc;

use lodger_chat::Tokenizer;
use lodger_gguf::{Bytes, TokenId};
use lodger_planner::{Decode, KvType, Tokens, Workload};
use lodger_runtime::{
    BlockRow, Decoding, DiffusionWeights, Endings, Engine, Event, Filled, Leniency, Listener,
    PromptCache, Ramp, Request, Sampler, Sampling, Sequence, Session,
};
use serde_json::Value;

use crate::support::{
    Loadable, ModelFile, Place, assert_close, fixture, ids, original_golden_files, read_floats,
    read_json,
};

const TOLERANCE: f32 = 1e-3;

fn tokens(list: &Value) -> Vec<TokenId> {
    ids(list).into_iter().map(TokenId).collect()
}

fn number(value: &Value) -> f32 {
    value.as_f64().unwrap() as f32
}

fn count(value: &Value) -> Tokens {
    Tokens(value.as_u64().unwrap() as u32)
}

fn sampling(penalties: &Value) -> Sampling {
    let ramp = |bias: &str, prefix: &str| Ramp {
        bias: number(&penalties[bias]),
        start: count(&penalties[format!("{prefix}_start")]),
        window: count(&penalties[format!("{prefix}_window")]),
    };
    Sampling {
        presence_penalty: number(&penalties["presence_penalty"]),
        frequency_penalty: number(&penalties["frequency_penalty"]),
        repeat_penalty: number(&penalties["repetition_penalty"]),
        length_ramp: ramp("dllm_length_penalty", "dllm_length_penalty"),
        think_ramp: ramp("dllm_think_end_bias", "dllm_think_end"),
        ..Sampling::GREEDY
    }
}

/// What each pass of a reply did.
#[derive(Default)]
struct Trace {
    fills: Vec<Vec<Filled>>,
    rounds: Vec<(Vec<TokenId>, usize)>,
    /// How many passes had been made when each token was heard.
    heard_after: Vec<usize>,
}

impl Listener for Trace {
    fn hear(&mut self, event: Event, _: &Session) {
        if matches!(event, Event::Token { .. }) {
            self.heard_after.push(self.fills.len());
        }
    }

    fn filled(&mut self, slots: &[Filled]) {
        self.fills.push(slots.to_vec());
    }

    fn verified(&mut self, draft: &[TokenId], accepted: Tokens) {
        self.rounds.push((draft.to_vec(), accepted.get()));
    }
}

/// A file in one dialect, in one place, and the folder with its vectors and side files.
struct Trial {
    model: ModelFile,
    place: Place,
    folder: PathBuf,
}

impl Trial {
    fn check(&self) {
        self.check_penalties();
        self.cases("preview.json").iter().for_each(|case| self.check_masked_pass(case));
        self.cases("diffusion.json").iter().for_each(|case| self.check_diffusion(case));
        self.cases("selfspec.json").iter().for_each(|case| self.check_drafts(case));
    }

    fn cases(&self, name: &str) -> Vec<Value> {
        let cases = read_json(self.folder.join(name))["cases"].as_array().unwrap().clone();
        assert!(!cases.is_empty());
        cases
    }

    fn floats(&self, reference: &Value) -> Vec<f32> {
        read_floats(self.folder.join(reference["file"].as_str().unwrap()))
    }

    fn endings(&self) -> Endings {
        let tokenizer = Tokenizer::from_metadata(&self.model.metadata).unwrap();
        Endings { stop: tokenizer.stop_tokens().to_vec(), think_end: tokenizer.find("</think>") }
    }

    fn name(&self, case: &Value) -> String {
        format!("{} on {:?}", case["name"], self.place)
    }

    fn engine(&self, model: &ModelFile, width: Tokens) -> Engine {
        let workload = Workload {
            context: Tokens(256),
            kv: KvType::F32,
            batch: Tokens(16),
            tentative: width,
            draft_layer: false,
            parallel: 1,
        };
        let loadable = Loadable::new(model, workload, self.place.placement());
        let mut engine = loadable.engine();
        let locate = |name: &str| Some(self.folder.join(name));
        let weights = DiffusionWeights::find(&loadable.file, engine.network(), locate).unwrap();
        let mask = Tokenizer::from_metadata(&model.metadata).unwrap().mask_token().unwrap();
        engine.enable_masked_passes(&weights, mask).unwrap();
        engine
    }

    fn check_penalties(&self) {
        let vectors = read_json(self.folder.join("penalties.json"));
        for case in self.cases("penalties.json") {
            let (mut logits, block) = (self.floats(&vectors["input"]), &tokens(&case["block"]));
            let vocabulary = logits.len() / block.len();
            let mut sampler = Sampler::new(sampling(&vectors["penalties"]), vocabulary)
                .ending_with(self.endings());
            tokens(&case["history"]).into_iter().for_each(|it| _ = sampler.count(it).unwrap());
            for (index, row) in logits.chunks_mut(vocabulary).enumerate() {
                sampler.adjust(row, None, BlockRow { index, block });
            }
            assert_close(&logits, &self.floats(&case["logits"]), 1e-5, &self.name(&case));
        }
    }

    fn check_masked_pass(&self, case: &Value) {
        let (block, mut model) = (tokens(&case["block"]), self.model.clone());
        if case["coreset"] == false {
            model.metadata.insert("clover_moe.moe_block_coreset_enabled", false);
        }
        let mut engine = self.engine(&model, Tokens(block.len() as u32));
        let sequence = &mut Sequence::default();
        tokens(&case["prefix"])
            .chunks(16)
            .for_each(|part| _ = engine.prefill(sequence, part).unwrap());
        let (sender, routings) = mpsc::channel();
        let is_reported = engine.report_routing(sender).is_ok();
        // The second would differ if the first had changed the state.
        for _ in 0..2 {
            engine.masked_pass(sequence, &block, case["history_decay"] == true).unwrap();
            let rows =
                (0..block.len()).flat_map(|row| engine.logits(row..row + 1).unwrap().to_vec());
            let logits = Vec::from_iter(rows);
            assert_close(&logits, &self.floats(&case["logits"]), TOLERANCE, &self.name(case));
        }
        if is_reported && case["coreset"] == true {
            let picks = engine.network().geometry.experts.used;
            for routing in routings.try_iter() {
                let kept = BTreeSet::from_iter(ids(&case["coresets"][routing.layer]));
                // A row's picks come best first, and those beyond the coreset have no weight.
                let used =
                    routing.experts.chunks(picks).flat_map(|row| row.iter().take(kept.len()));
                assert_eq!(BTreeSet::from_iter(used.copied()), kept, "{}", self.name(case));
            }
        }
    }

    fn reply(&self, case: &Value, sampling: Sampling, decoding: Decoding) -> Trace {
        let engine = self.engine(&self.model, count(&case["width"]));
        let (Endings { stop, think_end }, mut trace) = (self.endings(), Trace::default());
        let (prompt, limit) = (&tokens(&case["prompt"]), count(&case["max_new_tokens"]));
        let request = Request {
            prompt,
            turns: &[],
            limit,
            stop: &stop,
            think_end,
            sampling,
            bias: &[],
            logprobs: None,
            decoding,
        };
        let reply =
            Session::new(engine, PromptCache::new(Bytes::ZERO)).reply(request, &mut trace).unwrap();
        assert_eq!(reply.tokens, tokens(&case["output"]), "{}", self.name(case));
        assert_eq!(reply.speculation.masked_passes, trace.fills.len() + trace.rounds.len());
        trace
    }

    fn check_diffusion(&self, case: &Value) {
        let decoding = Decoding {
            threshold: number(&case["threshold"]),
            history_decay: case["history_decay"] == true,
            ..Decoding::by(Decode::Diffusion)
        };
        let (trace, name) =
            (self.reply(case, sampling(&case["penalties"]), decoding), self.name(case));
        let (passes, width) = (case["passes"].as_array().unwrap(), count(&case["width"]).get());
        assert_eq!(trace.fills.len(), passes.len(), "{name}");
        let mut filled_by = vec![0; trace.heard_after.len().next_multiple_of(width)];
        for (index, (found, pass)) in trace.fills.iter().zip(passes).enumerate() {
            let slots = Vec::from_iter(found.iter().map(|it| (it.row as u32, it.token)));
            let expected = ids(&pass["slots"]).into_iter().zip(tokens(&pass["tokens"]));
            assert_eq!(slots, Vec::from_iter(expected), "{name}");
            let confidences = Vec::from_iter(found.iter().map(|it| it.confidence));
            let expected = pass["confidence"].as_array().unwrap().iter().map(number);
            assert_close(&confidences, &Vec::from_iter(expected), TOLERANCE, &name);
            let start = count(&pass["block"]).get() * width;
            found.iter().for_each(|it| filled_by[start + it.row] = index + 1);
        }
        for (position, heard) in trace.heard_after.iter().enumerate() {
            assert_eq!(Some(heard), filled_by[..=position].iter().max(), "{name} is streamed late");
        }
    }

    fn check_drafts(&self, case: &Value) {
        let leniency = (case["rule"] != "exact").then(|| Leniency {
            ratio: number(&case["accept_ratio"]),
            delta: number(&case["accept_delta"]),
        });
        let trace = self.reply(
            case,
            Sampling::GREEDY,
            Decoding { leniency, ..Decoding::by(Decode::Draft) },
        );
        // The vectors go on counting past the end of the reply.
        let mut left = trace.heard_after.len() - 1;
        let expected = case["rounds"].as_array().unwrap().iter().map(|round| {
            let accepted = count(&round["accepted"]).get().min(left);
            left = left.saturating_sub(accepted + 1);
            (tokens(&round["drafts"]), accepted)
        });
        assert_eq!(trace.rounds, Vec::from_iter(expected), "{}", self.name(case));
    }
}

fn check(model: ModelFile, place: Place) {
    Trial { model, place, folder: fixture("clover-tiny") }.check();
}

#[test]
fn every_dialect_on_the_cpu() {
    for model in [ModelFile::tiny(), ModelFile::tiny().patched(), ModelFile::tiny().mainline()] {
        check(model, Place::Cpu);
    }
}

#[cfg(not(target_os = "macos"))]
#[test]
#[ignore = "slow on the emulated GPU; .ci/run runs it"]
fn side_files_on_a_gpu_with_some_experts() {
    check(ModelFile::tiny().patched(), Place::Gpu(43));
}

#[cfg(not(target_os = "macos"))]
#[test]
#[ignore = "a soak, which .ci/release runs"]
fn soak_the_other_dialects_on_a_gpu_with_all_experts_and_none() {
    check(ModelFile::tiny(), Place::Gpu(128));
    check(ModelFile::tiny().mainline(), Place::Gpu(0));
}

#[test]
fn the_original_files() {
    let Some(folder) = original_golden_files() else { return };
    for dialect in ["preview", "patched", "mainline"] {
        let model = ModelFile::read(folder.join(format!("{dialect}.gguf")));
        Trial { model, place: Place::Cpu, folder: folder.clone() }.check();
    }
}
