//! A reply has the same bits whoever shares its passes.

use std::sync::mpsc;

use fastrand::Rng;
use lodger_gguf::{Bytes, TokenId};
use lodger_planner::{Decode, KvType, Placement, StateSize, Tokens, Workload};
use lodger_runtime::{
    Commit, Decoding, DiffusionWeights, Engine, Event, Finish, Generation, InProgress, Leniency,
    Listener, Logprobs, Part, PromptCache, Purpose, Reply, Request, Sampling, Sequence, Session,
    TokenMask,
};

use crate::decoders::exactness::{MASK, SMALL};
use crate::support::{Loadable, Recipe, assert_same_bits, logits_and_drafts, token_ids};

/// Few enough tokens that a text repeats itself, so that looked-up drafts pass and fail.
const ALPHABET: u32 = 12;
const AMPLE: Bytes = Bytes::mib(64);

fn workload(recipe: Recipe, context: u32, parallel: usize) -> Workload {
    let causal = Workload::causal(Tokens(context), KvType::F16, Tokens(32));
    Workload { tentative: Tokens(8), draft_layer: recipe.has_draft_layer, parallel, ..causal }
}

/// A GPU on which two experts have slots, and the rest compete for what is lent.
fn lending(recipe: Recipe) -> Placement {
    let most_experts = recipe.total_experts();
    Placement::Gpu { cached_experts: most_experts.min(2), most_experts }
}

fn engine(model: &Loadable) -> Engine {
    let mut engine = model.engine();
    if engine.network().geometry.masked_block.is_some() {
        let weights = DiffusionWeights::placeholder(engine.network());
        engine.enable_masked_passes(&weights, MASK).unwrap();
    }
    engine
}

#[test]
fn each_part_of_a_pass_gets_the_logits_and_the_state_that_it_would_alone() {
    for recipe in [Recipe::RAGGED_CLOVER, Recipe::GRANITE, Recipe::QWEN4] {
        let file = recipe.build();
        let mut alone = Loadable::new(&file, workload(recipe, 64, 1), Placement::Cpu).engine();
        // How many tokens each has had, how many it runs and why, and how many of those it keeps.
        let later = Purpose::Score(Commit::Later);
        let parts = [
            (17, 3, later, 2),
            (0, 5, later, 5),
            (9, 11, Purpose::Prefill, 11),
            (30, 1, Purpose::Prefill, 1),
        ];
        let texts = [0, 1, 2, 3].map(|skipped| token_ids(60).split_off(skipped));
        let begin = |engine: &mut Engine, index: usize| {
            let mut sequence = Sequence::default();
            for batch in texts[index][..parts[index].0].chunks(32) {
                engine.prefill(&mut sequence, batch).unwrap();
            }
            sequence
        };
        let go_on = |engine: &mut Engine, sequence: &mut Sequence| {
            engine.prefill(sequence, &[TokenId(9)]).unwrap();
            logits_and_drafts(engine, sequence)
        };
        let settle = |engine: &mut Engine, index: usize, sequence: &mut Sequence, end: usize| {
            let logits = engine.logits(end - 1..end).unwrap().to_vec();
            if parts[index].2 == later {
                engine.commit(sequence, Tokens(parts[index].3)).unwrap();
            }
            logits
        };
        let expected = [0, 1, 2, 3].map(|index| {
            let (mut sequence, (had, rows, purpose, _)) = (begin(&mut alone, index), parts[index]);
            let tokens = &texts[index][had..had + rows];
            alone.shared_pass(&mut [Part { sequence: &mut sequence, tokens, purpose }]).unwrap();
            [settle(&mut alone, index, &mut sequence, rows), go_on(&mut alone, &mut sequence)]
        });

        let gpu = cfg!(not(target_os = "macos")).then(|| lending(recipe));
        for placement in [Placement::Cpu].into_iter().chain(gpu) {
            let mut engine = Loadable::new(&file, workload(recipe, 1000, 4), placement).engine();
            let mut sequences = [0, 1, 2, 3].map(|index| begin(&mut engine, index));
            let all = sequences.iter_mut().enumerate().map(|(index, sequence)| {
                let (had, rows, purpose, _) = parts[index];
                Part { sequence, tokens: &texts[index][had..had + rows], purpose }
            });
            engine.shared_pass(&mut Vec::from_iter(all)).unwrap();
            let (name, mut end) = (format!("{} on {placement:?}", recipe.architecture), 0);
            for (index, sequence) in sequences.iter_mut().enumerate() {
                end += parts[index].1;
                assert_same_bits(
                    &settle(&mut engine, index, sequence, end),
                    &expected[index][0],
                    &name,
                );
            }
            for (sequence, [_, next]) in sequences.iter_mut().zip(&expected) {
                assert_same_bits(&go_on(&mut engine, sequence), next, &name);
            }
        }
    }
}

