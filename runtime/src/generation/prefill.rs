//! Running a prompt in batches, with pauses for checkpoints.
//!
//! Each pause ends a pass early. That costs most on a GPU, where every large pass brings the
//! experts in RAM across PCIe, so a long prompt there pauses only at its last few turns.

use std::collections::BTreeSet;
use std::ops::Range;

use lodger_model::Tokens;

use super::step::Step;
use crate::{Result, Session};

/// The longest stretch without a checkpoint, give or take a pass.
const INTERVAL: usize = 8192;
const LAST_TURNS_ON_GPU: usize = 4;
const LAST_TURNS_ON_CPU: usize = 48;
/// A fork nearer than this to a checkpoint is not worth one of its own.
const FAR: usize = 256;

#[derive(Default)]
pub(super) struct Prefill {
    /// Where the prompt's turns start.
    turns: Vec<Tokens>,
    pauses: BTreeSet<usize>,
    /// Where the prompt left all that was run before, if that is worth a checkpoint.
    fork: Option<usize>,
    /// Where the last checkpoint was made; `None` if the cache has room for none.
    marked: Option<usize>,
}

impl Prefill {
    pub fn new(turns: &[Tokens]) -> Self {
        Self { turns: turns.to_vec(), ..Self::default() }
    }

    /// Plans the pauses of a reply that has been given its first sequence. One that `hurries` makes none
    /// in what fits a pass, if that changes no bit.
    pub fn plan(&mut self, step: &Step, fork: usize, hurries: bool) {
        let (Session { engine, cache, .. }, start) = (&*step.session, step.position());
        let (positions, capacity) =
            (start..step.partial.prompt_length, cache.capacity(engine.state_size()));
        let is_short = positions.len() <= engine.workload().batch.get().min(engine.exact_rows());
        let (on_gpu, has_disk) = (engine.is_on_gpu(), cache.has_disk());
        self.pauses =
            Ahead { positions, turns: &self.turns, fork, capacity, on_gpu, has_disk }.pauses();
        self.pauses.retain(|&pause| pause == start || !(hurries && is_short));
        self.fork = Some(fork).filter(|fork| self.pauses.contains(fork));
        self.marked = (capacity > 0).then_some(start);
    }

    /// The positions of the next pass, on the way to `goal`. They do not depend on who shares it.
    pub fn piece(&self, step: &Step, goal: usize) -> Range<usize> {
        let (engine, start, prompt) =
            (&step.session.engine, step.position(), step.partial.prompt_length);
        // A reply that is prefilled again must get the bits that it was decoded with.
        let part = if start < prompt { prompt } else { start.saturating_add(engine.exact_rows()) };
        let pause = self.pauses.range(start + 1..).next().map_or(part, |&pause| pause);
        start..pause.min(goal).min(start + engine.workload().batch.get())
    }

    /// How far into its first `length` tokens a checkpoint will lead, at the least.
    pub fn last_checkpoint(&self, length: usize) -> usize {
        let pause = self.pauses.range(..=length).next_back().copied().unwrap_or(0);
        pause.max(length.saturating_sub(INTERVAL))
    }

    /// Makes the checkpoint that is due before that pass, if one is.
    pub fn pause(&mut self, step: &mut Step) -> Result<()> {
        let (start, Session { engine, lives, cache, .. }) = (step.position(), &mut *step.session);
        if self.pauses.contains(&start) || self.marked.is_some_and(|at| start >= at + INTERVAL) {
            cache.mark(engine, &lives[step.live], None)?;
            self.marked = Some(start);
        }
        Ok(())
    }

    /// Has the disk keep what has been prefilled of the prompt, and what other prompts are likely to start with.
    pub fn store(&self, step: &mut Step) {
        let Session { engine, lives, cache, .. } = step.session;
        let milestones =
            Vec::from_iter(self.fork.into_iter().chain(self.turns.first().map(|it| it.get())));
        cache.store(engine.state_size(), lives[step.live].tokens(), &milestones);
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
    /// With one, the very same prompt may come again after a restart.
    has_disk: bool,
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
        let last_turn = turns().next_back();
        let is_far = self.positions.end >= last_turn.unwrap_or(0).max(self.positions.start) + FAR;
        let last_token = (self.has_disk && is_far).then(|| self.positions.end - 1);
        let by_need = last_turn
            .into_iter()
            .chain(last_token)
            .chain(system_prompt)
            .chain(before_fork)
            .chain(fork);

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
        Vec::from_iter(
            Ahead { positions, turns: &turns, fork, capacity, on_gpu: true, has_disk: false }
                .pauses(),
        )
    };
    assert_eq!(pauses(0..9005, 0, 99), [1000, 6000, 7000, 8000, 9000]);
    assert_eq!(pauses(0..9005, 3700, 99), [1000, 3000, 3700, 6000, 7000, 8000, 9000]);
    assert_eq!(pauses(0..9005, 0, 3), [1000, 8000, 9000]);
    assert_eq!(pauses(7998..9005, 7998, 99), [8000, 9000]);
    assert_eq!(pauses(0..9005, 0, 0), [0; 0]);
}
