//! A row of logits as probabilities, at a temperature of 1.

use lodger_gguf::TokenId;

use super::ranking::{SPAN, Weigher};

/// The lossy rule for a draft: a token passes if its chance reaches `min(ratio, delta · e^-entropy)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Leniency {
    /// A chance that always passes.
    pub ratio: f32,
    /// The factor on what passes where the model is unsure.
    pub delta: f32,
}

impl Leniency {
    /// What the model's authors serve with.
    pub const USUAL: Self = Self { ratio: 0.9, delta: 0.6 };

    pub(crate) fn passes(self, logits: &[f32], token: TokenId) -> bool {
        let chances = Chances::of(logits);
        let chance = chances.of_token(token);
        chance > 0.0 && chance >= self.ratio.min(self.delta * (-chances.entropy()).exp())
    }
}

pub(crate) struct Chances<'a> {
    logits: &'a [f32],
    best: f32,
    weigher: Weigher,
    total: f64,
}

impl<'a> Chances<'a> {
    pub fn of(logits: &'a [f32]) -> Self {
        let higher = |top: f32, logit: f32| if logit > top { logit } else { top };
        let best =
            by_lane(logits, f32::NEG_INFINITY, higher).into_iter().fold(f32::NEG_INFINITY, higher);
        let weigher = Weigher::new(best, 1.0);
        Self { logits, best, weigher, total: sum(logits, |logit| weigher.weight(logit)) }
    }

    pub fn of_token(&self, token: TokenId) -> f32 {
        (f64::from(self.weigher.weight(self.logits[token.index()])) / self.total) as f32
    }

    /// Finite even where the chance is too small for a float.
    pub fn log_of_token(&self, token: TokenId) -> f32 {
        (f64::from(self.logits[token.index()]) - f64::from(self.best) - self.total.ln()) as f32
    }

    /// In nats.
    fn entropy(&self) -> f32 {
        let halvings =
            sum(self.logits, |logit| self.weigher.weight(logit) * self.weigher.halvings(logit));
        (self.total.ln() + halvings * std::f64::consts::LN_2 / self.total) as f32
    }
}

/// In stretches that are short enough for an `f32` to lose nothing that matters.
fn sum(logits: &[f32], term: impl Fn(f32) -> f32) -> f64 {
    let stretches = logits
        .chunks(SPAN * SPAN)
        .flat_map(|stretch| by_lane(stretch, 0.0, |sum, logit| sum + term(logit)));
    stretches.map(f64::from).sum()
}

/// Folds every `SPAN`-th logit apart, which vectorises.
#[inline(always)]
fn by_lane(logits: &[f32], start: f32, step: impl Fn(f32, f32) -> f32) -> [f32; SPAN] {
    let mut lanes = [start; SPAN];
    for span in logits.chunks(SPAN) {
        lanes.iter_mut().zip(span).for_each(|(lane, &logit)| *lane = step(*lane, logit));
    }
    lanes
}

#[test]
fn chances_and_entropy_are_those_of_the_softmax() {
    let mut logits = vec![f32::NEG_INFINITY; 9000];
    (logits[0], logits[4100], logits[8999]) = (3.0, 3.0 + 2_f32.ln(), 3.0);
    let chances = Chances::of(&logits);
    assert!(
        (chances.of_token(TokenId(4100)) - 0.5).abs() < 1e-6 && chances.of_token(TokenId(1)) == 0.0
    );
    assert!((chances.entropy() - 1.5 * 2_f32.ln()).abs() < 1e-5);
    let passes = |ratio, delta, token| Leniency { ratio, delta }.passes(&logits, TokenId(token));
    assert_eq!(
        [passes(0.9, 0.7, 0), passes(0.9, 0.71, 0), passes(0.2, 9.0, 0), passes(0.0, 0.0, 1)],
        [true, false, true, false]
    );
}