#[derive(Clone)]
struct Client {
    prompt: Vec<TokenId>,
    limit: u32,
    sampling: Sampling,
    decoding: Decoding,
    is_scored: bool,
    /// It leaves once it has heard of this many passes and tokens.
    patience: usize,
    unloads: usize,
    allowed: TokenMask,
    tokens: Vec<TokenId>,
    scores: Vec<Logprobs>,
}

impl Client {
    fn of(prompt: Vec<TokenId>, limit: u32) -> Self {
        let allowed = TokenMask::barring((ALPHABET..101).map(TokenId));
        let (sampling, decoding) = (Sampling::GREEDY, Decoding::by(Decode::Causal));
        let (is_scored, unloads, tokens, scores) = Default::default();
        Self {
            prompt,
            limit,
            sampling,
            decoding,
            is_scored,
            patience: usize::MAX,
            unloads,
            allowed,
            tokens,
            scores,
        }
    }

    /// One whose prompt starts as one of the `earlier` may, and often ends just short of a page.
    fn random(rng: &mut Rng, recipe: Recipe, earlier: &[Self], longest: usize) -> Self {
        let start = rng
            .choice(earlier)
            .filter(|_| rng.bool())
            .map(|it| [&it.prompt[..], &it.tokens].concat());
        let mut prompt = start.unwrap_or_default();
        prompt.truncate(if rng.bool() { longest } else { rng.usize(..=prompt.len().min(longest)) });
        let length =
            [rng.usize(1..30), 244 - rng.usize(..9), longest - rng.usize(..9)][rng.usize(..3)];
        prompt.resize_with(length.max(prompt.len() + 1), || TokenId(rng.u32(..ALPHABET)));
        let mut methods = vec![Decode::Causal, Decode::Auto, Decode::Lookup];
        methods.extend(recipe.has_draft_layer.then_some(Decode::Mtp));
        methods.extend(
            [Decode::Draft, Decode::Diffusion]
                .iter()
                .filter(|_| recipe.architecture == "clover_moe"),
        );
        let mut decoding = Decoding::by(rng.choice(methods).unwrap());
        decoding.leniency =
            (matches!(decoding.method, Decode::Lookup | Decode::Mtp | Decode::Draft) && rng.bool())
                .then_some(Leniency::USUAL);
        let seed = Some(rng.u64(..));
        Self {
            sampling: Sampling {
                temperature: rng.f32(),
                top_k: 5,
                presence_penalty: 0.3,
                seed,
                ..Sampling::GREEDY
            },
            decoding,
            is_scored: rng.bool(),
            patience: if rng.u8(..4) == 0 { rng.usize(..20) } else { usize::MAX },
            ..Self::of(prompt, rng.u32(1..50))
        }
    }

    fn begin(&self, session: &Session) -> Generation {
        let turns =
            (1..self.prompt.len()).filter(|&at| self.prompt[at - 1..=at] == [TokenId(0); 2]);
        let request = Request {
            prompt: &self.prompt,
            turns: &Vec::from_iter(turns.map(|at| Tokens(at as u32))),
            limit: Tokens(self.limit),
            stop: &[],
            think_end: None,
            sampling: self.sampling,
            bias: &[],
            logprobs: self.is_scored.then_some(2),
            decoding: self.decoding,
        };
        Generation::new(session, request).unwrap()
    }
}

