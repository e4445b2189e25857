//! Timing an engine on random tokens.

use std::iter::repeat_with;
use std::num::NonZeroU32;
use std::time::Instant;

use fastrand::Rng;
use lodger_gguf::TokenId;
use lodger_planner::{Bytes, Tokens};
use lodger_runtime::{Engine, Error, ExpertUse, PROMOTIONS_PER_TOKEN, Sampler, Sampling, Timing};

/// Enough to wake the GPU and the threads, and to build whatever the first tokens build.
const LEAST_WARM_UP: Tokens = Tokens(8);
/// The most tokens that are timed stage by stage.
const STAGED: Tokens = Tokens(32);

/// Two tests, each of which starts with `depth` tokens in the context.
#[derive(Clone, Copy, Debug)]
pub struct Trial {
    /// The tokens that are prefilled in batches. Zero leaves the test out.
    pub prompt: Tokens,
    /// The tokens that are decoded one by one. Zero leaves the test out.
    pub reply: Tokens,
    /// The context that is already filled.
    pub depth: Tokens,
    /// How often each test is timed.
    pub repetitions: NonZeroU32,
    /// Whether each is first run untimed, for long enough that the expert cache settles.
    pub warms_up: bool,
}

/// What a trial found.
#[derive(Clone, Debug, Default)]
pub struct Measurement {
    /// Prefilling the prompt.
    pub prefill: Option<Speeds>,
    /// Decoding the reply.
    pub decode: Option<Speeds>,
    /// The routed experts that decoding used.
    pub experts: ExpertUse,
    /// Where one decoded token's time goes, from a run of its own.
    pub stages: Vec<Timing>,
    /// Where one prompt token's time goes, over all repetitions, with no bytes. Only the CPU can
    /// be watched without being slowed, so a GPU has none.
    pub prefill_stages: Vec<Timing>,
    /// On a GPU, where the time of the prompt's first batch goes, from a run of its own.
    pub batch_stages: Vec<Timing>,
}

/// Each repetition's tokens a second, the slowest first. There is at least one.
#[derive(Clone, Debug, PartialEq)]
pub struct Speeds(Vec<f64>);

impl Speeds {
    /// `None` if there are no `rates`.
    pub fn of(mut rates: Vec<f64>) -> Option<Self> {
        rates.sort_by(f64::total_cmp);
        (!rates.is_empty()).then_some(Self(rates))
    }

    /// The middle one, which one disturbed repetition does not move.
    pub fn median(&self) -> f64 {
        f64::midpoint(self.0[(self.0.len() - 1) / 2], self.0[self.0.len() / 2])
    }

    /// Every one, the slowest first.
    pub fn all(&self) -> &[f64] {
        &self.0
    }

    /// The slowest and the fastest.
    pub fn range(&self) -> [f64; 2] {
        [self.0[0], self.0[self.0.len() - 1]]
    }
}

impl Trial {
    /// The context that it needs.
    pub fn context(&self) -> Tokens {
        Tokens(self.depth.0.saturating_add(self.prompt.max(self.reply).0))
    }

