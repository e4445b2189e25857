//! The order of tokens, their weights, and the best few of a row of logits.

use std::cmp::Ordering;
use std::f32::consts::{LN_2, LOG2_E};

use lodger_gguf::TokenId;

/// Logits are tested so many at a time, in vector registers. Few spans need a closer look.
pub(super) const SPAN: usize = 64;
/// A token whose chance is the best one's halved so often has none.
pub(super) const MOST_HALVINGS: f32 = 48.0;

#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub token: TokenId,
    pub logit: f32,
}

/// Ties go to the lower token. Adding zero makes the two zeros tie.
pub(super) fn best_first(a: &Candidate, b: &Candidate) -> Ordering {
    (b.logit + 0.0).total_cmp(&(a.logit + 0.0)).then(a.token.cmp(&b.token))
}

/// Appends the tokens of the `index`th `span` whose logits are `wanted`.
#[inline(always)]
pub(super) fn gather(
    (index, span): (usize, &[f32]),
    wanted: impl Fn(f32) -> bool,
    found: &mut Vec<Candidate>,
) {
    if span.iter().fold(false, |any, &logit| any | wanted(logit)) {
        let tokens = ((index * SPAN) as u32..).map(TokenId);
        let all = tokens.zip(span).map(|(token, &logit)| Candidate { token, logit });
        found.extend(all.filter(|candidate| wanted(candidate.logit)));
    }
}

/// Leaves the `count` best tokens that are not barred in `best`, best first, after one pass.
pub(super) fn keep_best(logits: &[f32], count: usize, best: &mut Vec<Candidate>) {
    best.clear();
    let mut to_beat = f32::NEG_INFINITY;
    for span in logits.chunks(SPAN).enumerate() {
        gather(span, |logit| logit > to_beat, best);
        if best.len() / 2 >= count {
            to_beat = best.select_nth_unstable_by(count - 1, best_first).1.logit;
            best.truncate(count);
        }
    }
    best.sort_unstable_by(best_first);
    best.truncate(count);
}

/// The first of the `ranked` tokens at which the `running` weight reaches `goal`, and that weight.
/// Rounding can leave a goal unreached; then it is the last token.
pub(super) fn reaching(
    ranked: &[Candidate],
    weigher: Weigher,
    mut running: f64,
    goal: f64,
) -> Option<(TokenId, f64)> {
    let reached = ranked.iter().find(|candidate| {
        running += f64::from(weigher.weight(candidate.logit));
        running >= goal
    });
    Some((reached.or(ranked.last())?.token, running))
}

/// Turns logits into chances relative to the best token's.
#[derive(Clone, Copy)]
pub(super) struct Weigher {
    best: f32,
    halvings_per_logit: f32,
}

impl Weigher {
    pub fn new(best: f32, temperature: f32) -> Self {
        Self { best, halvings_per_logit: (LOG2_E / temperature).min(f32::MAX) }
    }

    /// How often the best token's chance must be halved to give this one's, up to the most.
    #[inline(always)]
    pub fn halvings(self, logit: f32) -> f32 {
        let halvings = (self.best - logit) * self.halvings_per_logit;
        if halvings < MOST_HALVINGS { halvings } else { MOST_HALVINGS }
    }

    /// The kernels' `exp` fuses its products, which here would be a library call each. This one has
    /// the same bits everywhere too, and vectorises on any CPU.
    #[inline(always)]
    pub fn weight(self, logit: f32) -> f32 {
        // Adding this rounds a small float to a whole number, which its low bits then hold.
        const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
        let halvings = self.halvings(logit);
        let rounded = ROUNDER - halvings;
        let rest = (ROUNDER - rounded - halvings) * LN_2;
        let factors = [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
        let series = factors.iter().fold(1.0 / 720.0, |series, factor| series * rest + factor);
        let power = f32::from_bits(rounded.to_bits().wrapping_add(127) << 23);
        if halvings < MOST_HALVINGS { series * power } else { 0.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::Weigher;

    #[test]
    fn a_weight_is_the_exponential_of_the_gap_over_the_temperature() {
        let weigher = Weigher::new(2.0, 0.5);
        for logit in (0..16_000).map(|step| 2.0 - step as f32 / 1000.0) {
            let exact = ((f64::from(logit) - 2.0) / 0.5).exp();
            assert!((f64::from(weigher.weight(logit)) / exact - 1.0).abs() < 4e-6, "{logit}");
        }
        assert_eq!(
            [2.0, -15.0, f32::NEG_INFINITY].map(|logit| weigher.weight(logit)),
            [1.0, 0.0, 0.0]
        );
    }
}
