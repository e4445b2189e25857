//! Samples the tokens of one reply.

use fastrand::Rng;
use lodger_gguf::TokenId;

use super::histogram::Histogram;
use super::mask::TokenMask;
use super::penalties::{BlockRow, Endings, Penalties};
use super::ranking::{Candidate, Weigher, keep_best, reaching};
use super::settings::Sampling;
use crate::{Error, Result};

const NONE_LEFT: Error = Error::Misuse("no token is left to sample");

/// Samples the tokens of one reply, and remembers them for the penalties. The prompt never counts.
/// All of its memory is reserved when it is made.
pub struct Sampler {
    given: Sampling,
    /// Those of the given settings that hold for the next token.
    settings: Sampling,
    penalties: Penalties,
    rng: Rng,
    candidates: Vec<Candidate>,
    histogram: Histogram,
}

impl Sampler {
    /// A sampler for rows of `vocabulary` logits.
    pub fn new(settings: Sampling, vocabulary: usize) -> Self {
        Self {
            given: settings,
            settings,
            penalties: Penalties::new(vocabulary),
            rng: settings.seed.map_or_else(Rng::new, Rng::with_seed),
            candidates: Vec::with_capacity(vocabulary),
            histogram: Histogram::default(),
        }
    }

    /// Says which tokens the ramps are for.
    pub fn ending_with(mut self, endings: Endings) -> Self {
        self.penalties.endings = endings;
        self
    }

    /// Has these finite amounts added to their tokens' logits, before anything else is done.
    pub fn biased(mut self, bias: &[(TokenId, f32)]) -> Self {
        let vocabulary = self.penalties.vocabulary();
        for &(token, amount) in bias.iter().filter(|(token, _)| token.index() < vocabulary) {
            *self.penalties.bias.entry(token).or_default() += amount;
        }
        self
    }

    /// Makes `token` part of the reply, as far as penalties go.
    pub fn count(&mut self, token: TokenId) -> Result<TokenId> {
        self.penalties.count(token).map(|()| token)
    }

    /// The same for a token that `is_exact`, as in a call or in code. Default penalties do not count
    /// it, or one call would weigh against the next.
    pub(crate) fn note(&mut self, token: TokenId, is_exact: bool) -> Result<()> {
        if is_exact && self.has_defaults() && !self.given.without_defaults().penalises() {
            self.penalties.pass_over(token);
            return Ok(());
        }
        self.penalties.count(token)
    }

    /// Says whether the next token must be exact, and so whether the defaults rest.
    pub(crate) fn set_exact(&mut self, is_exact: bool) {
        self.settings = if is_exact { self.given.without_defaults() } else { self.given };
    }

    /// Whether being exact makes any difference.
    pub(crate) fn has_defaults(&self) -> bool {
        self.given != self.given.without_defaults()
    }

    /// Applies the bias, the penalties, the ramps and the mask to the `logits` of a `row`.
    pub fn adjust(&self, logits: &mut [f32], allowed: Option<&TokenMask>, row: BlockRow) {
        self.penalties.apply(&self.settings, row, logits);
        if let Some(mask) = allowed {
            mask.apply(logits);
        }
    }

    pub(crate) fn choose(
        &mut self,
        logits: &mut [f32],
        allowed: Option<&TokenMask>,
    ) -> Result<TokenId> {
        self.adjust(logits, allowed, BlockRow::default());
        self.draw(logits)
    }

    /// Draws from `logits` that have been adjusted.
    pub(crate) fn draw(&mut self, logits: &[f32]) -> Result<TokenId> {
        let contenders = self.contenders();
        keep_best(logits, contenders.unwrap_or(1), &mut self.candidates);
        if contenders.is_some() { self.draw_listed() } else { self.draw_any(logits) }
            .ok_or(NONE_LEFT)
    }

    /// Chooses from the [`Self::contenders`], which come best first, with their adjusted logits.
    pub(crate) fn choose_from(&mut self, shortlist: Vec<(TokenId, f32)>) -> Result<TokenId> {
        let candidates = shortlist.into_iter().map(|(token, logit)| Candidate { token, logit });
        self.candidates.splice(.., candidates);
        self.draw_listed().ok_or(NONE_LEFT)
    }

