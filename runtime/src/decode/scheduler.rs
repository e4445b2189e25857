//! The draft scheduler: which draft, if any, is worth a round, by how recent rounds went and what
//! they took.
//!
//! Costs are in plain tokens: the time of a round over that of a round without a draft.

use std::time::Duration;

/// The rows of the passes that are tried. They are few, so that a GPU keeps a graph of each.
const WIDTHS: [usize; 9] = [2, 3, 4, 6, 8, 12, 16, 24, 32];
/// A draft must promise this many times the speed of plain tokens, since the figures are rough.
const MARGIN: f64 = 1.2;
/// The same for a draft layer. It gains less, and its rounds are timed so often that the figures are good.
const MTP_MARGIN: f64 = 1.05;
/// The share of the time that may go to own drafts which are not expected to pay.
const EXPLORATION_RATE: f64 = 0.005;
/// What own drafts that paid may put by for those that do not.
const SAVINGS: f64 = 6.0;
/// The rate at which an own draft's tokens pass where it is at its best.
const OPTIMISTIC_ACCEPTANCE: f64 = 0.95;
/// Matches of 1, 2, 3-4, 5-8, 9-16, and more tokens.
const MATCH_CLASSES: usize = 6;

/// Where the next round gets its draft, with the rows of its passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Draft {
    None,
    Lookup(usize),
    /// The model makes it: by a masked-block pass, or with its draft layer. None can do both.
    Own(usize),
}

impl Draft {
    /// The widest lookup of at most this many `rows`.
    pub fn lookup_within(rows: usize) -> Self {
        WIDTHS.into_iter().rfind(|&width| width <= rows).map_or(Self::None, Self::Lookup)
    }
}

/// A share of successes, in which the latest tries count most.
#[derive(Clone, Copy)]
struct Rate {
    hits: f64,
    tries: f64,
}

impl Rate {
    fn guess(share: f64) -> Self {
        Self { hits: 3.0 * share, tries: 3.0 }
    }

    fn share(self) -> f64 {
        self.hits / self.tries
    }

    fn note(&mut self, hits: usize, tries: usize, memory: f64) {
        self.hits = self.hits * memory + hits as f64;
        self.tries = self.tries * memory + tries as f64;
    }
}

/// What each row after the first adds to a pass, by the pass's width.
#[derive(Clone, Copy)]
struct Costs {
    /// What the first row costs.
    base: f64,
    guess: f64,
    slopes: [Option<f64>; WIDTHS.len()],
    /// How many rounds have been timed, up to the most that are remembered.
    timings: f64,
}

impl Costs {
    /// A width that has not been timed is taken to be like the nearest that has.
    fn slope(&self, rows: usize) -> f64 {
        let timed =
            self.slopes.iter().zip(WIDTHS).filter_map(|(slope, width)| Some((width, (*slope)?)));
        timed.min_by_key(|(width, _)| width.abs_diff(rows)).map_or(self.guess, |(_, slope)| slope)
    }

    fn of(&self, rows: usize) -> f64 {
        self.base + self.slope(rows) * (rows - 1) as f64
    }

    /// One round that was disturbed must not rule a width out.
    fn note(&mut self, rows: usize, cost: f64) {
        let before = self.slope(rows);
        let seen = ((cost - self.base) / (rows - 1) as f64).clamp(0.01, 2.0 * before + 0.1);
        self.timings = (self.timings + 1.0).min(32.0);
        self.slopes[WIDTHS.partition_point(|&width| width < rows)] =
            Some(before + (seen - before) * self.timings.recip().max(0.3));
    }

    /// What is not tried again is slowly forgotten, since the machine may have been busy. The
    /// more timings there were, the less likely that is.
    fn fade(&mut self) {
        for slope in self.slopes.iter_mut().flatten().filter(|slope| **slope > self.guess) {
            *slope += (self.guess - *slope) / (400.0 * self.timings);
        }
    }
}

pub(crate) struct DraftScheduler {
    /// The replies in the next round. Only a lone one's rounds are timed.
    pub company: usize,
    /// The seconds of a plain round.
    plain: Option<f64>,
    verifying: Costs,
    drafting: Costs,
    /// How often a match of each class has foretold the next token.
    matches: [Rate; MATCH_CLASSES],
    has_draft_layer: bool,
    /// How often an own draft's next token has passed.
    own: Rate,
    /// What may be spent on finding out whether own drafts have begun to pay.
    credit: f64,
}

