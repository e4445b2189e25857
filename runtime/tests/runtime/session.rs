//! A session reads only what it must, and answers as if it had read everything afresh.

use lodger_gguf::{Bytes, TokenId};
use lodger_model::Spec;
use lodger_planner::{Decode, KvType, Placement, StateSize, Tokens, Workload};
use lodger_runtime::{
    Decoding, Event, Finish, Generation, Listener, PromptCache, Reply, Request, Sampling, Session,
    TokenMask,
};

use crate::support::{Loadable, Recipe, assert_same_bits, logits_and_drafts, token_ids};

const WORKLOAD: Workload = Workload::causal(Tokens(1100), KvType::F16, Tokens(64));
const AMPLE: Bytes = Bytes::mib(64);
/// Stands for the token that starts a turn.
const TURN: TokenId = TokenId(0);

fn on_cpu(recipe: Recipe) -> Loadable {
    Loadable::new(&recipe.build(), workload(recipe), Placement::Cpu)
}

fn workload(recipe: Recipe) -> Workload {
    let draft_layer = recipe.has_draft_layer;
    Workload { tentative: Tokens(3 * u32::from(draft_layer)), draft_layer, ..WORKLOAD }
}

fn session(model: &Loadable, limit: Bytes) -> Session {
    Session::new(model.engine(), PromptCache::new(limit))
}

fn state_size(model: &Loadable) -> StateSize {
    StateSize::of(&Spec::of(&model.file).unwrap().network.unwrap(), &WORKLOAD)
}

fn turn(rng: &mut fastrand::Rng, length: usize) -> Vec<TokenId> {
    [TURN].into_iter().chain((0..length).map(|_| TokenId(rng.u32(1..96)))).collect()
}

fn turn_starts(prompt: &[TokenId]) -> Vec<Tokens> {
    (1..prompt.len()).filter(|&at| prompt[at] == TURN).map(|at| Tokens(at as u32)).collect()
}

/// Leaves once it has heard of this many steps. Its mask keeps the model from starting a turn.
struct Patience(usize, TokenMask);

impl Listener for Patience {
    fn hear(&mut self, _: Event, session: &Session) {
        let usage = session.cache().usage();
        assert!(usage.used <= usage.limit, "{usage:?}");
        self.0 -= 1;
    }

    fn allowed(&mut self) -> Option<&TokenMask> {
        Some(&self.1)
    }

    fn has_left(&self) -> bool {
        self.0 == 0
    }
}

fn request(prompt: &[TokenId], limit: u32) -> Request<'_> {
    let sampling = Sampling { presence_penalty: 5.0, ..Sampling::GREEDY };
    let (limit, decoding) = (Tokens(limit), Decoding::by(Decode::Causal));
    Request {
        prompt,
        turns: &[],
        limit,
        stop: &[],
        think_end: None,
        sampling,
        bias: &[],
        logprobs: None,
        decoding,
    }
}

fn ask(session: &mut Session, prompt: &[TokenId], limit: u32, steps: usize) -> Reply {
    let request = Request { turns: &turn_starts(prompt), ..request(prompt, limit) };
    session.reply(request, &mut Patience(steps, TokenMask::barring([TURN]))).unwrap()
}

/// The logits that follow `prompt`, and the tokens that were not read for them.
fn logits(session: &mut Session, prompt: &[TokenId]) -> (Vec<f32>, usize) {
    let reply = ask(session, prompt, 0, usize::MAX);
    assert_eq!(reply.cached.get() + reply.prefilled.get(), prompt.len());
    let (engine, sequence) = session.engine_and_sequence().unwrap();
    (logits_and_drafts(engine, sequence), reply.cached.get())
}

fn cold(model: &Loadable, prompt: &[TokenId]) -> Vec<f32> {
    let mut engine = model.solo();
    prompt.chunks(WORKLOAD.batch.get()).for_each(|batch| _ = engine.prefill(batch).unwrap());
    logits_and_drafts(&mut engine.engine, &engine.sequence)
}

