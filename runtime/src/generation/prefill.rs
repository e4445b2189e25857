//! Running a prompt in batches, with pauses for checkpoints.
//!
//! Each pause ends a pass early. That costs most on a GPU, where every large pass brings the
//! experts in RAM across PCIe, so a long prompt there pauses only at its last few turns.

use std::collections::BTreeSet;
use std::ops::Range;

use lodger_model::Tokens;

use super::reply::{Event, Request};
use super::step::Step;
use crate::{Result, Session};

/// The longest stretch without a checkpoint, give or take a pass.
const INTERVAL: usize = 8192;
const LAST_TURNS_ON_GPU: usize = 4;
const LAST_TURNS_ON_CPU: usize = 48;
/// A fork nearer than this to a checkpoint is not worth one of its own.
const FAR: usize = 256;

pub(super) struct Prefill {
    pauses: BTreeSet<usize>,
    /// Where the last checkpoint was made; `None` if the cache has room for none.
    marked: Option<usize>,
}

impl Prefill {
    /// Has the prompt cache spare it all that it can.
    pub fn resume(session: &mut Session, Request { prompt, turns, .. }: Request) -> Result<Self> {
        let Session { engine, sequence, cache, .. } = session;
        // The last token is always run, since its logits are needed.
        let earlier = &prompt[..prompt.len() - 1];
        let fork = cache.longest_shared(sequence.tokens(), earlier);
        cache.resume(engine, sequence, earlier)?;
        let (positions, capacity) =
            (sequence.position..prompt.len(), cache.capacity(engine.state_size()));
        let pauses =
            Ahead { positions, turns, fork, capacity, on_gpu: engine.is_on_gpu() }.pauses();
        Ok(Self { pauses, marked: (capacity > 0).then_some(sequence.position) })
    }

    /// Runs the next batch, and says whether it was the last.
    pub fn batch(&mut self, Step { session, listener, partial }: &mut Step) -> Result<bool> {
        let (start, length) = (session.sequence.position, partial.text.len());
        if self.pauses.contains(&start) || self.marked.is_some_and(|at| start >= at + INTERVAL) {
            session.cache.mark(&mut session.engine, session.sequence.tokens(), None)?;
            self.marked = Some(start);
        }
        let total = Tokens(length as u32 - partial.cached.0);
        listener.hear(Event::Prefill { done: partial.prefilled, total }, session);

        let Session { engine, sequence, .. } = session;
        let pause = self.pauses.range(start + 1..).next().map_or(length, |&pause| pause);
        let end = pause.min(start + engine.workload().batch.get());
        partial.prefill_experts += engine.prefill(sequence, &partial.text[start..end])?;
        partial.prefilled.0 += (end - start) as u32;
        Ok(end == length)
    }
}

/// What is about to be prefilled.
struct Ahead<'a> {
    positions: Range<usize>,
    /// Where turns start, in order.
    turns: &'a [Tokens],
    /// Where the prompt leaves all that was run before. The next may well leave it there too.
    fork: usize,
    /// How many checkpoints the cache has room for.
    capacity: usize,
    on_gpu: bool,
}

impl Ahead<'_> {
    fn pauses(&self) -> BTreeSet<usize> {
        let turns = || self.turns.iter().map(|turn| turn.get());
        let system_prompt = turns().next();
        let latest =
            turns().rev().take(if self.on_gpu { LAST_TURNS_ON_GPU } else { LAST_TURNS_ON_CPU });
        let before_fork =
            turns().filter(|&turn| turn <= self.fork).chain([self.positions.start]).max();
        let fork = before_fork.filter(|&turn| self.fork >= turn + FAR).map(|_| self.fork);
        let by_need =
            turns().next_back().into_iter().chain(system_prompt).chain(before_fork).chain(fork);

        let mut pauses = BTreeSet::new();
        for pause in by_need.chain(latest) {
            // Where prefill starts, only a turn is worth a checkpoint.
            let is_due =
                pause > self.positions.start || turns().any(|turn| turn == pause && turn > 0);
            if is_due && self.positions.contains(&pause) && pauses.len() < self.capacity {
                pauses.insert(pause);
            }
        }
        pauses
    }
}

#[test]
fn a_gpu_pauses_at_the_system_prompt_the_fork_and_the_last_turns() {
    let turns = Vec::from_iter((1..=9).map(|turn| Tokens(turn * 1000)));
    let pauses = |positions, fork, capacity| {
        Vec::from_iter(Ahead { positions, turns: &turns, fork, capacity, on_gpu: true }.pauses())
    };
    assert_eq!(pauses(0..9005, 0, 99), [1000, 6000, 7000, 8000, 9000]);
    assert_eq!(pauses(0..9005, 3700, 99), [1000, 3000, 3700, 6000, 7000, 8000, 9000]);
    assert_eq!(pauses(0..9005, 0, 3), [1000, 8000, 9000]);
    assert_eq!(pauses(7998..9005, 7998, 99), [8000, 9000]);
    assert_eq!(pauses(0..9005, 0, 0), [0; 0]);
}
