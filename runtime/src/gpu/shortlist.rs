//! The first half of sampling, on the GPU: only the best few tokens cross PCIe, not all logits.

use std::rc::Rc;

use lodger_buffers::Role;
use lodger_constants::{RULES_HEADER, SHORTLIST, SHORTLIST_SPAN};
use lodger_gguf::TokenId;

use super::launchers::{Penalize, Shortlist, ShortlistSpans};
use super::queue::Queue;
use crate::offload::{Address, Allocator, Pinned};
use crate::{Error, Result, Sampler, TokenMask};

/// Marks an entry that has a float to add in place of a count.
const BOOSTED: u32 = 1 << 31;
/// These share out the used tokens, however many there are.
const PENALTY_BLOCKS: usize = 8;
/// They are sent so many at a time, so that one recorded copy serves many tokens.
const USES_STEP: usize = 256;

pub(super) struct Shortlister {
    queue: Rc<dyn Queue>,
    vocabulary: usize,
    rules: Pinned<u32>,
    ranks: Pinned<u64>,
}

impl Shortlister {
    pub fn allocate(from: &mut Allocator, queue: Rc<dyn Queue>, vocabulary: usize) -> Result<Self> {
        let (rules, ranks) = (from.pinned(Role::SamplerRules)?, from.pinned(Role::Shortlist)?);
        Ok(Self { queue, vocabulary, rules, ranks })
    }

    /// The `length` best of the `allowed` tokens, best first, with their penalised logits.
    pub fn shortlist(
        &mut self,
        logits: Address,
        length: usize,
        sampler: &Sampler,
        allowed: Option<&TokenMask>,
    ) -> Result<Vec<(TokenId, f32)>> {
        self.send_rules(sampler, allowed)?;
        let (rules, spans) = (self.rules.vram, self.vocabulary.div_ceil(SHORTLIST_SPAN));
        let (barred, ranks) =
            (rules.after::<u32>(RULES_HEADER), self.ranks.vram.after::<u64>(SHORTLIST));
        let uses = barred.after::<u32>(self.mask_words());
        self.queue.launch(Penalize { rules, uses, logits }, [PENALTY_BLOCKS, 1, 1])?;
        let [vocabulary, count, kept] =
            [self.vocabulary, spans * length, length].map(|size| size as u32);
        let search = ShortlistSpans { logits, vocabulary, barred, length: kept, ranks };
        self.queue.launch(search, [spans, 1, 1])?;
        self.queue
            .launch(Shortlist { ranks, count, length: kept, out: self.ranks.vram }, [1, 1, 1])?;
        self.ranks.download(0..length)?;
        let found = self.ranks.items()?[..length].iter().take_while(|&&rank| rank > 0);
        found.map(|&rank| unrank(rank)).collect()
    }

    fn mask_words(&self) -> usize {
        self.vocabulary.div_ceil(32)
    }

    fn send_rules(&mut self, sampler: &Sampler, allowed: Option<&TokenMask>) -> Result<()> {
        let (settings, fixed) = (sampler.settings(), RULES_HEADER + self.mask_words());
        let (rules, uses) = self.rules.items()?.split_at_mut(fixed);
        let mut used = 0_usize;
        let boosts = sampler.boosts().map(|(token, boost)| [token.0 | BOOSTED, boost.to_bits()]);
        let entries = sampler.uses().map(|(token, count)| [token.0, count]).chain(boosts);
        for (place, entry) in uses.as_chunks_mut().0.iter_mut().zip(entries) {
            (*place, used) = (entry, used + 1);
        }
        let (header, mask) = rules.split_at_mut(RULES_HEADER);
        let penalties =
            [settings.frequency_penalty, settings.presence_penalty, settings.repeat_penalty];
        header[0] = used as u32;
        header[1..].copy_from_slice(&penalties.map(f32::to_bits));
        mask.fill(0);
        let barred = allowed.map_or(&[][..], TokenMask::barred);
        mask.iter_mut().zip(barred).for_each(|(word, barred)| *word = *barred);
        let sent = uses.len().min(2 * used.next_multiple_of(USES_STEP));
        self.rules.upload(fixed + sent)
    }
}

/// Undoes the kernels' `rank`.
fn unrank(rank: u64) -> Result<(TokenId, f32)> {
    const TOP_BIT: u32 = 1 << 31;
    let ordered = (rank >> 32) as u32;
    let logit = f32::from_bits(if ordered & TOP_BIT == 0 { !ordered } else { ordered ^ TOP_BIT });
    let token = TokenId(!(rank as u32) & !TOP_BIT);
    if logit.is_finite() { Ok((token, logit)) } else { Err(Error::NotANumber) }
}