impl Listener for Client {
    fn hear(&mut self, event: Event, session: &Session) {
        let usage = session.cache().usage();
        assert!(usage.used <= usage.limit, "{usage:?}");
        self.patience = self.patience.saturating_sub(1);
        if let Event::Token { token, .. } = event {
            self.tokens.push(token);
        }
    }

    fn allowed(&mut self) -> Option<&TokenMask> {
        Some(&self.allowed)
    }

    fn scored(&mut self, logprobs: Logprobs) {
        self.scores.push(logprobs);
    }

    fn has_left(&self) -> bool {
        self.patience == 0
    }
}

/// Says how many of them got a token.
fn step(session: &mut Session, replies: &mut [(Generation, Client)]) -> usize {
    let before = Vec::from_iter(replies.iter().map(|(_, client)| client.tokens.len()));
    let all = replies.iter_mut().map(|(generation, client)| (generation, client as _));
    session.step(&mut Vec::<InProgress>::from_iter(all)).unwrap();
    replies.iter().zip(before).filter(|((_, client), before)| client.tokens.len() > *before).count()
}

/// Has `count` clients come at random to a pool of four pages, with room for so many `checkpoints`.
fn assert_exact(recipe: Recipe, placement: Placement, checkpoints: u64, count: usize, seed: u64) {
    const CONTEXT: u32 = 1000;
    let (file, mut rng) = (recipe.build(), Rng::with_seed(seed));
    let model = Loadable::new(&file, workload(recipe, CONTEXT, 3), placement);
    let first = engine(&model);
    let size = StateSize::of(first.network(), first.workload());
    let mut session = Session::new(
        first,
        PromptCache::new((size.recurrent + size.kv(Tokens(300))) * checkpoints),
    );
    let (mut replies, mut ended) = (Vec::<(Generation, Client)>::new(), Vec::new());
    let (mut shared, mut parked) = (0, 0);
    // The first outgrows its pages just after two others have taken the rest.
    for (length, token) in [(500, 1), (3, 2), (3, 3)] {
        let client = Client::of(vec![TokenId(token); length], 12);
        replies.push((client.begin(&session), client));
        while replies[0].1.tokens.is_empty() {
            step(&mut session, &mut replies);
        }
    }
    while ended.len() < count {
        let has_begun = !ended.is_empty();
        if replies.len() + ended.len() < count && replies.len() < 5 && has_begun && rng.u8(..4) == 0
        {
            let known =
                Vec::from_iter(ended.iter().chain(replies.iter().map(|(_, it)| it)).cloned());
            let client = Client::random(&mut rng, recipe, &known, 500);
            replies.push((client.begin(&session), client));
        }
        if has_begun && rng.u8(..100) == 0 {
            session = Session::new(engine(&model), session.unload());
            replies.iter_mut().for_each(|(_, client)| client.unloads += 1);
        }
        shared += usize::from(step(&mut session, &mut replies) > 1);
        for (generation, client) in replies.extract_if(.., |(it, _)| it.reply().is_some()) {
            let Reply { finish, parked: times, .. } = *generation.reply().unwrap();
            parked += usize::from(times > client.unloads);
            assert_eq!(finish, if client.has_left() { Finish::Interrupted } else { Finish::Limit });
            ended.push(client);
        }
    }
    let name = format!("{} on {placement:?}, with seed {seed}", recipe.architecture);
    assert!(shared > 0 && parked > 0, "{name}: {shared} steps were shared, {parked} parked");

    let reference = Loadable::new(&file, workload(recipe, CONTEXT, 1), Placement::Cpu);
    for found in ended {
        let mut alone = Session::new(engine(&reference), PromptCache::new(Bytes::ZERO));
        let client = Client {
            patience: usize::MAX,
            tokens: Vec::new(),
            scores: Vec::new(),
            ..found.clone()
        };
        let mut reply = [(client.begin(&alone), client)];
        while reply[0].0.reply().is_none() {
            step(&mut alone, &mut reply);
        }
        let [(_, expected)] = reply;
        assert_eq!(found.tokens, expected.tokens[..found.tokens.len()], "{name}");
        assert_eq!(found.scores, expected.scores[..found.scores.len()], "{name}");
    }
}