    /// Has `work` choose the best token, which uses up no draw.
    pub(crate) fn greedily<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let temperature = std::mem::take(&mut self.settings.temperature);
        let outcome = work(self);
        self.settings.temperature = temperature;
        outcome
    }

    /// How many of the best tokens can be drawn, if the settings limit that.
    pub(crate) fn contenders(&self) -> Option<usize> {
        let Sampling { temperature, top_k, .. } = self.settings;
        if temperature > 0.0 {
            (1..self.penalties.vocabulary()).contains(&top_k).then_some(top_k)
        } else {
            Some(1)
        }
    }

    pub(crate) fn settings(&self) -> &Sampling {
        &self.settings
    }

    /// How often each token has been counted.
    pub(crate) fn uses(&self) -> impl Iterator<Item = (TokenId, u32)> {
        self.penalties.uses()
    }

    /// What the bias and the ramps add to the next token's logits.
    pub(crate) fn boosts(&self) -> impl Iterator<Item = (TokenId, f32)> {
        self.penalties.bias.iter().map(|(&token, &bias)| (token, bias)).chain(self.ramps())
    }

    fn ramps(&self) -> impl Iterator<Item = (TokenId, f32)> {
        self.penalties.boosts(&self.settings, BlockRow::default())
    }

    /// If so, the order of the changes matters.
    pub(crate) fn changes_a_logit_twice(&self) -> bool {
        self.boosts().any(|(token, _)| self.penalties.is_used(token))
            || self.ramps().any(|(token, _)| self.penalties.bias.contains_key(&token))
    }

    /// Draws from the candidates. Top-p and min-p each keep the best up to some point, so the draw
    /// is made within the lesser of their two weights.
    fn draw_listed(&mut self) -> Option<TokenId> {
        let (Sampling { temperature, top_p, min_p, .. }, list) = (self.settings, &self.candidates);
        let best = list.first()?;
        if list.len() == 1 {
            return Some(best.token);
        }
        let weigher = Weigher::new(best.logit, temperature);
        let weights = list.iter().map(|candidate| weigher.weight(candidate.logit));
        let all: f64 = weights.clone().map(f64::from).sum();
        let likely: f64 = weights.filter(|&weight| weight >= min_p).map(f64::from).sum();
        let (_, nucleus) = reaching(list, weigher, 0.0, all * f64::from(top_p))?;
        Some(reaching(list, weigher, 0.0, self.rng.f64() * nucleus.min(likely))?.0)
    }

    /// The same draw from all `logits`, whose best is the one candidate.
    fn draw_any(&mut self, logits: &[f32]) -> Option<TokenId> {
        let Sampling { temperature, top_p, min_p, .. } = self.settings;
        let weigher = Weigher::new(self.candidates.first()?.logit, temperature);
        let mut kept = self.histogram.fill(logits, weigher, min_p);
        let mut reaching =
            |goal| self.histogram.reaching(logits, weigher, goal, &mut self.candidates);
        if top_p < 1.0 {
            kept = kept.min(reaching(self.histogram.total() * f64::from(top_p))?.1);
        }
        Some(reaching(self.rng.f64() * kept)?.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Sampler {
        fn sample(&mut self, logits: &mut [f32], allowed: Option<&TokenMask>) -> Result<TokenId> {
            self.choose(logits, allowed).and_then(|token| self.count(token))
        }
    }

    const CHANCES: [f32; 4] = [0.15, 0.5, 0.05, 0.3];

    /// How often each of [`CHANCES`]' tokens is drawn.
    fn shares(settings: Sampling) -> [f32; 4] {
        let mut sampler = Sampler::new(Sampling { seed: Some(1), ..settings }, 4);
        let mut shares = [0.0; 4];
        for _ in 0..20_000 {
            shares[sampler.sample(&mut CHANCES.map(f32::ln), None).unwrap().index()] +=
                1.0 / 20_000.0;
        }
        shares
    }

    fn assert_shares(settings: Sampling, weights: [f32; 4]) {
        let (found, sum) = (shares(settings), weights.iter().sum::<f32>());
        for (share, weight) in found.iter().zip(weights) {
            let close =
                if weight == 0.0 { *share == 0.0 } else { (share - weight / sum).abs() < 0.012 };
            assert!(close, "{found:?} is not in proportion to {weights:?}");
        }
    }

    #[test]
    fn draws_follow_the_filtered_distribution() {
        let warm = Sampling { temperature: 1.0, ..Sampling::GREEDY };
        assert_shares(Sampling::GREEDY, [0.0, 1.0, 0.0, 0.0]);
        assert_shares(warm, CHANCES);
        assert_shares(Sampling { temperature: 0.5, ..warm }, CHANCES.map(|chance| chance * chance));
        assert_shares(Sampling { top_k: 2, ..warm }, [0.0, 0.5, 0.0, 0.3]);
        assert_shares(Sampling { top_p: 0.81, ..warm }, [0.15, 0.5, 0.0, 0.3]);
        assert_shares(Sampling { top_p: 0.0, ..warm }, [0.0, 1.0, 0.0, 0.0]);
        assert_shares(Sampling { top_k: 2, top_p: 0.6, ..warm }, [0.0, 1.0, 0.0, 0.0]);
        assert_shares(Sampling { min_p: 0.4, ..warm }, [0.0, 0.5, 0.0, 0.3]);
    }

    /// The settings' definition, step by step on a sorted copy.
    fn sort_and_sample(logits: &[f32], settings: Sampling, rng: &mut Rng) -> usize {
        let mut order: Vec<_> = (0..logits.len()).filter(|&id| logits[id].is_finite()).collect();
        order.sort_by(|&a, &b| logits[b].partial_cmp(&logits[a]).unwrap());
        if settings.top_k > 0 {
            order.truncate(settings.top_k);
        }
        let limited = (1..logits.len()).contains(&settings.top_k);
        if settings.temperature == 0.0 || (limited && order.len() == 1) {
            return order[0];
        }
        let weigher = Weigher::new(logits[order[0]], settings.temperature);
        let mut weights: Vec<_> =
            order.iter().map(|&id| f64::from(weigher.weight(logits[id]))).collect();
        let place_of = |weights: &[f64], share: f64| {
            let (goal, mut running) = (share * weights.iter().sum::<f64>(), 0.0);
            let reached = |weight| {
                running += weight;
                running >= goal
            };
            weights.iter().position(reached).unwrap()
        };
        weights.truncate(place_of(&weights, settings.top_p.into()) + 1);
        weights.retain(|&weight| weight >= settings.min_p.into());
        order[place_of(&weights, rng.f64())]
    }

    /// Flat, peaked, tied or ascending, the last being the worst order for a shortlist.
    fn random_logits(count: usize, rng: &mut Rng) -> Vec<f32> {
        let (spread, kind) = (rng.choice([0.1, 3.0, 30.0]).unwrap(), rng.u8(..4));
        let logit = |id: usize| {
            let noise = spread * (rng.f32() + rng.f32() + rng.f32() - 1.5);
            match kind {
                0 => noise.round(),
                1 => spread * id as f32 / count as f32,
                _ => noise,
            }
        };
        (0..count).map(logit).collect()
    }

    #[test]
    fn samples_are_those_of_a_sampler_that_sorts_everything() {
        let mut rng = Rng::with_seed(5);
        for case in 0..600 {
            let vocabulary = if case % 200 == 0 { 248_320 } else { rng.usize(1..1500) };
            let settings = Sampling {
                temperature: rng.choice([0.0, 1e-40, 0.05, 0.7, 1.0, 1.0, 100.0]).unwrap(),
                top_k: rng.choice([0, 0, 0, 0, 1, 2, 40, 700, usize::MAX]).unwrap(),
                top_p: rng.choice([1.0, 1.0, 0.999, 0.95, 0.5, 0.0]).unwrap(),
                min_p: rng.choice([0.0, 0.0, 0.001, 0.05, 0.5, 1.0]).unwrap(),
                presence_penalty: rng.choice([0.0, 1.5]).unwrap(),
                seed: Some(case),
                ..Sampling::GREEDY
            };
            let barred = (1..vocabulary as u32).filter(|_| case % 3 == 1 && rng.bool());
            let mask = TokenMask::barring(barred.map(TokenId));
            let (mut sampler, mut draws) =
                (Sampler::new(settings, vocabulary), Rng::with_seed(case));
            for _ in 0..3 {
                let mut logits = random_logits(vocabulary, &mut rng);
                let sampled = sampler.sample(&mut logits, Some(&mask)).unwrap().index();
                assert_eq!(sampled, sort_and_sample(&logits, settings, &mut draws), "{settings:?}");
            }
        }
    }

    #[test]
    fn penalties_subtract_and_then_scale() {
        let settings = Sampling {
            frequency_penalty: 0.5,
            presence_penalty: 1.0,
            repeat_penalty: 2.0,
            ..Sampling::GREEDY
        };
        let mut sampler = Sampler::new(settings, 3);
        for token in [0, 0, 1] {
            let mut logits = [0.0; 3];
            logits[token] = 100.0;
            assert_eq!(sampler.sample(&mut logits, None).unwrap().index(), token);
        }
        let mut logits = [8.0, 1.0, 4.0];
        assert_eq!(sampler.sample(&mut logits, None).unwrap(), TokenId(2));
        assert_eq!(logits, [3.0, -1.0, 4.0]);
    }

    #[test]
    fn a_bias_adds_up_and_comes_before_the_penalties() {
        let bias = [(1, 4.0), (2, -1.0), (1, 2.0), (9, 1.0)].map(|(id, bias)| (TokenId(id), bias));
        let settings = Sampling { repeat_penalty: 2.0, ..Sampling::GREEDY };
        let mut sampler = Sampler::new(settings, 3).biased(&bias);
        assert!(!sampler.changes_a_logit_twice());
        for (token, adjusted) in [(1, [5.0, 8.0, 4.0]), (0, [5.0, 4.0, 4.0])] {
            let mut logits = [5.0, 2.0, 5.0];
            assert_eq!(sampler.sample(&mut logits, None).unwrap(), TokenId(token));
            assert_eq!(logits, adjusted);
        }
        assert!(sampler.changes_a_logit_twice());
    }

    #[test]
    fn barred_tokens_are_never_sampled_and_ties_go_low() {
        let mut sampler = Sampler::new(Sampling::GREEDY, 200);
        let mut logits = [0.0; 200];
        (logits[130], logits[70], logits[71]) = (2.0, 1.0, 1.0);
        let mask = TokenMask::barring([TokenId(130), TokenId(900)]);
        assert_eq!(sampler.sample(&mut logits, Some(&mask)).unwrap(), TokenId(70));
        assert!(
            sampler.sample(&mut logits, Some(&TokenMask::barring((0..200).map(TokenId)))).is_err()
        );
    }
}
