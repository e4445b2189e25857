//! The engine's own promises, which no command shows.

use std::sync::Mutex;

use lodger_gguf::TokenId;
use lodger_planner::{KvType, Tokens, Workload};
use lodger_runtime::{Commit, Engine, Error, Progress, Sequence};

use crate::support::{Loadable, Place, Recipe, assert_same_bits, last_logits, token_ids as tokens};

const WORKLOAD: Workload = Workload {
    context: Tokens(48),
    kv: KvType::F16,
    batch: Tokens(8),
    tentative: Tokens(6),
    draft_layer: false,
    parallel: 1,
};

fn loadable(recipe: Recipe, place: Place) -> Loadable {
    Loadable::new(&recipe.build(), WORKLOAD, place.placement())
}

#[test]
fn a_partial_commit_leaves_the_state_of_just_those_tokens() {
    let (recipe, text) = (Recipe::RAGGED_CLOVER, tokens(14));
    let (prefix, draft, next) = (&text[..5], &text[5..11], &text[11..]);
    for place in Place::all(recipe.total_experts()) {
        let model = loadable(recipe, place);
        let (mut drafting, mut plain) = (model.solo(), model.solo());
        for kept in [0, 1, 4, 6] {
            for engine in [&mut drafting, &mut plain] {
                assert_eq!(engine.rewind(Tokens(0)), Tokens(0));
                engine.pass(prefix, Commit::Now).unwrap();
            }
            drafting.pass(draft, Commit::Later).unwrap();
            assert_eq!(drafting.sequence.position(), Tokens(5));
            if kept > 0 {
                let expected = last_logits(&mut plain, &draft[..kept], Commit::Now);
                assert_same_bits(
                    drafting.logits(kept - 1..kept).unwrap(),
                    &expected,
                    "the draft's own logits",
                );
            }
            drafting.commit(Tokens(kept as u32)).unwrap();
            let [found, expected] =
                [&mut drafting, &mut plain].map(|engine| last_logits(engine, next, Commit::Now));
            assert_same_bits(&found, &expected, &format!("{kept} kept on {place:?}"));
        }
    }
}

#[test]
fn prefill_gives_the_last_logits_and_the_state_of_a_full_pass() {
    let text = tokens(19);
    for recipe in [Recipe::RAGGED_CLOVER, Recipe::WIDE_QWEN, Recipe::GRANITE] {
        for place in Place::all(recipe.total_experts()) {
            let saves = matches!(place, Place::Cpu) && recipe.recurrent.ends_with(&[false]);
            let model = loadable(recipe, place);
            let (mut reading, mut passing) = (model.solo(), model.solo());
            for part in [&text[..8], &text[8..10], &text[10..11], &text[11..]] {
                let (read, last) = (reading.prefill(part).unwrap(), part.len() - 1);
                let passed = passing.pass(part, Commit::Now).unwrap();
                assert_same_bits(
                    reading.logits(last..last + 1).unwrap(),
                    passing.logits(last..last + 1).unwrap(),
                    &format!("{} tokens on {place:?}", part.len()),
                );
                assert_eq!(read.total < passed.total, saves && last > 0);
                assert_eq!(matches!(reading.logits(0..1), Err(Error::Misuse(_))), last > 0);
            }
        }
    }
}

#[test]
fn a_sequence_that_has_lost_its_state_is_refused_until_it_starts_again() {
    let text = tokens(12);
    for recipe in [Recipe::RAGGED_CLOVER, Recipe::GRANITE] {
        let model = loadable(recipe, Place::Cpu);
        let (mut solo, mut elsewhere, mut other) =
            (model.solo(), model.solo(), Sequence::default());
        let expected = last_logits(&mut elsewhere, &text[..8], Commit::Now);
        solo.pass(&text[8..], Commit::Now).unwrap();
        assert_eq!(solo.sequence.tokens(), &text[8..]);

        solo.engine.pass(&mut other, &text[..4], Commit::Later).unwrap();
        assert!(matches!(solo.commit(Tokens(1)), Err(Error::Misuse(_))));
        assert!(matches!(solo.pass(&text[..1], Commit::Now), Err(Error::StateLost)));
        solo.engine.commit(&mut other, Tokens(3)).unwrap();
        assert_eq!(other.tokens(), &text[..3]);
        let stranger = elsewhere.engine.pass(&mut other, &text[..1], Commit::Now);
        assert!(matches!(stranger, Err(Error::StateLost)));

        solo.rewind(Tokens(0));
        assert_same_bits(&last_logits(&mut solo, &text[..8], Commit::Now), &expected, "afresh");
    }
}

#[test]
fn loading_reports_every_weight_once() {
    for place in Place::all(Recipe::WIDE_QWEN.total_experts()) {
        let (model, seen) =
            (loadable(Recipe::WIDE_QWEN, place), Mutex::new(Vec::<Progress>::new()));
        Engine::load_warm(model.file.clone(), &model.plan, model.hardware, None, &|step| {
            seen.lock().unwrap().push(step)
        })
        .unwrap();
        let last = seen.into_inner().unwrap().into_iter().max_by_key(|step| step.loaded).unwrap();
        let weights =
            model.file.tensors().iter().filter(|tensor| tensor.name != "token_embd.weight");
        assert_eq!([last.loaded, last.total], [weights.map(|tensor| tensor.bytes()).sum(); 2]);
    }
}

#[test]
fn impossible_calls_are_errors_and_change_nothing() {
    let mut model = loadable(Recipe::RAGGED_CLOVER, Place::Cpu);
    let (mut engine, text) = (model.solo(), tokens(9));
    assert!(matches!(engine.logits(0..1), Err(Error::Misuse(_))));
    for (tokens, commit) in
        [(&text[..0], Commit::Now), (&text[..9], Commit::Now), (&text[..7], Commit::Later)]
    {
        assert!(matches!(engine.pass(tokens, commit), Err(Error::Misuse(_))));
    }
    assert!(matches!(engine.pass(&[TokenId(101)], Commit::Now), Err(Error::UnknownToken { .. })));
    assert_same_bits(
        &last_logits(&mut engine, &text[..8], Commit::Now),
        &last_logits(&mut model.solo(), &text[..8], Commit::Now),
        "after errors",
    );
    assert!(matches!(engine.logits(8..9), Err(Error::Misuse(_))));
    assert!(matches!(engine.commit(Tokens(1)), Err(Error::Misuse(_))));
    (0..5).for_each(|_| _ = engine.pass(&text[..8], Commit::Now).unwrap());
    assert!(matches!(
        engine.pass(&text[..1], Commit::Now),
        Err(Error::ContextFull { needed: 49, .. })
    ));

    model.plan.workload.batch = Tokens(9);
    assert!(matches!(
        Engine::load(model.file, &model.plan, model.hardware),
        Err(Error::WrongPlan(_))
    ));
}