/// Plays twenty turns of an agent's conversation, and has `check` judge each prompt's logits.
/// Half way, the engine gives way to one for the `second` plan.
fn play_an_agent(first: &Loadable, second: &Loadable, mut check: impl FnMut(&[TokenId], &[f32])) {
    let (mut rng, mut session) = (fastrand::Rng::with_seed(1), session(first, AMPLE));
    let (mut history, mut known) = (turn(&mut rng, 150), Vec::<Vec<TokenId>>::new());
    let mut answer = |session: &mut Session, prompt: &[TokenId]| {
        let shared = |text: &Vec<_>| text.iter().zip(prompt).take_while(|(a, b)| a == b).count();
        let first_change = known.iter().map(shared).max().unwrap_or(0);
        let boundary = turn_starts(prompt).into_iter().rfind(|start| start.get() < first_change);
        let (found, cached) = logits(session, prompt);
        assert!(
            (boundary.unwrap_or_default().get()..=first_change).contains(&cached),
            "{cached} of {first_change}"
        );
        check(prompt, &found);
        let reply = ask(session, prompt, 6, usize::MAX).tokens;
        known.push([prompt, &reply].concat());
        reply
    };
    let opening = [TURN, TokenId(7), TokenId(8)];
    for number in 0..20 {
        let mut prompt = [history.clone(), turn(&mut rng, 12), opening.to_vec()].concat();
        let mut reply = answer(&mut session, &prompt);
        if number % 4 == 1 {
            let edited = prompt.len() - 8;
            prompt[edited].0 = prompt[edited].0 % 95 + 1;
            reply = answer(&mut session, &prompt);
        }
        if number % 5 == 2 {
            let system = if number % 2 == 0 { history[..151].to_vec() } else { turn(&mut rng, 9) };
            answer(&mut session, &[system, turn(&mut rng, 9), opening.to_vec()].concat());
        }
        if number == 10 {
            let kept = session.unload();
            session = Session::new(second.engine(), kept);
        }
        let drops_reasoning = number % 3 == 0;
        history =
            [prompt, reply.split_off(if drops_reasoning { reply.len() / 2 } else { 0 })].concat();
    }
    assert!(history.len() > 512, "the conversation fills only {} positions", history.len());
}

#[test]
fn an_agent_gets_a_cold_runs_bits_from_the_last_turn_that_it_left_alone() {
    for recipe in [Recipe::RAGGED_CLOVER, Recipe::GRANITE, Recipe::QWEN4, Recipe::DENSE_QWEN] {
        let model = on_cpu(recipe);
        play_an_agent(&model, &model, |prompt, found| {
            assert_same_bits(found, &cold(&model, prompt), "a turn")
        });
    }
}

#[cfg(not(target_os = "macos"))]
#[test]
fn so_it_does_on_a_gpu_that_lends_its_kv_to_experts_and_then_has_less_room() {
    let divergence = |expected: &[f32], found: &[f32]| {
        let [p, q] = [expected, found].map(|logits| {
            let total = logits.iter().map(|&logit| f64::from(logit).exp()).sum::<f64>().ln();
            Vec::from_iter(logits.iter().map(|&logit| f64::from(logit) - total))
        });
        p.iter().zip(q).map(|(p, q)| p.exp() * (p - q)).sum::<f64>()
    };
    let recipe =
        Recipe { attention: [2, 1, 64, 16], recurrent: &[true, false], ..Recipe::RAGGED_CLOVER };
    let (file, most_experts) = (recipe.build(), recipe.total_experts());
    let gpu = |cached_experts| {
        Loadable::new(&file, WORKLOAD, Placement::Gpu { cached_experts, most_experts })
    };
    let (reference, first, second) = (on_cpu(recipe), gpu(2), gpu(0));
    let held = first.engine().experts_in_vram().unwrap().concat();
    assert!(held.into_iter().filter(|&is_held| is_held).count() > 2, "nothing is lent");
    play_an_agent(&first, &second, |prompt, found| {
        let kl = divergence(&cold(&reference, prompt), found);
        assert!(kl < 1e-4, "a KL of {kl} at {} tokens", prompt.len());
    });
}

