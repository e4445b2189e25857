//! Drafts change how fast a reply comes, and nothing else.

use lodger_gguf::{Bytes, GgmlType, TokenId};
use lodger_planner::{Decode, KvType, Tokens, Workload};
use lodger_runtime::{
    Decoding, DiffusionWeights, Event, Finish, Listener, PromptCache, Ramp, Reply, Request,
    Sampling, Session, TokenMask,
};

use crate::support::{Loadable, ModelFile, Place, Recipe, assert_same_bits};

pub const MASK: TokenId = TokenId(100);
const THINK_END: TokenId = TokenId(99);
/// Few enough tokens that a text repeats itself, so that looked-up drafts pass and fail.
const ALPHABET: u32 = 12;
/// Quantised, and small enough for an emulated GPU.
pub const SMALL: Recipe = Recipe {
    width: 64,
    attention: [2, 1, 32, 8],
    delta_net: [1, 2, 32, 4],
    experts: [8, 2, 32, 32],
    types: &[GgmlType::Q4_0, GgmlType::Q8_0, GgmlType::IQ4_NL],
    ..Recipe::RAGGED_CLOVER
};

pub fn session(model: &ModelFile, place: Place, context: u32, width: u32) -> Session {
    let (context, tentative) = (Tokens(context), Tokens(width));
    let draft_layer = model.tensors.iter().any(|(info, _)| info.name.contains(".nextn."));
    let workload = Workload {
        context,
        kv: KvType::F16,
        batch: Tokens(32),
        tentative,
        draft_layer,
        parallel: 1,
    };
    let mut engine = Loadable::new(model, workload, place.placement()).engine();
    if engine.network().geometry.masked_block.is_some() {
        engine
            .enable_masked_passes(&DiffusionWeights::placeholder(engine.network()), MASK)
            .unwrap();
    }
    Session::new(engine, PromptCache::new(Bytes::mib(64)))
}

struct Narrow(TokenMask);

impl Listener for Narrow {
    fn hear(&mut self, _: Event, _: &Session) {}

    fn allowed(&mut self) -> Option<&TokenMask> {
        Some(&self.0)
    }
}

fn ask(session: &mut Session, prompt: &[TokenId], limit: u32, how: (Decode, Sampling)) -> Reply {
    let request = Request {
        prompt,
        turns: &[],
        limit: Tokens(limit),
        stop: &[],
        think_end: Some(THINK_END),
        sampling: how.1,
        bias: &[],
        logprobs: None,
        decoding: Decoding::by(how.0),
    };
    let others = (ALPHABET..session.engine().vocabulary() as u32).map(TokenId);
    let mask = TokenMask::barring(others.filter(|&token| token != THINK_END));
    session.reply(request, &mut Narrow(mask)).unwrap()
}

/// Two replies in a row, and the logits for one more token.
fn converse(session: &mut Session, seed: u64, how: (Decode, Sampling)) -> (Vec<Reply>, Vec<f32>) {
    let (mut rng, mut text, mut replies) = (fastrand::Rng::with_seed(seed), Vec::new(), Vec::new());
    for limit in [rng.u32(20..40), rng.u32(1..12), 0] {
        let earlier = text.len();
        text.extend((0..rng.usize(1..30)).map(|_| TokenId(rng.u32(..ALPHABET))));
        let reply = ask(session, &text, limit, how);
        assert!(reply.cached.get() + 1 >= earlier, "{how:?} read its own reply again");
        text.extend(&reply.tokens);
        replies.push(reply);
    }
    (replies, session.engine_mut().last_logits().unwrap().to_vec())
}