#[test]
fn whoever_comes_leaves_or_fills_the_pool_every_reply_is_the_one_that_it_gets_alone() {
    for (seed, recipe) in (0..).zip([Recipe::RAGGED_CLOVER, Recipe::GRANITE, Recipe::QWEN4]) {
        for checkpoints in [0, 2, 20] {
            assert_exact(recipe, Placement::Cpu, checkpoints, 16, seed + 3 * checkpoints);
        }
    }
}

#[cfg(not(target_os = "macos"))]
#[test]
#[ignore = "slow on the emulated GPU; .ci/run runs it"]
fn so_it_is_on_a_gpu_that_lends_what_they_leave() {
    let clover = Recipe { recurrent: &[true, false], ..SMALL };
    for (recipe, checkpoints, seed) in [(clover, 20, 1), (Recipe::QWEN4, 4, 2)] {
        assert_exact(recipe, lending(recipe), checkpoints, 8, seed);
    }
}

#[test]
#[ignore = "a soak, which .ci/release runs"]
fn soak_many_crowds_on_both_devices() {
    let clover = Recipe { recurrent: &[true, false], ..SMALL };
    let recipes = [clover, Recipe::GRANITE, Recipe::QWEN4, Recipe::DENSE_QWEN];
    for (seed, recipe) in (100..160).zip(recipes.into_iter().cycle()) {
        let is_on_gpu = cfg!(not(target_os = "macos")) && seed % 5 == 0;
        let placement = if is_on_gpu { lending(recipe) } else { Placement::Cpu };
        assert_exact(recipe, placement, [0, 2, 20][seed as usize % 3], 16, seed);
    }
}

#[test]
fn a_short_request_gets_its_first_token_from_the_first_pass_after_it_and_goes_on_beside_a_long_prompt()
 {
    const LONG: usize = 16 * 1024;
    let recipe = Recipe { recurrent: &[true, false], ..SMALL };
    let workload = Workload { batch: Tokens(512), ..workload(recipe, LONG as u32, 4) };
    let mut engine = Loadable::new(&recipe.build(), workload, Placement::Cpu).engine();
    let (sender, routings) = mpsc::channel();
    engine.report_routing(sender).unwrap();
    let passes = || routings.try_iter().filter(|routing| routing.layer == 0).count();
    let mut session = Session::new(engine, PromptCache::new(AMPLE));

    let long = Client::of(vec![TokenId(1); LONG], 1);
    let mut replies = vec![(long.begin(&session), long)];
    (0..3).for_each(|_| _ = step(&mut session, &mut replies));
    assert_eq!(passes(), 3);
    // It has three turns.
    let short =
        Client::of([2, 0, 0, 3, 4, 0, 0, 5].repeat(3).into_iter().map(TokenId).collect(), 20);
    replies.push((short.begin(&session), short));
    step(&mut session, &mut replies);
    assert_eq!((passes(), replies[1].1.tokens.len()), (1, 1));
    while replies[1].0.reply().is_none() {
        step(&mut session, &mut replies);
    }
    assert!(replies[0].1.tokens.is_empty() && replies[1].1.tokens.len() == 20);
}

#[test]
fn requests_that_come_together_read_what_they_share_once() {
    for recipe in [Recipe::RAGGED_CLOVER, Recipe::GRANITE] {
        let model = Loadable::new(&recipe.build(), workload(recipe, 2048, 4), Placement::Cpu);
        let mut session = Session::new(model.engine(), PromptCache::new(AMPLE));
        let mut replies = [1, 2, 3].map(|own| {
            let question = [0, 0, own, own].map(TokenId);
            let client = Client::of([&[TokenId(7); 300][..], &question].concat(), 30);
            (client.begin(&session), client)
        });
        while replies.iter().any(|(generation, _)| generation.reply().is_none()) {
            step(&mut session, &mut replies);
        }
        let read = replies.map(|(generation, _)| generation.reply().unwrap().prefilled.0);
        assert!(read[0] == 304 && read[1] <= 3 && read[2] <= 3, "{read:?}");
    }
}

