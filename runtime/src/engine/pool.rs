//! Where each sequence's state lies: its recurrent state, and its run of the KV pool.
//!
//! Runs lie end to end, so kernels need no page table, and all that is unfilled is at the top, where it
//! can be lent. When one grows into the next, those above it move. That copies KV once in a thousand
//! tokens, each of which reads it.

use lodger_buffers::{Demand, PAGE, Workload};
use lodger_model::Tokens;

use crate::device::Seat;
use crate::sequence::Claim;

/// The pages that a run may grow by before another has to move.
const SLACK: usize = 4;

#[derive(Clone, Copy)]
struct Run {
    claim: Claim,
    seat: Seat,
    /// The positions that have content.
    filled: usize,
    /// The pages that it needs.
    pages: usize,
    /// When it was last wanted.
    used: u64,
}

/// What one sequence asks of the pool.
#[derive(Clone, Copy)]
pub(super) struct Want {
    pub claim: Claim,
    /// The first positions, whose content must stay.
    pub kept: usize,
    /// Those that it is about to have content for.
    pub filled: usize,
    pub pages: usize,
}

/// A copy that has to be made on the device.
#[derive(Debug, PartialEq)]
pub(super) enum Move {
    Recurrent { from: usize, to: usize },
    Kv { from: Seat, to: Seat, positions: usize },
}

pub(super) struct Pool {
    /// In the order in which they lie.
    runs: Vec<Run>,
    seats: usize,
    pages: usize,
    /// Whether gaps are closed even when nothing needs them, since only the top can be lent.
    pub lends: bool,
    has_gaps: bool,
    clock: u64,
}

impl Pool {
    pub fn new(workload: &Workload, lends: bool) -> Self {
        let (seats, pages) = (workload.parallel, workload.pool().div_ceil(PAGE));
        Self { runs: Vec::with_capacity(seats), seats, pages, lends, has_gaps: false, clock: 0 }
    }

    pub fn seat(&self, claim: Option<Claim>) -> Option<Seat> {
        self.runs.iter().find(|run| Some(run.claim) == claim).map(|run| run.seat)
    }

    /// That of a pass of these `rows`.
    pub fn demand(&self, rows: usize) -> Demand {
        let end = self.runs.last().map_or(0, |run| run.seat.start + run.filled);
        let states = self.runs.iter().map(|run| run.seat.state + 1).max().unwrap_or(1);
        Demand { rows: Tokens(rows as u32), end: Tokens(end as u32), states }
    }

    pub fn clear(&mut self) {
        self.runs.clear();
    }

    /// Lets a sequence keep no more than `filled` positions in so many `pages`. With none, it loses its seat.
    pub fn shrink(&mut self, claim: Option<Claim>, filled: usize, pages: usize) {
        let Some(index) = self.runs.iter().position(|run| Some(run.claim) == claim) else { return };
        let run = &mut self.runs[index];
        self.has_gaps |= filled == 0 || run.pages > pages + SLACK;
        (run.filled, run.pages) = (run.filled.min(filled), run.pages.min(pages));
        if filled == 0 {
            self.runs.remove(index);
        }
    }

    /// Meets all the `wants`, at the cost of the sequences that were wanted longest ago. Gives the copies
    /// to make, in order, or `None` if they do not fit together.
    pub fn arrange(&mut self, wants: &[Want]) -> Option<Vec<Move>> {
        if wants.len() > self.seats || wants.iter().map(|it| it.pages).sum::<usize>() > self.pages {
            return None;
        }
        self.clock += 1;
        let (used, mut newcomers) = (self.clock, (0, 0));
        for &Want { claim, kept, pages, .. } in wants {
            self.shrink(Some(claim), kept, pages);
            match self.runs.iter_mut().find(|run| run.claim == claim) {
                Some(run) => *run = Run { filled: kept, pages, used, ..*run },
                None => newcomers = (newcomers.0 + 1, newcomers.1 + pages),
            }
        }
        while self.runs.len() + newcomers.0 > self.seats || self.taken() + newcomers.1 > self.pages
        {
            self.shrink(self.runs.iter().min_by_key(|run| run.used).map(|run| run.claim), 0, 0);
        }
        for &Want { claim, pages, .. } in wants.iter().filter(|want| want.kept == 0) {
            let start =
                self.runs.last().map_or(0, |run| run.seat.start + (run.pages + SLACK) * PAGE);
            let seat = Seat { state: self.free_state(), start };
            self.runs.push(Run { claim, seat, filled: 0, pages, used });
        }
        let is_untidy = std::mem::take(&mut self.has_gaps) && self.lends;
        let moves = if is_untidy || self.overlaps() { self.pack() } else { Vec::new() };
        for run in &mut self.runs {
            run.filled =
                wants.iter().find(|it| it.claim == run.claim).map_or(run.filled, |it| it.filled);
        }
        Some(moves)
    }