fn assert_exact(recipe: Recipe, place: Place, seeds: u64) {
    let model = recipe.build();
    let clovers = Sampling::recommended(&Recipe::RAGGED_CLOVER.build().metadata).unwrap();
    let think_ramp = Ramp { bias: 3.0, start: Tokens(4), window: Tokens(20) };
    let mut causal = session(&model, Place::Cpu, 160, 2);
    for (method, width) in
        [(Decode::Auto, 32), (Decode::Lookup, 7), (Decode::Draft, 4), (Decode::Mtp, 4)]
    {
        if method == Decode::Draft && recipe.architecture != "clover_moe"
            || method == Decode::Mtp && !recipe.has_draft_layer
        {
            continue;
        }
        let (mut drafting, mut drafted, mut accepted) = (session(&model, place, 160, width), 0, 0);
        for seed in 0..seeds {
            let sampling = match seed % 3 {
                0 => clovers,
                1 => {
                    Sampling { temperature: 0.7, top_k: 5, seed: Some(seed), think_ramp, ..clovers }
                }
                _ => Sampling::GREEDY,
            };
            let (expected, logits) = converse(&mut causal, seed, (Decode::Causal, sampling));
            let (found, after) = converse(&mut drafting, seed, (method, sampling));
            let name = format!("{method} on {place:?}, with seed {seed}");
            for (found, expected) in found.iter().zip(expected) {
                assert_eq!(found.tokens, expected.tokens, "{name}");
                drafted += found.speculation.drafted.0;
                accepted += found.speculation.accepted.0;
            }
            assert_same_bits(&after, &logits, &name);
        }
        // What `auto` tries depends on the clock.
        let has_tried_both = 0 < accepted && accepted < drafted;
        assert!(method == Decode::Auto || has_tried_both, "{method}: {accepted} of {drafted}");
    }
}

#[test]
fn exact_drafts_give_the_tokens_and_the_state_of_causal_decoding() {
    let qwen = Recipe { has_draft_layer: true, ..Recipe::MIXED_QWEN };
    for recipe in [Recipe::QUANTISED, qwen, Recipe::GRANITE, Recipe::QWEN4, Recipe::DENSE_QWEN] {
        assert_exact(recipe, Place::Cpu, 9);
    }
}

#[cfg(not(target_os = "macos"))]
#[test]
#[ignore = "slow on the emulated GPU; .ci/run runs it"]
fn so_they_do_on_a_gpu() {
    for cached in [9, SMALL.total_experts()] {
        assert_exact(SMALL, Place::Gpu(cached), 3);
    }
    assert_exact(Recipe::QWEN4, Place::Gpu(7), 3);
}

#[test]
fn every_way_fills_the_context_to_its_end() {
    let prompt = Vec::from_iter([1, 2, 3].repeat(7).into_iter().map(TokenId));
    for method in [
        Decode::Causal,
        Decode::Auto,
        Decode::Lookup,
        Decode::Draft,
        Decode::Mtp,
        Decode::Diffusion,
    ] {
        let model = if method == Decode::Mtp { Recipe::QWEN4 } else { SMALL }.build();
        let mut session = session(&model, Place::Cpu, 50, 16);
        let reply = ask(&mut session, &prompt, 100, (method, Sampling::GREEDY));
        // The others need no position for their last token.
        let room = 29 + usize::from(method != Decode::Diffusion);
        assert_eq!((reply.finish, reply.tokens.len()), (Finish::ContextFull, room), "{method}");
    }
}

#[test]
fn a_conversation_goes_on_after_diffusion_as_if_it_had_been_read() {
    for place in Place::all(SMALL.total_experts()) {
        let (model, how) = (SMALL.build(), (Decode::Diffusion, Sampling::GREEDY));
        let (mut warm, mut text) = (session(&model, place, 64, 8), vec![TokenId(3); 5]);
        text.extend(ask(&mut warm, &text, 19, how).tokens);
        assert_eq!(ask(&mut warm, &text, 0, how).cached, Tokens(5 + 16));
        let mut cold = session(&model, Place::Cpu, 64, 8);
        ask(&mut cold, &text, 0, how);
        assert_same_bits(
            warm.engine_mut().last_logits().unwrap(),
            cold.engine_mut().last_logits().unwrap(),
            "the next turn",
        );
    }
}