    /// Runs it on a fresh `engine`, which is good for nothing else afterwards. Before each step,
    /// `watcher` hears what is being done, and how many of how many tokens are behind it.
    pub fn run(
        &self,
        engine: &mut Engine,
        sampling: Sampling,
        watcher: impl FnMut(&'static str, u64, u64),
    ) -> Result<Measurement, Error> {
        let mut feeder = Feeder { sampling, rng: Rng::with_seed(0), depth: Tokens(0), watcher };
        let (batch, mut found) = (engine.workload().batch, Measurement::default());
        feeder.repeat(engine, "Filling the context", 1, self.depth, batch)?;
        feeder.depth = self.depth;

        let repetitions = self.repetitions.get();
        if self.warms_up {
            feeder.repeat(engine, "Warming up", 1, self.prompt.min(batch), batch)?;
        }
        let mut prefill = |engine: &mut Engine| {
            found.prefill = feeder.repeat(engine, "Prefill", repetitions, self.prompt, batch)?.0;
            Ok(())
        };
        if engine.is_on_gpu() {
            prefill(engine)?;
            let rows = self.prompt.min(batch);
            found.batch_stages = engine.timed(|engine| {
                feeder.repeat(engine, "Timing the kernels", 1, rows, batch).map(drop)
            })?;
        } else {
            let tokens = f64::from(repetitions) * f64::from(self.prompt.0);
            let each =
                |all: Timing| Timing { time: all.time.div_f64(tokens), bytes: Bytes::ZERO, ..all };
            found.prefill_stages = engine.timed(prefill)?.into_iter().map(each).collect();
        }
        if self.reply == Tokens(0) {
            return Ok(found);
        }

        // A prompt takes lent slots back, so the cache settles after the last one.
        if self.warms_up {
            let (length, settling_time) = (self.reply.min(LEAST_WARM_UP), settling_time(engine));
            let mut warm_up = |label, tokens: Tokens| {
                feeder.repeat(engine, label, tokens.0.div_ceil(length.0), length, Tokens(1))
            };
            let (_, used) = warm_up("Warming up", LEAST_WARM_UP)?;
            if (1..used.total).contains(&used.hits) {
                warm_up("Settling the expert cache", settling_time)?;
            }
        }
        (found.decode, found.experts) =
            feeder.repeat(engine, "Decode", repetitions, self.reply, Tokens(1))?;

        let tokens = self.reply.min(STAGED);
        found.stages = engine.timed(|engine| {
            feeder.repeat(engine, "Timing the stages", 1, tokens, Tokens(1)).map(drop)
        })?;
        for stage in &mut found.stages {
            stage.time /= tokens.0;
            stage.bytes.0 /= u64::from(tokens.0);
            for kernel in &mut stage.kernels {
                (kernel.launches, kernel.time) =
                    (kernel.launches.div_ceil(tokens.get()), kernel.time / tokens.0);
            }
        }
        Ok(found)
    }
}

/// Whatever its size, a cache can have no more than half of all experts in the wrong place.
fn settling_time(engine: &Engine) -> Tokens {
    Tokens((engine.network().total_experts() / 2).div_ceil(PROMOTIONS_PER_TOKEN) as u32)
}

/// Feeds fresh random tokens. A model that continued its own text could fall into a loop,
/// whose few experts would all be cached.
struct Feeder<W> {
    sampling: Sampling,
    rng: Rng,
    depth: Tokens,
    watcher: W,
}

impl<W: FnMut(&'static str, u64, u64)> Feeder<W> {
    /// Times `rounds` runs of `length` tokens in passes of `rows`, each from the same depth.
    fn repeat(
        &mut self,
        engine: &mut Engine,
        label: &'static str,
        rounds: u32,
        length: Tokens,
        rows: Tokens,
    ) -> Result<(Option<Speeds>, ExpertUse), Error> {
        let (mut rates, mut experts, mut done) = (Vec::new(), ExpertUse::default(), 0);
        let (vocabulary, total) = (engine.vocabulary(), u64::from(rounds) * u64::from(length.0));
        while done < total {
            let random = repeat_with(|| TokenId(self.rng.u32(..vocabulary as u32)));
            let tokens: Vec<_> = random.take(length.get()).collect();
            let mut sampler = Sampler::new(self.sampling, vocabulary);
            let mut sequence = engine.sequence_for_timing(self.depth);
            let started = Instant::now();
            for (index, pass) in tokens.chunks(rows.get()).enumerate() {
                (self.watcher)(label, done, total);
                experts += engine.prefill(&mut sequence, pass)?;
                done += pass.len() as u64;
                // A GPU only queues a pass; sampling waits for it.
                if rows == Tokens(1) || (index + 1) * rows.get() >= tokens.len() {
                    engine.sample(&mut sampler, None)?;
                }
            }
            rates.push(f64::from(length.0) / started.elapsed().as_secs_f64());
        }
        Ok((Speeds::of(rates), experts))
    }
}

#[cfg(test)]
mod tests {
    use super::Speeds;

    #[test]
    fn one_disturbed_repetition_does_not_move_the_median() {
        let speeds = Speeds::of(vec![41.0, 3.0, 40.0]).unwrap();
        assert_eq!((speeds.median(), speeds.range()), (40.0, [3.0, 41.0]));
        assert_eq!(Speeds::of(vec![41.0, 3.0, 40.0, 42.0]).unwrap().median(), 40.5);
        assert_eq!(Speeds::of(Vec::new()), None);
    }
}
