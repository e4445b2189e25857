//! How much each expert is used in the long run, which lets the next start be warm.

use serde::{Deserialize, Serialize};

use crate::Expert;

/// All counts are halved on reaching this many tokens, so that old habits are forgotten.
const MOST_TOKENS: f32 = 16_384.0;

/// Use counts for every routed expert of a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Profile {
    /// How many tokens were counted.
    tokens: f32,
    /// How many of them chose each expert, by layer and index.
    uses: Vec<Vec<f32>>,
}

impl Profile {
    pub(super) fn blank(layers: usize, experts_per_layer: usize) -> Self {
        Self { tokens: 0.0, uses: vec![vec![0.0; experts_per_layer]; layers] }
    }

    pub(super) fn has_dimensions(&self, layers: usize, experts_per_layer: usize) -> bool {
        self.uses.len() == layers && self.uses.iter().all(|layer| layer.len() == experts_per_layer)
    }

    /// The share of tokens that chose `expert`.
    pub(super) fn rate(&self, Expert { layer, index }: Expert) -> f32 {
        self.uses[layer][index] / self.tokens.max(1.0)
    }

    pub(super) fn add_tokens(&mut self, tokens: f32) {
        if self.tokens + tokens > MOST_TOKENS {
            self.tokens /= 2.0;
            self.uses.iter_mut().flatten().for_each(|uses| *uses /= 2.0);
        }
        self.tokens += tokens;
    }

    pub(super) fn add_uses(&mut self, Expert { layer, index }: Expert, uses: f32) {
        let count = &mut self.uses[layer][index];
        // Rounding must not make a profile that would be refused when it is read back.
        *count = (*count + uses).min(self.tokens);
    }
}

#[derive(Deserialize)]
struct Unchecked {
    tokens: f32,
    uses: Vec<Vec<f32>>,
}

impl TryFrom<Unchecked> for Profile {
    type Error = &'static str;

    fn try_from(Unchecked { tokens, uses }: Unchecked) -> Result<Self, Self::Error> {
        // The sign bit, since -0 would sort as the hottest of all.
        let is_within = |count: f32, most| count.is_sign_positive() && count <= most;
        if !is_within(tokens, MOST_TOKENS) {
            Err("its count of tokens is out of range")
        } else if !uses.iter().flatten().all(|&count| is_within(count, tokens)) {
            Err("a count of uses is negative, or more than that of tokens")
        } else if !uses.windows(2).all(|pair| pair[0].len() == pair[1].len()) {
            Err("its layers differ in length")
        } else {
            Ok(Self { tokens, uses })
        }
    }
}