impl DraftScheduler {
    /// A GPU has arithmetic to spare, so masked drafts are worth an early try there. A draft layer is anywhere.
    pub fn new(on_gpu: bool, has_draft_layer: bool) -> Self {
        let guess = if on_gpu { 0.15 } else { 0.4 };
        let costs = Costs { base: 1.0, guess, slopes: Default::default(), timings: 0.0 };
        Self {
            company: 1,
            plain: None,
            verifying: costs,
            // A row of a draft layer costs little more than the head.
            drafting: if has_draft_layer {
                Costs { base: 0.0, guess: 0.15, ..costs }
            } else {
                costs
            },
            matches: [0.15, 0.3, 0.5, 0.7, 0.85, 0.95].map(Rate::guess),
            has_draft_layer,
            own: Rate::guess(if has_draft_layer { 0.75 } else { 0.5 }),
            credit: if on_gpu || has_draft_layer { SAVINGS } else { 0.0 },
        }
    }

    /// The seconds that a plain round takes, if one has been timed.
    pub fn plain_seconds(&self) -> Option<f64> {
        self.plain.filter(|_| self.company == 1)
    }

    /// Whether a plain round has to be timed first.
    fn lacks_timing(&self) -> bool {
        self.plain.is_none() && self.company == 1
    }

    /// What a round that `costs` so much alone does in company, where a plain token is cheaper and a
    /// draft's rows are not.
    fn in_company(&self, costs: f64) -> f64 {
        1.0 + (costs - 1.0) * self.company as f64 / self.verifying.of(self.company)
    }

    /// A pass takes longer deeper in the context, so each reply times a plain round first.
    pub fn begin_reply(&mut self) {
        self.plain = None;
    }

    /// The draft for up to `most` rows, with a match of this length, and own drafts of the widths that it
    /// `can_draft`.
    pub fn choose(&self, most: usize, matched: usize, can_draft: impl Fn(usize) -> bool) -> Draft {
        if self.lacks_timing() {
            return Draft::None;
        }
        let widths = || WIDTHS.into_iter().filter(|&rows| rows <= most);
        let lookups = widths().filter(|_| matched > 0).map(|rows| {
            let chances = (matched..).map(|length| self.matches[class(length)].share());
            (tokens(rows, chances) / self.in_company(self.verifying.of(rows)), Draft::Lookup(rows))
        });
        let margin = if self.has_draft_layer { MTP_MARGIN } else { MARGIN };
        let own = |share| {
            let all = self.own_drafts(widths().filter(|&rows| can_draft(rows)), share);
            all.filter(move |(speed, _)| *speed > margin)
        };
        let affordable = |draft: &Draft| matches!(draft, Draft::Own(rows) if self.company == 1 && self.own_round(*rows) <= self.credit + 1.0);
        // The narrowest that could pay is the cheapest way to find out.
        let experiment =
            || own(OPTIMISTIC_ACCEPTANCE).next().map(|(_, draft)| draft).filter(affordable);
        let gainful = lookups.filter(|(speed, _)| *speed > MARGIN).chain(own(self.own.share()));
        best(gainful).or_else(experiment).unwrap_or(Draft::None)
    }

    /// The best own draft of up to `most` rows, even if a plain token would be better.
    pub fn choose_own(&self, most: usize) -> Draft {
        let widths = WIDTHS.into_iter().filter(|&rows| rows <= most && !self.lacks_timing());
        best(self.own_drafts(widths, self.own.share())).unwrap_or(Draft::None)
    }

    /// Each with its speed, if this `share` of its tokens pass.
    fn own_drafts(
        &self,
        widths: impl Iterator<Item = usize>,
        share: f64,
    ) -> impl Iterator<Item = (f64, Draft)> {
        widths.map(move |rows| {
            (
                tokens(rows, std::iter::repeat(share)) / self.in_company(self.own_round(rows)),
                Draft::Own(rows),
            )
        })
    }

    /// Whether a match foretold a token is known without a draft, so this is learnt for nothing.
    pub fn note_match(&mut self, length: usize, was_right: bool) {
        // Copying ends suddenly, so a miss makes the past count for less than a hit does.
        let memory = if was_right { 0.99 } else { 0.85 };
        self.matches[class(length)].note(was_right.into(), 1, memory);
    }

    /// Notes a round that gave this many `tokens`, and what its drafting and the rest of it took.
    pub fn note_round(
        &mut self,
        draft: Draft,
        tokens: usize,
        drafting: Duration,
        verifying: Duration,
    ) {
        if let Draft::Own(rows) = draft {
            // A draft layer's rounds try only a token or two each.
            let memory = if self.has_draft_layer { 0.95 } else { 0.8 };
            self.own.note(tokens - 1, tokens.min(rows - 1), memory);
        }
        if self.company > 1 {
            return;
        }
        let [drafting, verifying] = [drafting, verifying].map(|time| time.as_secs_f64());
        let plain = *self.plain.get_or_insert(verifying);
        let cost = (drafting + verifying) / plain;
        self.credit = (self.credit + EXPLORATION_RATE * cost).min(32.0);
        match draft {
            Draft::None => {
                // Noise only ever adds time.
                let pull = if verifying < plain { 0.4 } else { 0.1 };
                self.plain = Some(plain + (verifying.min(2.0 * plain) - plain) * pull);
                self.verifying.fade();
                self.drafting.fade();
            }
            Draft::Lookup(rows) => self.verifying.note(rows, cost),
            Draft::Own(rows) => {
                self.drafting.note(rows, drafting / plain);
                self.verifying.note(rows, verifying / plain);
                self.credit = (self.credit + tokens as f64 - cost).min(self.credit.max(SAVINGS));
            }
        }
    }

