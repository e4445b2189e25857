//! Decoding a block at a time: masked-block passes fill its surest rows, and a causal pass then
//! commits it.

use std::time::Instant;

use lodger_gguf::TokenId;

use super::reply::{Filled, Finish};
use super::step::Step;
use crate::decode::Chances;
use crate::{BlockRow, Result, Session, TokenMask};

/// No token is sampled from the prompt's pass, so nothing else waits for a GPU to finish it.
pub(super) fn begin(step: &mut Step) -> Result<()> {
    step.session.engine.wait()?;
    step.partial.decode_began = Some(Instant::now());
    Ok(())
}

/// Decodes the next block, unless the context has no room for one.
pub(super) fn block(step: &mut Step) -> Result<Option<Finish>> {
    let engine = &step.session.engine;
    let (mask, workload) = (engine.mask_token()?, engine.workload());
    // At the end of the context, a narrower block still fits.
    let most = workload.tentative.get().min(workload.context.get() - step.partial.text.len());
    let Some(width) = (1..=most).rfind(|&rows| engine.can_mask(rows)) else {
        return Ok(Some(Finish::ContextFull));
    };
    if let last_block @ [_, ..] = &step.partial.text[step.position()..] {
        let Session { engine, lives, .. } = step.session;
        let used = engine.prefill(&mut lives[step.live].sequence, last_block)?;
        step.partial.note_pass(used);
    }
    fill(step, &mut vec![mask; width], mask)
}

/// Resolves `block`, whose pending rows hold `mask`, and emits its left end as that settles.
fn fill(step: &mut Step, block: &mut [TokenId], mask: TokenId) -> Result<Option<Finish>> {
    let mut emitted = Vec::with_capacity(block.len());
    while block.contains(&mask) && !step.listener.has_left() {
        step.masked_pass(block)?;
        let mut candidates = candidates(step, block, mask)?;
        let surer =
            |best: Filled, it: Filled| if it.confidence > best.confidence { it } else { best };
        let surest = candidates.iter().copied().reduce(surer);
        candidates.retain(|it| it.confidence > step.partial.decoding.threshold);
        candidates.extend(surest.filter(|_| candidates.is_empty()));
        step.listener.filled(&candidates);
        candidates.iter().for_each(|it| block[it.row] = it.token);

        while let Some(&token) = block.get(emitted.len()).filter(|&&token| token != mask)
            && step.finish().is_none()
        {
            let was_exact = step.listener.is_exact();
            emitted.push((token, step.emit(token)));
            if !was_exact && step.listener.is_exact() && step.partial.sampler.has_defaults() {
                // The later rows were filled under penalties that rest from here on.
                block[emitted.len()..].fill(mask);
            }
        }
    }
    // Penalties count only the blocks that are finished.
    let sampler = &mut step.partial.sampler;
    emitted.into_iter().try_for_each(|(token, is_exact)| sampler.note(token, is_exact))?;
    Ok(step.finish())
}

/// A token for each pending row, from the pass that has just been made.
fn candidates(step: &mut Step, block: &[TokenId], mask: TokenId) -> Result<Vec<Filled>> {
    let mut allowed = step.listener.allowed().cloned().unwrap_or(TokenMask::barring([]));
    allowed.bar([mask]);
    let sampler = &mut step.partial.sampler;
    let candidate = |row| {
        let logits = step.session.engine.row_logits(row)?;
        sampler.adjust(logits, Some(&allowed), BlockRow { index: row, block });
        let token = sampler.draw(logits)?;
        Ok(Filled { row, token, confidence: Chances::of(logits).of_token(token) })
    };
    (0..block.len()).filter(|&row| block[row] == mask).map(candidate).collect()
}
