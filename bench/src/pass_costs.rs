//! Timing the passes that drafts and diffusion make, beside a plain token.

use std::num::NonZeroU32;
use std::time::Instant;

use lodger_gguf::TokenId;
use lodger_planner::Tokens;
use lodger_runtime::{Commit, Engine, Error, Sampler, Sampling, Sequence};

use crate::Speeds;

/// What passes of one width cost, in plain tokens.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct PassCost {
    /// Their width.
    pub rows: Tokens,
    /// A causal pass, a sample from each of its rows, and the commit of them all.
    pub verify: f64,
    /// A masked-block pass of one token and masks, with a sample from each row.
    pub masked: Option<f64>,
}

/// The costs of passes on one engine.
#[derive(Clone, Debug, serde::Serialize)]
pub struct PassCosts {
    /// The seconds of a plain token.
    pub plain_seconds: f64,
    /// Each power of two from 2 that the plan has room for.
    pub passes: Vec<PassCost>,
}

impl PassCosts {
    /// Times each pass on random tokens after `depth` of them, and takes the median of its ratios to
    /// the plain tokens that were timed just before. `engine` is good for nothing else afterwards.
    pub fn measure(
        engine: &mut Engine,
        depth: Tokens,
        repetitions: NonZeroU32,
    ) -> Result<Self, Error> {
        let (mut rng, vocabulary) = (fastrand::Rng::with_seed(0), engine.vocabulary());
        let mut random = |count: usize| {
            Vec::from_iter((0..count).map(|_| TokenId(rng.u32(..vocabulary as u32))))
        };
        let mut context = Sequence::default();
        for batch in random(depth.get()).chunks(engine.workload().batch.get()) {
            engine.prefill(&mut context, batch)?;
        }
        let widths = (1..)
            .map(|power| 1 << power)
            .take_while(|&rows| rows <= engine.workload().tentative.get());
        let mut samples = Vec::from_iter(widths.map(|rows| (rows, Vec::new(), Vec::new())));
        let (mut sampler, mut plain_times) =
            (Sampler::new(Sampling::GREEDY, vocabulary), Vec::new());
        let mut time = |engine: &mut Engine, tokens: &[TokenId], is_masked: bool| {
            let sequence = &mut engine.sequence_for_timing(depth);
            let (started, is_plain) = (Instant::now(), tokens.len() == 1);
            let commit = if is_plain { Commit::Now } else { Commit::Later };
            match is_masked {
                true => engine.masked_pass(sequence, tokens, false)?,
                false => engine.pass(sequence, tokens, commit)?,
            };
            (0..tokens.len())
                .try_for_each(|row| engine.sample_row(row, &mut sampler, None).map(drop))?;
            if !is_masked && !is_plain {
                engine.commit(sequence, Tokens(tokens.len() as u32))?;
                engine.wait()?;
            }
            Ok::<_, Error>(started.elapsed().as_secs_f64())
        };
        // The first round only warms up.
        for round in 0..=repetitions.get() {
            for (rows, verifying, masking) in &mut samples {
                let times = (0..3).map(|_| time(engine, &random(1), false));
                let plain = median(times.collect::<Result<_, _>>()?).unwrap_or_default();
                let verified = time(engine, &random(*rows), false)?;
                let mut masked = None;
                if engine.can_mask(*rows) {
                    let block = [random(1), vec![engine.mask_token()?; *rows - 1]].concat();
                    masked = Some(time(engine, &block, true)? / plain);
                }
                if round > 0 {
                    plain_times.push(plain);
                    verifying.push(verified / plain);
                    masking.extend(masked);
                }
            }
        }
        let cost = |(rows, verifying, masking): (usize, _, _)| {
            let (verify, masked) = (median(verifying)?, median(masking));
            Some(PassCost { rows: Tokens(rows as u32), verify, masked })
        };
        Ok(Self {
            plain_seconds: median(plain_times).unwrap_or_default(),
            passes: samples.into_iter().filter_map(cost).collect(),
        })
    }
}

fn median(samples: Vec<f64>) -> Option<f64> {
    Speeds::of(samples).map(|samples| samples.median())
}

impl PassCost {
    /// The rate at which looked-up tokens must pass to be as fast as plain ones; `None` if none does.
    pub fn lookup_breaks_even(&self) -> Option<f64> {
        self.rate_for(self.verify)
    }

    /// The same for a masked block's tokens.
    pub fn draft_breaks_even(&self) -> Option<f64> {
        self.rate_for(self.verify + self.masked?)
    }

    /// The rows that each masked-block pass of diffusion must fill; `None` if all at once would not do.
    pub fn diffusion_breaks_even(&self) -> Option<f64> {
        let (rows, masked) = (f64::from(self.rows.0), self.masked?);
        (self.verify + masked < rows).then(|| rows * masked / (rows - self.verify))
    }

    /// A round gives one token, and each further one if all before it passed.
    fn rate_for(&self, cost: f64) -> Option<f64> {
        let tokens =
            |rate: f64| (0..self.rows.0 as i32).map(|earlier| rate.powi(earlier)).sum::<f64>();
        (0..=100).map(|percent| f64::from(percent) / 100.0).find(|&rate| tokens(rate) >= cost)
    }
}

#[test]
fn a_mode_breaks_even_where_its_tokens_match_its_cost() {
    let cost = PassCost { rows: Tokens(4), verify: 1.875, masked: Some(1.7) };
    assert_eq!((cost.lookup_breaks_even(), cost.draft_breaks_even()), (Some(0.5), Some(0.93)));
    assert_eq!(
        PassCost { verify: 2.0, masked: Some(1.5), ..cost }.diffusion_breaks_even(),
        Some(3.0)
    );
    let dear = PassCost { masked: Some(2.2), ..cost };
    assert_eq!((dear.draft_breaks_even(), dear.diffusion_breaks_even()), (None, None));
}
