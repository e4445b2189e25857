//! Tiny models of each architecture, against the logits of their authors' code and of llama.cpp.

use std::fs;

use lodger_gguf::TokenId;
use lodger_model::Spec;
use lodger_planner::{KvType, Tokens, Workload};
use lodger_runtime::{Commit, Engine};

use crate::support::{
    Loadable, ModelFile, Place, Solo, assert_close, assert_same_bits, fixture, read_floats,
};

struct Case {
    name: &'static str,
    model: ModelFile,
    tokens: Vec<TokenId>,
    experts: usize,
    has_draft_layer: bool,
}

impl Case {
    fn new(name: &'static str) -> Self {
        let model = ModelFile::read(fixture(&format!("authors/{name}.gguf")));
        let tokens = fs::read_to_string(fixture(&format!("authors/{name}.tokens"))).unwrap();
        let tokens = tokens.trim().split(',').map(|id| TokenId(id.parse().unwrap())).collect();
        let tensors = Vec::from_iter(model.tensors.iter().map(|(info, _)| info.clone()));
        let network = Spec::read(&model.metadata, &tensors).unwrap().network.unwrap();
        let (experts, has_draft_layer) = (network.total_experts(), network.draft.is_ok());
        Self { name, model, tokens, experts, has_draft_layer }
    }

    fn expected(&self, kind: &str) -> Vec<f32> {
        read_floats(fixture(&format!("authors/{}.{kind}", self.name)))
    }

    fn load(&self, place: Place, kv: KvType, draft_layer: bool) -> Solo {
        let (context, batch, tentative) = (Tokens(80), Tokens(80), Tokens(4));
        let workload = Workload { context, kv, batch, tentative, draft_layer, parallel: 1 };
        Loadable::new(&self.model, workload, place.placement()).solo()
    }

    fn logits(&self, engine: &mut Solo, batch: usize) -> Vec<f32> {
        let mut all = Vec::new();
        engine.rewind(Tokens(0));
        for tokens in self.tokens.chunks(batch) {
            engine.pass(tokens, Commit::Now).unwrap();
            for first in (0..tokens.len()).step_by(Engine::LOGIT_ROWS) {
                let rows = first..tokens.len().min(first + Engine::LOGIT_ROWS);
                all.extend_from_slice(engine.logits(rows).unwrap());
            }
        }
        all
    }

    /// The draft layer's, after each token from the `first` on. The last row looks one further ahead.
    fn draft_logits(&self, engine: &mut Solo, first: usize) -> Vec<f32> {
        let (mut all, last) = (Vec::new(), self.tokens.len() - 1);
        let mut draft = |Solo { engine, sequence }: &mut Solo, ahead: &[TokenId]| {
            engine.draft_pass(sequence, ahead).unwrap();
            all.extend_from_slice(engine.last_logits().unwrap());
        };
        engine.rewind(Tokens(0));
        engine.prefill(&self.tokens[..first]).unwrap();
        for position in first..last {
            draft(engine, &self.tokens[position..=position]);
            // What is taken back must leave no trace.
            engine.pass(&[self.tokens[position], TokenId(1), TokenId(2)], Commit::Later).unwrap();
            engine.commit(Tokens(1)).unwrap();
        }
        draft(engine, &self.tokens[last..]);
        draft(engine, &[self.tokens[last], self.tokens[0]]);
        all
    }
}

#[track_caller]
fn assert_ends_close(found: &[f32], expected: &[f32], tolerance: f32, case: &str) {
    let length = found.len().min(expected.len());
    assert!(length > 0);
    assert_close(
        &found[found.len() - length..],
        &expected[expected.len() - length..],
        tolerance,
        case,
    );
}

fn check(name: &'static str) {
    let case = Case::new(name);
    let (authors, llama_cpp) = (case.expected("f32"), case.expected("llama-cpp.f32"));
    let mut cpu = case.load(Place::Cpu, KvType::F32, false);
    let exact = case.logits(&mut cpu, 1);
    assert_close(&exact, &authors, 1e-3, name);
    for batch in [2, 7, 33, 80] {
        assert_same_bits(&case.logits(&mut cpu, batch), &exact, &format!("batches of {batch}"));
        cpu.rewind(Tokens(0));
        case.tokens.chunks(batch).for_each(|tokens| _ = cpu.prefill(tokens).unwrap());
        assert_ends_close(cpu.last_logits().unwrap(), &exact, 0.0, "a prefill");
    }
    let rounded = case.logits(&mut case.load(Place::Cpu, KvType::F16, false), 16);
    assert_close(&rounded, &authors, 2e-2, "f16 KV");
    assert_ends_close(&rounded, &llama_cpp, 2e-2, "llama.cpp");

    let places = Place::all(case.experts);
    let trials = [(KvType::F16, 13, &rounded), (KvType::F32, 45, &exact), (KvType::F32, 5, &exact)];
    for (&place, (kv, batch, expected)) in places[1..].iter().cycle().zip(trials) {
        let found = case.logits(&mut case.load(place, kv, case.has_draft_layer), batch);
        assert_same_bits(&found, expected, &format!("{place:?} in batches of {batch}"));
    }
    if !case.has_draft_layer {
        return;
    }

    let drafts = case.draft_logits(&mut case.load(Place::Cpu, KvType::F32, true), 1);
    assert_close(&drafts, &case.expected("draft.f32"), 1e-3, "drafts");
    assert_ends_close(&drafts, &case.expected("llama-cpp.draft.f32"), 2e-2, "llama.cpp's drafts");
    for place in places {
        let found =
            case.draft_logits(&mut case.load(place, KvType::F32, true), case.tokens.len() - 5);
        assert_ends_close(&found, &drafts, 0.0, &format!("drafts on {place:?}"));
    }
}

macro_rules! cases {
    ($($test:ident: $name:literal,)+) => {
        $(
            #[test]
            fn $test() {
                check($name);
            }
        )+
    };
}

cases! {
    qwen4: "qwen4",
    qwen4_of_other_sizes_with_fused_tensors: "qwen4-fused",
    qwen35moe_with_a_draft_layer: "qwen35moe-mtp",
    dense_qwen35_with_a_draft_layer: "qwen35",
    dense_qwen3_with_yarn: "qwen3",
    llama_with_its_rope_factors: "llama",
    llama_with_linear_rope_scaling: "llama-linear",
}
