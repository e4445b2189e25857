//! What a request's bias, a reply's earlier tokens and its length do to the next one's logits.

use std::collections::BTreeMap;

use lodger_gguf::TokenId;

use super::settings::Sampling;
use crate::{Error, Result};

/// The tokens that the ramps favour.
#[derive(Clone, Debug, Default)]
pub struct Endings {
    /// Those that end the reply.
    pub stop: Vec<TokenId>,
    /// The one that ends its reasoning; `None` if the prompt has ended that already.
    pub think_end: Option<TokenId>,
}

/// A row's place in a block whose tokens have not been counted yet.
#[derive(Clone, Copy, Default)]
pub struct BlockRow<'a> {
    /// Its number.
    pub index: usize,
    /// The whole block.
    pub block: &'a [TokenId],
}

pub(super) struct Penalties {
    /// How often each token of the vocabulary has been counted.
    uses: Vec<u32>,
    /// The tokens that have been.
    used: Vec<TokenId>,
    length: usize,
    pub endings: Endings,
    pub bias: BTreeMap<TokenId, f32>,
}

impl Penalties {
    pub fn new(vocabulary: usize) -> Self {
        let (uses, used) = (vec![0; vocabulary], Vec::with_capacity(vocabulary));
        Self { uses, used, length: 0, endings: Endings::default(), bias: BTreeMap::new() }
    }

    pub fn vocabulary(&self) -> usize {
        self.uses.len()
    }

    pub fn count(&mut self, token: TokenId) -> Result<()> {
        let too_small = Error::Misuse("the sampler is for a smaller vocabulary");
        let uses = self.uses.get_mut(token.index()).ok_or(too_small)?;
        self.used.extend((*uses == 0).then_some(token));
        (*uses, self.length) = (*uses + 1, self.length + 1);
        Ok(())
    }

    /// Lengthens the reply by a token that does not count against itself.
    pub fn pass_over(&mut self, token: TokenId) {
        self.length += 1;
        self.endings.think_end.take_if(|end| *end == token);
    }

    pub fn is_used(&self, token: TokenId) -> bool {
        self.uses.get(token.index()).is_some_and(|&uses| uses > 0)
    }

    pub fn uses(&self) -> impl Iterator<Item = (TokenId, u32)> {
        self.used.iter().map(|&token| (token, self.uses[token.index()]))
    }

    /// What the ramps add to which logits.
    pub fn boosts(
        &self,
        settings: &Sampling,
        row: BlockRow,
    ) -> impl Iterator<Item = (TokenId, f32)> {
        let position = self.length + row.index + 1;
        let [stopping, concluding] =
            [settings.length_ramp, settings.think_ramp].map(|ramp| ramp.at(position));
        let think_end =
            self.endings.think_end.filter(|end| !self.is_used(*end) && !row.block.contains(end));
        let stops = self.endings.stop.iter().map(move |&token| (token, stopping));
        let all = stops.chain(think_end.map(|token| (token, concluding)));
        all.filter(|(token, boost)| *boost != 0.0 && token.index() < self.uses.len())
    }

    pub fn apply(&self, settings: &Sampling, row: BlockRow, logits: &mut [f32]) {
        let Sampling { frequency_penalty, presence_penalty, repeat_penalty, .. } = *settings;
        self.bias.iter().for_each(|(token, bias)| logits[token.index()] += bias);
        for (token, uses) in self.uses() {
            let logit = logits[token.index()] - frequency_penalty * uses as f32 - presence_penalty;
            logits[token.index()] =
                if logit < 0.0 { logit * repeat_penalty } else { logit / repeat_penalty };
        }
        self.boosts(settings, row).for_each(|(token, boost)| logits[token.index()] += boost);
    }
}