#[cfg(not(target_os = "macos"))]
#[test]
fn conversations_move_between_a_gpu_and_the_cpu() {
    let clover =
        Recipe { attention: [4, 2, 32, 8], recurrent: &[true, false], ..Recipe::RAGGED_CLOVER };
    for (recipe, kv) in
        [(clover, KvType::F32), (clover, KvType::Q8_0), (Recipe::QWEN4, KvType::Q8_0)]
    {
        let file = recipe.build();
        // The last split of the CPU's cache is a short one, and short passes are exact on a GPU.
        let workload = Workload { context: Tokens(300), batch: Tokens(32), kv, ..workload(recipe) };
        let [cpu, gpu] = [Placement::Cpu, Placement::Gpu { cached_experts: 1, most_experts: 1 }]
            .map(|placement| Loadable::new(&file, workload, placement));
        let (text, mut kept) =
            (turn(&mut fastrand::Rng::with_seed(2), 290), PromptCache::new(AMPLE));
        for (model, length, reused) in [(&cpu, 270, 0), (&gpu, 280, 270), (&cpu, 290, 280)] {
            let mut session = Session::new(model.engine(), kept);
            let (found, cached) = logits(&mut session, &text[..length]);
            assert_eq!(cached, reused);
            assert_same_bits(
                &found,
                &logits(&mut self::session(&cpu, AMPLE), &text[..length]).0,
                "moved",
            );
            kept = session.unload();
        }
    }
}

#[test]
#[ignore = "slow; .ci/run runs it"]
fn any_mix_of_edits_leaving_and_unloading_stays_exact_and_within_the_limit() {
    for recipe in [Recipe::RAGGED_CLOVER, Recipe::GRANITE] {
        let model = on_cpu(recipe);
        let size = state_size(&model);
        let reused = [0, 1, 3, 12].map(|share| {
            let limit = (size.recurrent + size.kv(Tokens(300))) * share;
            let (mut rng, mut session) = (fastrand::Rng::with_seed(6), session(&model, limit));
            let (mut texts, mut reused) = (vec![Vec::new()], 0);
            for _ in 0..40 {
                let base: &Vec<_> = &texts[texts.len() - 1 - rng.usize(..texts.len().min(5))];
                let kept = if rng.bool() { base.len() } else { rng.usize(..=base.len()) };
                let length = [0, 3, 255 - kept % 256, 140][rng.usize(..4)];
                let prompt = [&base[..kept.min(800)], &turn(&mut rng, length)].concat();
                match rng.u8(..8) {
                    0 => session = Session::new(model.engine(), session.unload()),
                    1 => session = Session::new(model.engine(), session.abandon()),
                    2 => _ = ask(&mut session, &prompt, 9, rng.usize(..4)),
                    _ => {}
                }
                let (found, cached) = logits(&mut session, &prompt);
                assert_same_bits(&found, &cold(&model, &prompt), &format!("a limit of {limit}"));
                reused += cached;
                texts.push(prompt);
            }
            reused
        });
        assert!(reused[3] > reused[1] && reused[3] > reused[0] + 1000, "{reused:?}");
    }
}

#[test]
fn many_side_requests_do_not_push_out_the_main_conversation() {
    for recipe in [Recipe::RAGGED_CLOVER, Recipe::GRANITE] {
        let (model, mut rng) = (on_cpu(recipe), fastrand::Rng::with_seed(3));
        let size = state_size(&model);
        let mut session = session(&model, size.recurrent * 5 + size.kv(Tokens(1200)));
        let main = Vec::from_iter((0..10).flat_map(|_| turn(&mut rng, 99)));
        logits(&mut session, &main);
        for _ in 0..16 {
            logits(&mut session, &[turn(&mut rng, 9), turn(&mut rng, 9)].concat());
        }
        assert!(session.cache().usage().checkpoints < 16, "nothing had to go");
        assert_eq!(logits(&mut session, &[main, turn(&mut rng, 3)].concat()).1, 1000);
    }
}

