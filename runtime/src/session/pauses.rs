//! Where the reading of a prompt pauses for a checkpoint.
//!
//! Each pause ends a pass early. That costs most on a card, where every large pass brings the
//! experts in RAM across the link, so a long prompt there pauses only at its last few turns.

use std::collections::BTreeSet;
use std::ops::Range;

use lodger_planner::Tokens;

/// The longest stretch without a checkpoint, give or take a pass.
pub(super) const INTERVAL: usize = 8192;
const LAST_TURNS_ON_CARD: usize = 4;
const LAST_TURNS_ON_CPU: usize = 48;
/// A fork nearer than this to a checkpoint is not worth one of its own.
const FAR: usize = 256;

/// What is about to be read.
pub(super) struct Reading<'a> {
    /// The positions.
    pub unread: Range<usize>,
    /// Where turns start, in order.
    pub turns: &'a [Tokens],
    /// Where the prompt leaves all that was read before. The next may well leave it there too.
    pub fork: usize,
    /// How many checkpoints the cache has room for.
    pub capacity: usize,
    pub on_card: bool,
}

impl Reading<'_> {
    pub fn pauses(&self) -> BTreeSet<usize> {
        let turns = || self.turns.iter().map(|turn| turn.get());
        let system_prompt = turns().next();
        let latest =
            turns().rev().take(if self.on_card { LAST_TURNS_ON_CARD } else { LAST_TURNS_ON_CPU });
        let before_fork =
            turns().filter(|&turn| turn <= self.fork).chain([self.unread.start]).max();
        let fork = before_fork.filter(|&turn| self.fork >= turn + FAR).map(|_| self.fork);
        let by_need =
            turns().next_back().into_iter().chain(system_prompt).chain(before_fork).chain(fork);

        let mut pauses = BTreeSet::new();
        for pause in by_need.chain(latest) {
            // Where reading starts, only a turn is worth a checkpoint.
            let is_due = pause > self.unread.start || turns().any(|turn| turn == pause && turn > 0);
            if is_due && self.unread.contains(&pause) && pauses.len() < self.capacity {
                pauses.insert(pause);
            }
        }
        pauses
    }
}

#[test]
fn a_card_pauses_at_the_system_prompt_the_fork_and_the_last_turns() {
    let turns = Vec::from_iter((1..=9).map(|turn| Tokens(turn * 1000)));
    let pauses = |unread, fork, capacity| {
        Vec::from_iter(Reading { unread, turns: &turns, fork, capacity, on_card: true }.pauses())
    };
    assert_eq!(pauses(0..9005, 0, 99), [1000, 6000, 7000, 8000, 9000]);
    assert_eq!(pauses(0..9005, 3700, 99), [1000, 3000, 3700, 6000, 7000, 8000, 9000]);
    assert_eq!(pauses(0..9005, 0, 3), [1000, 8000, 9000]);
    assert_eq!(pauses(7998..9005, 7998, 99), [8000, 9000]);
    assert_eq!(pauses(0..9005, 0, 0), [0; 0]);
}