#[test]
fn a_short_question_after_a_long_shared_start_neither_reads_that_again_nor_waits_for_the_rest() {
    // The second comes with the first, or once that has begun, and is of like length or far shorter.
    for (recipe, head_start, rest) in [Recipe::RAGGED_CLOVER, Recipe::GRANITE]
        .into_iter()
        .flat_map(|recipe| [(recipe, 0, 300), (recipe, 0, 900), (recipe, 2, 900)])
    {
        let model = Loadable::new(&recipe.build(), workload(recipe, 4096, 2), Placement::Cpu);
        let mut session = Session::new(model.engine(), PromptCache::new(AMPLE));
        let begin = |session: &Session, own: &[TokenId]| {
            let client = Client::of([&[TokenId(7); 700][..], &[TokenId(0); 2], own].concat(), 1);
            (client.begin(session), client)
        };
        let mut replies = vec![begin(&session, &vec![TokenId(1); rest])];
        (0..head_start).for_each(|_| _ = step(&mut session, &mut replies));
        replies.push(begin(&session, &[TokenId(2); 5]));
        let name = format!("{}, {head_start}, {rest}", recipe.architecture);
        while replies[1].0.reply().is_none() {
            assert!(replies[0].0.reply().is_none(), "{name}");
            step(&mut session, &mut replies);
        }
        while replies[0].0.reply().is_none() {
            step(&mut session, &mut replies);
        }
        let read: usize = replies.iter().map(|(it, _)| it.reply().unwrap().prefilled.get()).sum();
        assert!(read <= 707 + rest + 32, "{name}: {read}");
    }
}

#[cfg(not(target_os = "macos"))]
#[test]
fn a_lone_conversation_has_the_experts_that_it_would_without_room_for_others() {
    let recipe = Recipe {
        recurrent: &[true, false],
        experts: [64, 2, 32, 32],
        delta_net: [2, 4, 32, 4],
        ..SMALL
    };
    let file = recipe.build();
    let session = |parallel| {
        let engine =
            Loadable::new(&file, workload(recipe, 768, parallel), lending(recipe)).engine();
        Session::new(engine, PromptCache::new(AMPLE))
    };
    let held = |session: &Session| {
        session.engine().experts_in_vram().unwrap().concat().into_iter().filter(|&it| it).count()
    };
    let mut shared = session(3);
    let (network, workload) = (shared.engine().network(), shared.engine().workload());
    let states = 2 * StateSize::of(network, workload).recurrent.0 / network.lent_slot_bytes().0;
    let at_first = held(&shared);
    assert!(states > 2 && at_first >= held(&session(1)) + states as usize, "{at_first}, {states}");

    let mut replies = [(1, 2), (2, 2), (3, 300)].map(|(token, limit)| {
        let client = Client::of(vec![TokenId(token); 2], limit);
        (client.begin(&shared), client)
    });
    step(&mut shared, &mut replies);
    let crowded = held(&shared);
    assert!(crowded + states as usize <= at_first, "{crowded} of {at_first}");
    while replies[2].0.reply().is_none() {
        step(&mut shared, &mut replies);
    }
    assert!(held(&shared) >= crowded + states as usize, "idle conversations keep their room");
}

#[cfg(not(target_os = "macos"))]
#[test]
fn a_gpus_tiles_and_tensor_cores_give_a_part_the_same_bits_in_company() {
    let recipe = Recipe { recurrent: &[true, false], attention: [2, 1, 64, 16], ..SMALL };
    let workload = Workload { batch: Tokens(64), ..workload(recipe, 512, 2) };
    let mut engine = Loadable::new(&recipe.build(), workload, lending(recipe)).engine();
    let texts = [token_ids(1), token_ids(50)];
    let alone = texts.each_ref().map(|text| {
        engine.prefill(&mut Sequence::default(), text).unwrap();
        engine.last_logits().unwrap().to_vec()
    });
    let mut sequences = [(); 2].map(|()| Sequence::default());
    let parts = sequences.iter_mut().zip(&texts);
    let parts =
        parts.map(|(sequence, tokens)| Part { sequence, tokens, purpose: Purpose::Prefill });
    engine.shared_pass(&mut Vec::from_iter(parts)).unwrap();
    for (row, alone) in [0, 50].into_iter().zip(alone) {
        assert_same_bits(engine.logits(row..row + 1).unwrap(), &alone, "in a long pass");
    }
}