    fn taken(&self) -> usize {
        self.runs.iter().map(|run| run.pages).sum()
    }

    fn free_state(&self) -> usize {
        let is_taken = |state: &usize| self.runs.iter().any(|run| run.seat.state == *state);
        (0..).take_while(is_taken).count()
    }

    fn overlaps(&self) -> bool {
        let limits = self.runs.iter().skip(1).map(|run| run.seat.start).chain([self.pages * PAGE]);
        self.runs.iter().zip(limits).any(|(run, limit)| run.seat.start + run.pages * PAGE > limit)
    }

    fn pack(&mut self) -> Vec<Move> {
        let slack = SLACK.min((self.pages - self.taken()) / self.runs.len().max(1));
        let (mut moves, mut upwards, mut start) = (Vec::new(), Vec::new(), 0);
        for index in 0..self.runs.len() {
            let Run { seat: from, filled: positions, pages, .. } = self.runs[index];
            let state = if self.lends && from.state >= self.runs.len() {
                self.free_state()
            } else {
                from.state
            };
            let to = Seat { state, start };
            if positions > 0 {
                moves.extend(
                    (state != from.state)
                        .then_some(Move::Recurrent { from: from.state, to: state }),
                );
                let list = if start < from.start { &mut moves } else { &mut upwards };
                list.extend((start != from.start).then_some(Move::Kv { from, to, positions }));
            }
            self.runs[index].seat = to;
            start += (pages + slack) * PAGE;
        }
        moves.extend(upwards.into_iter().rev());
        moves
    }
}

#[test]
fn whatever_grows_comes_and_goes_every_seated_sequence_keeps_its_content() {
    let causal = Workload::causal(Tokens(24 * PAGE as u32), lodger_model::KvType::F16, Tokens(1));
    let (mut rng, mut moved) = (fastrand::Rng::with_seed(1), 0);
    for lends in [false, true] {
        let mut pool = Pool::new(&Workload { parallel: 4, ..causal }, lends);
        let mut held = [(); 6].map(|()| (Claim::fresh(), 0));
        let (mut kv, mut states) = ([None; 24], [None; 4]);
        for _ in 0..3000 {
            let (claim, pages) = &mut held[rng.usize(..6)];
            let kept =
                if pool.seat(Some(*claim)).is_none() || rng.u8(..6) == 0 { 0 } else { *pages };
            *pages = (kept + rng.usize(1..7)).min(24);
            let want =
                Want { claim: *claim, kept: kept * PAGE, filled: *pages * PAGE, pages: *pages };
            for step in pool.arrange(&[want]).unwrap().into_iter().inspect(|_| moved += 1) {
                match step {
                    Move::Recurrent { from, to } => states[to] = states[from],
                    Move::Kv { from, to, positions } => {
                        kv.copy_within(
                            from.start / PAGE..(from.start + positions) / PAGE,
                            to.start / PAGE,
                        );
                    }
                }
            }
            let Seat { state, start } = pool.seat(Some(*claim)).unwrap();
            (kept..*pages).for_each(|page| kv[start / PAGE + page] = Some((*claim, page)));
            states[state] = if kept == 0 { Some(*claim) } else { states[state] };

            for (claim, pages) in held {
                let Some(Seat { state, start }) = pool.seat(Some(claim)) else { continue };
                assert_eq!(states[state], Some(claim));
                assert!((0..pages).all(|page| kv[start / PAGE + page] == Some((claim, page))));
            }
            let Demand { end, states, .. } = pool.demand(1);
            let most = (pool.taken() + (pool.runs.len() - 1) * SLACK) * PAGE;
            assert!(!lends || states == pool.runs.len() && end.get() <= most, "{end} of {most}");
        }
    }
    assert!(moved > 1000);
}