    /// Until one has been timed, a masked-block pass is taken to cost what verifying it does.
    fn own_round(&self, rows: usize) -> f64 {
        let drafting = if self.drafting.timings > 0.0 || self.has_draft_layer {
            &self.drafting
        } else {
            &self.verifying
        };
        drafting.of(rows) + self.verifying.of(rows)
    }
}

fn class(length: usize) -> usize {
    (length.next_power_of_two().ilog2() as usize).min(MATCH_CLASSES - 1)
}

/// The tokens to expect of a pass whose drafts each pass with these `chances`, if those before did.
fn tokens(rows: usize, chances: impl Iterator<Item = f64>) -> f64 {
    let reached = chances.take(rows - 1).scan(1.0, |so_far, chance| {
        *so_far *= chance;
        Some(*so_far)
    });
    1.0 + reached.sum::<f64>()
}

fn best(candidates: impl Iterator<Item = (f64, Draft)>) -> Option<Draft> {
    candidates.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, draft)| draft)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The speed of 3,000 tokens against plain ones, where each row after the first costs `slope`,
    /// and a match's and an own draft's tokens pass at these rates.
    fn speed(scheduler: &mut DraftScheduler, slope: f64, [by_match, by_mask]: [f64; 2]) -> f64 {
        let (mut rng, mut made, mut time, mut matched) = (fastrand::Rng::with_seed(1), 0, 0.0, 1);
        while made < 3000 {
            let draft = scheduler.choose(32, matched, |rows| 32 % rows == 0);
            let (Draft::Lookup(rows) | Draft::Own(rows)) = draft else {
                let was_right = rng.f64() < by_match;
                scheduler.note_match(matched, was_right);
                matched = if was_right { matched + 1 } else { 1 };
                scheduler.note_round(draft, 1, Duration::ZERO, Duration::from_secs(1));
                (made, time) = (made + 1, time + 1.0);
                continue;
            };
            let mut given = 0;
            while given < rows {
                let was_right = rng.f64() < by_match;
                scheduler.note_match(matched, was_right);
                (matched, given) = (if was_right { matched + 1 } else { 1 }, given + 1);
                if !if draft == Draft::Lookup(rows) { was_right } else { rng.f64() < by_mask } {
                    break;
                }
            }
            let pass = Duration::from_secs_f64(1.0 + slope * (rows - 1) as f64);
            let drafting = match draft {
                Draft::Lookup(_) => Duration::ZERO,
                _ if scheduler.has_draft_layer => Duration::from_secs_f64(0.12 * (rows - 1) as f64),
                _ => pass,
            };
            scheduler.note_round(draft, given, drafting, pass);
            (made, time) = (made + given, time + (drafting + pass).as_secs_f64());
        }
        made as f64 / time
    }

    #[test]
    fn misses_cost_little_on_any_machine() {
        for (on_gpu, slope) in [(true, 0.05), (true, 0.8), (false, 0.2), (false, 1.0)] {
            for rates in [[0.0, 0.0], [0.3, 0.3], [0.6, 0.6]] {
                for has_layer in [false, true] {
                    let found = speed(&mut DraftScheduler::new(on_gpu, has_layer), slope, rates);
                    assert!(
                        found > 0.98,
                        "{found} with a slope of {slope}, {rates:?}, {has_layer}"
                    );
                }
            }
        }
    }

    #[test]
    fn a_draft_layer_gains_nearly_what_its_best_depth_would() {
        for (on_gpu, slope, best) in [(true, 0.1, 1.78), (false, 0.4, 1.19)] {
            let found = speed(&mut DraftScheduler::new(on_gpu, true), slope, [0.0, 0.8]);
            assert!(found > 0.94 * best, "{found} with a slope of {slope}");
        }
    }

    #[test]
    fn it_follows_whichever_source_is_winning() {
        let mut scheduler = DraftScheduler::new(true, false);
        let speeds = [[0.0, 0.0], [0.1, 0.9], [0.98, 0.0], [0.0, 0.0]]
            .map(|rates| speed(&mut scheduler, 0.05, rates));
        assert!(speeds[1] > 1.8 && speeds[2] > 6.0 && speeds[3] > 0.98, "{speeds:?}");
    }
}
