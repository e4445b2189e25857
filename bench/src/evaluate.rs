//! Scoring a text by how well the model predicts it.

use lodger_gguf::TokenId;
use lodger_runtime::{Commit, Engine, Error, ExpertUse, Sequence};

/// How well a text was predicted.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Score {
    /// The tokens that were predicted: all but the first.
    pub predicted: usize,
    /// The sum of their negative log probabilities, in nats.
    pub surprise: f64,
    /// The experts that it took.
    pub experts: ExpertUse,
}

impl Score {
    /// `None` if nothing was predicted.
    pub fn perplexity(&self) -> Option<f64> {
        (self.predicted > 0).then(|| (self.surprise / self.predicted as f64).exp())
    }
}

/// Runs `tokens` as a sequence, which starts again whenever the context is full, and
/// gives `each_row` every position's logits.
pub fn evaluate<E: From<Error>>(
    engine: &mut Engine,
    tokens: &[TokenId],
    mut each_row: impl FnMut(&[f32]) -> Result<(), E>,
) -> Result<Score, E> {
    let (workload, vocabulary) = (*engine.workload(), engine.vocabulary());
    let mut score = Score::default();
    let mut targets = tokens.iter().skip(1);
    for window in tokens.chunks(workload.context.get()) {
        let mut sequence = Sequence::default();
        for batch in window.chunks(workload.batch.get()) {
            score.experts += engine.pass(&mut sequence, batch, Commit::Now)?;
            for first in (0..batch.len()).step_by(Engine::LOGIT_ROWS) {
                let rows = first..batch.len().min(first + Engine::LOGIT_ROWS);
                for logits in engine.logits(rows)?.chunks_exact(vocabulary) {
                    each_row(logits)?;
                    if let Some(&token) = targets.next() {
                        let logit = logits
                            .get(token.index())
                            .ok_or(Error::UnknownToken { token, vocabulary })?;
                        score.surprise += log_sum_exp(logits) - f64::from(*logit);
                        score.predicted += 1;
                    }
                }
            }
        }
    }
    Ok(score)
}

fn log_sum_exp(logits: &[f32]) -> f64 {
    let top = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    f64::from(top) + logits.iter().map(|logit| f64::from((logit - top).exp())).sum::<f64>().ln()
}
