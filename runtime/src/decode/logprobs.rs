//! What the model itself thought of a token, before any sampler had a say.

use lodger_gguf::TokenId;

use super::chances::Chances;
use super::ranking::{Candidate, keep_best};

/// A token, and the natural logarithm of its probability.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Logprob {
    /// Which one.
    pub token: TokenId,
    /// At most zero.
    pub logprob: f32,
}

/// One place in a reply, before penalties, bias, masks and temperature.
#[derive(Clone, Debug, PartialEq)]
pub struct Logprobs {
    /// The token that was sampled.
    pub chosen: Logprob,
    /// The likeliest, best first.
    pub top: Vec<Logprob>,
}

/// Keeps a row of logits as the model gave it, since a sampler changes them in place.
pub(crate) struct Scorer {
    top: usize,
    logits: Vec<f32>,
    best: Vec<Candidate>,
}

impl Scorer {
    pub fn new(top: usize) -> Self {
        Self { top, logits: Vec::new(), best: Vec::new() }
    }

    pub fn keep(&mut self, logits: &[f32]) {
        logits.clone_into(&mut self.logits);
    }

    pub fn score(&mut self, chosen: TokenId) -> Logprobs {
        if self.top > 0 {
            keep_best(&self.logits, self.top, &mut self.best);
        }
        let chances = Chances::of(&self.logits);
        let score = |token| Logprob { token, logprob: chances.log_of_token(token) };
        Logprobs {
            chosen: score(chosen),
            top: self.best.iter().map(|it| score(it.token)).collect(),
        }
    }
}

#[test]
fn logprobs_are_the_log_softmax_even_far_down() {
    let mut logits = Vec::from_iter((0..9000).map(|id| (id * 37 % 1009) as f32 / 50.0));
    logits[5] = -300.0;
    let total = logits.iter().map(|&logit| f64::from(logit).exp()).sum::<f64>().ln();
    let mut scorer = Scorer::new(3);
    scorer.keep(&logits);
    let Logprobs { chosen, top } = scorer.score(TokenId(5));
    assert_eq!(Vec::from_iter(top.iter().map(|it| it.token.0)), [709, 1718, 2727]);
    for Logprob { token, logprob } in top.into_iter().chain([chosen]) {
        let exact = f64::from(logits[token.index()]) - total;
        assert!((f64::from(logprob) / exact - 1.0).abs() < 1e-6, "{logprob} for {exact}");
    }
}
