//! Finds a place in the ranking of a whole vocabulary, without ranking it.
//!
//! One pass adds up the weight in each narrow band of logits. Those sums say which band holds a
//! given share of the weight, and only that band's few tokens are gathered and sorted.

use lodger_gguf::TokenId;

use super::ranking::{self, Candidate, MOST_HALVINGS, SPAN, Weigher, best_first, gather};

/// The weights in a band are within about 1% of each other.
const BANDS_PER_HALVING: f32 = 64.0;
/// The last is for the tokens that have no chance.
const BANDS: usize = (MOST_HALVINGS * BANDS_PER_HALVING) as usize + 1;

/// The weight in each band, best first.
pub(super) struct Histogram(Vec<f64>);

impl Default for Histogram {
    fn default() -> Self {
        Self(vec![0.0; BANDS])
    }
}

impl Histogram {
    /// Takes in a row. Returns the sum of its weights that are at `least` so much.
    pub fn fill(&mut self, logits: &[f32], weigher: Weigher, least: f32) -> f64 {
        self.0.fill(0.0);
        let (mut places, mut weights, mut heavy) = ([0.0; SPAN], [0.0; SPAN], [0.0; SPAN]);
        for span in logits.chunks(SPAN) {
            // This loop vectorises, and the next cannot.
            for (lane, &logit) in (0..SPAN).zip(span) {
                (places[lane], weights[lane]) = (place(weigher, logit), weigher.weight(logit));
                heavy[lane] += f64::from(if weights[lane] >= least { weights[lane] } else { 0.0 });
            }
            for (&place, &weight) in places.iter().zip(&weights).take(span.len()) {
                if weight > 0.0 {
                    self.0[usize::from(place as u16)] += f64::from(weight);
                }
            }
        }
        heavy.iter().sum()
    }

    pub fn total(&self) -> f64 {
        self.0.iter().sum()
    }

    /// As [`ranking::reaching`], on the row that was taken in.
    pub fn reaching(
        &self,
        logits: &[f32],
        weigher: Weigher,
        goal: f64,
        scratch: &mut Vec<Candidate>,
    ) -> Option<(TokenId, f64)> {
        let (mut band, mut above, mut running) = (0.0, 0.0, 0.0);
        for (index, weight) in self.0.iter().enumerate().filter(|(_, weight)| **weight > 0.0) {
            (band, above, running) = (index as f32, running, running + weight);
            if running >= goal {
                break;
            }
        }
        let is_in_band =
            |logit| (place(weigher, logit) >= band) & (place(weigher, logit) < band + 1.0);
        scratch.clear();
        logits.chunks(SPAN).enumerate().for_each(|span| gather(span, is_in_band, scratch));
        scratch.sort_unstable_by(best_first);
        ranking::reaching(scratch, weigher, above, goal)
    }
}

/// Its whole part is the band.
#[inline(always)]
fn place(weigher: Weigher, logit: f32) -> f32 {
    weigher.halvings(logit) * BANDS_PER_HALVING
}