#[test]
fn a_long_text_without_turns_is_kept_at_intervals_and_where_it_forked() {
    let recipe = Recipe { recurrent: &[true, false], ..Recipe::RAGGED_CLOVER };
    let workload = Workload { context: Tokens(9000), batch: Tokens(512), ..WORKLOAD };
    let mut session = session(&Loadable::new(&recipe.build(), workload, Placement::Cpu), AMPLE);
    let mut text = turn(&mut fastrand::Rng::with_seed(4), 8900);
    let reused = [97, 98, 99].map(|edit| {
        text[8800] = TokenId(edit);
        logits(&mut session, &text).1
    });
    assert_eq!(reused, [0, 8192, 8800]);
}

#[test]
fn a_reply_ends_at_the_context_or_within_a_pass_of_its_listener_leaving() {
    let (mut session, prompt) = (
        session(&on_cpu(Recipe::RAGGED_CLOVER), AMPLE),
        turn(&mut fastrand::Rng::with_seed(5), 1096),
    );
    for (steps, cached, read) in [(0, 0, 0), (2, 0, 128), (1, 128, 64)] {
        let left = ask(&mut session, &prompt, 100, steps);
        assert_eq!(
            (left.finish, left.cached.0, left.prefilled.0),
            (Finish::Interrupted, cached, read)
        );
    }
    let full = ask(&mut session, &prompt, 100, usize::MAX);
    assert_eq!((full.finish, full.cached.0, full.tokens.len()), (Finish::ContextFull, 192, 4));
    let cut = ask(&mut session, &token_ids(1), 100, 4);
    assert_eq!((cut.finish, cut.tokens.len()), (Finish::Interrupted, 3));
}

#[test]
fn a_step_is_one_pass_and_a_reply_that_has_lost_its_sequence_goes_on() {
    let (model, prompt) = (on_cpu(Recipe::RAGGED_CLOVER), token_ids(100));
    let expected = session(&model, AMPLE).reply(request(&prompt, 3), &mut |_| {}).unwrap().tokens;
    let mut session = session(&model, AMPLE);
    let mut generation = Generation::new(&session, request(&prompt, 3)).unwrap();
    // Two batches, the second of which gives a token, and then a round for each of the others. To come
    // back from the prompt cache takes a step too.
    let steps = [false, false, true, false, false].map(|is_overtaken| {
        if is_overtaken {
            session.reply(request(&prompt[1..], 3), &mut |_| {}).unwrap();
        }
        session.step(&mut [(&mut generation, &mut |_| {})]).unwrap();
        generation.reply().map(|reply| reply.tokens.clone())
    });
    assert_eq!(steps, [None, None, None, None, Some(expected)]);
}

#[test]
fn conversations_that_do_not_fit_the_pool_together_lose_no_more_to_a_second_seat_than_without_it() {
    for recipe in [Recipe::RAGGED_CLOVER, Recipe::GRANITE] {
        let mut rng = fastrand::Rng::with_seed(7);
        let [first, second] = [(); 2].map(|()| turn(&mut rng, 700));
        let compacted = [&first[..300], &turn(&mut rng, 400)].concat();
        let texts = [&first, &second, &first, &second, &first, &compacted];
        for tokens in [400, 1200] {
            let [alone, seated] = [1, 4].map(|parallel| {
                let model = Loadable::new(
                    &recipe.build(),
                    Workload { parallel, ..WORKLOAD },
                    Placement::Cpu,
                );
                let size = state_size(&model);
                let mut session = session(&model, size.recurrent * 4 + size.kv(Tokens(tokens)));
                let mut longer = |(text, more): (&Vec<_>, usize)| {
                    logits(&mut session, &[text, &[TURN; 6][..more]].concat()).1
                };
                Vec::from_iter(texts.into_iter().zip(0..).map(&mut longer))
            });
            assert_eq!(seated, alone);
            assert!(tokens == 400 || alone[2] >= 700, "{alone:?}");
        }
    }
}
