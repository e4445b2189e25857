//! Keeping a model from writing `<tool_call>`, as one token or as several, or the token that its
//! template has in place of that.

use std::sync::Arc;

use llguidance::toktrie::SimpleVob;
use lodger_gguf::TokenId;

use super::compiler::text_of;
use crate::{CALL_START, CallForm, Tokenizer};

const TAG: &[u8] = CALL_START.as_bytes();

/// For each number of the tag's bytes already written, the tokens that do not complete it.
pub struct BanMasks(Vec<SimpleVob>);

impl BanMasks {
    pub fn new(tokenizer: &Tokenizer, form: &CallForm) -> Self {
        let mut masks = vec![SimpleVob::alloc_ones(tokenizer.len()); TAG.len()];
        for id in 0..tokenizer.len() as u32 {
            let text = text_of(tokenizer, form, TokenId(id));
            if !text.contains(&b'>') && !form.is_start(text) {
                continue;
            }
            let holds_tag =
                form.is_start(text) || text.windows(TAG.len()).any(|window| window == TAG);
            for (written, mask) in masks.iter_mut().enumerate() {
                if holds_tag || text.starts_with(&TAG[written..]) {
                    mask.disallow_token(id);
                }
            }
        }
        Self(masks)
    }
}

/// The ban in one reply.
pub struct Ban {
    masks: Arc<BanMasks>,
    /// How much of the tag the text ends in.
    written: usize,
}

impl Ban {
    pub fn new(masks: Arc<BanMasks>) -> Self {
        Self { masks, written: 0 }
    }

    pub fn allowed(&self) -> &SimpleVob {
        &self.masks.0[self.written]
    }

    pub fn accept(&mut self, text: &[u8]) {
        for &byte in text {
            // The tag's first byte occurs nowhere else in it, so no longer overlap is possible.
            self.written = match byte == TAG[self.written] {
                true => (self.written + 1) % TAG.len(),
                false => usize::from(byte == TAG[0]),
            };
        }
    }
}
