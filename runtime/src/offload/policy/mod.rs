//! Decides which experts VRAM holds. It is pure: no I/O, no clock, no device.
//!
//! An expert's *heat* is its count of uses, in which old ones fade. The hottest expert in RAM takes
//! the slot of the coldest in VRAM when it is hotter by enough to be worth the copy.

mod pool;
#[cfg(test)]
mod tests;
mod tournament;

use lodger_model::Tokens;

use super::profile::Profile;
use crate::Expert;
use pool::{Offer, Pool};

pub use pool::Promotion;

/// The most promotions that start for each token of a pass. A pass of a prompt counts as one token.
pub const PROMOTIONS_PER_TOKEN: usize = 8;

/// After this many tokens a use counts half.
const HALF_LIFE: f32 = 48.0;
/// The most tokens that a pass counts as, since a prompt's routing says little about the reply's.
const HEAVIEST_PASS: f32 = 4.0;
/// Heat is scaled back when a use is worth this much, long before a float overflows.
const LARGEST_UNIT: f32 = 1e18;

/// The expert cache's bookkeeping. Slots come in pools, and an expert only fits its layer's pool.
#[derive(Clone, Debug)]
pub struct Policy {
    pool_of_layer: Vec<usize>,
    pools: Vec<Pool>,
    /// The heat of one use now. It grows, which fades all earlier uses without touching them.
    unit: f32,
    /// The uses of this pass, whose weight is only known at its end.
    observed: Vec<(Expert, u32)>,
    /// How many of the latest passes were parts of a prompt.
    prompt_passes: u32,
    promotions_left: usize,
    profile: Profile,
}

impl Policy {
    /// A pass of more tokens can only be part of a prompt.
    pub const LONGEST_REPLY_PASS: Tokens = Tokens(32);

    /// One whose pools have no slots yet. A `profile` of other dimensions is ignored.
    pub fn new(
        pool_of_layer: &[usize],
        experts_per_layer: usize,
        profile: Option<&Profile>,
    ) -> Self {
        let layers = pool_of_layer.len();
        let profile = profile
            .filter(|profile| profile.has_dimensions(layers, experts_per_layer))
            .map_or_else(|| Profile::blank(layers, experts_per_layer), Profile::clone);
        // What an expert's heat settles at, if it goes on being used at the profile's rate.
        let heat = |expert| profile.rate(expert) * HALF_LIFE / std::f32::consts::LN_2;
        let pool = |pool| {
            let layers = (0..layers).filter(|&layer| pool_of_layer[layer] == pool);
            Pool::new(layers.collect(), experts_per_layer, heat)
        };
        Self {
            pool_of_layer: pool_of_layer.to_vec(),
            pools: (0..pool_of_layer.iter().max().map_or(0, |last| last + 1)).map(pool).collect(),
            unit: 1.0,
            observed: Vec::new(),
            prompt_passes: 0,
            promotions_left: 0,
            profile,
        }
    }

    /// Sets the size of `pool`, and returns the coldest experts if they no longer fit.
    /// Report all arrivals before shrinking it.
    pub fn resize(&mut self, pool: usize, slots: usize) -> Vec<Expert> {
        self.pools[pool].resize(slots)
    }

    /// Gives every free slot to the hottest experts in RAM, which count as arrived. Ties spread
    /// evenly over a pool's layers, lowest index first.
    pub fn fill(&mut self) -> Vec<Expert> {
        self.pools.iter_mut().flat_map(|pool| std::iter::from_fn(|| pool.fill_one())).collect()
    }

    /// Notes experts of `layer` by index, each with how many tokens of this pass chose it.
    pub fn observe(&mut self, layer: usize, uses: impl IntoIterator<Item = (usize, u32)>) {
        let uses = uses.into_iter().map(|(index, count)| (Expert { layer, index }, count));
        self.observed.extend(uses);
    }

    /// Counts what was observed, fades what came before, and allows further promotions.
    pub fn end_pass(&mut self, tokens: Tokens) {
        if tokens == Tokens(0) {
            return self.observed.clear();
        }
        let is_prompt = tokens > Self::LONGEST_REPLY_PASS;
        self.prompt_passes = if is_prompt { self.prompt_passes + 1 } else { 0 };
        // Each further pass of a prompt weighs less, or one of many passes would flush the cache.
        let weight = (tokens.0 as f32).min(HEAVIEST_PASS) / self.prompt_passes.max(1) as f32;
        self.fade(weight);
        self.profile.add_tokens(weight);
        for (expert, count) in self.observed.drain(..) {
            let uses = count as f32 * weight / tokens.0 as f32;
            self.pools[self.pool_of_layer[expert.layer]].warm(expert, uses * self.unit);
            self.profile.add_uses(expert, uses);
        }
        self.promotions_left = PROMOTIONS_PER_TOKEN * if is_prompt { 1 } else { tokens.get() };
    }

    /// The most useful copy to start, while the rate allows one and one is worth it.
    ///
    /// The victim is out at once. The newcomer is left alone until it has [`arrived`](Self::arrived).
    pub fn promote(&mut self) -> Option<Promotion> {
        let left = self.promotions_left.checked_sub(1)?;
        let profit = |offer: &Offer| offer.gained - offer.lost;
        let Offer { promotion, .. } = (self.pools.iter().filter_map(Pool::offer))
            .filter(|offer| self.is_worth_a_copy(offer))
            .max_by(|a, b| profit(a).total_cmp(&profit(b)))?;
        self.pool_of(promotion.expert).start(promotion);
        self.promotions_left = left;
        Some(promotion)
    }

    /// Notes that a promoted expert's copy is complete.
    pub fn arrived(&mut self, expert: Expert) {
        self.pool_of(expert).arrived(expert);
    }

    /// What a later start should know, including what this one was given.
    pub fn profile(&self) -> Profile {
        self.profile.clone()
    }

    /// A count of n uses is uncertain by about its root, and a lead that chance explains is soon
    /// lost again. One use is enough to displace an expert that has none.
    fn is_worth_a_copy(&self, offer: &Offer) -> bool {
        let (gained, lost) = (offer.gained / self.unit, offer.lost / self.unit);
        offer.promotion.victim.is_none() || gained - lost > (1.0 + lost.sqrt()) / 2.0
    }

    fn fade(&mut self, tokens: f32) {
        self.unit *= (tokens / HALF_LIFE).exp2();
        if self.unit > LARGEST_UNIT {
            self.pools.iter_mut().for_each(|pool| pool.scale(self.unit.recip()));
            self.unit = 1.0;
        }
    }

    fn pool_of(&mut self, expert: Expert) -> &mut Pool {
        &mut self.pools[self.pool_of_layer[expert.layer]]
    }
}
