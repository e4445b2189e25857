//! Reads which layers are recurrent, and the size of their state.

use crate::keys::{Keys, MAX_SIZE};
use crate::{Attention, Parts, Recurrence, Result};

/// Each layer's recurrence. A recurrent layer loses its `attention`, unless it has tensors for both.
pub(super) fn read(
    keys: &Keys,
    width: usize,
    parts: &[Parts],
    attention: &mut [Option<Attention>],
) -> Result<Vec<Option<Recurrence>>> {
    let Some(sizes) = sizes(keys, width)? else { return Ok(vec![None; parts.len()]) };
    let declared = keys.has("attention.recurrent_layers") || keys.has("full_attention_interval");
    let by_keys = keys.recurrent_layers()?;
    let some_have_no_heads = attention.iter().any(Option::is_none);
    let by_tensors = keys.has("ssm.state_size") && parts.iter().any(|p| p.has_any("ssm_"));

    let mut layers = Vec::new();
    for ((parts, attention), by_keys) in parts.iter().zip(attention).zip(by_keys) {
        let is_recurrent = match () {
            () if declared => by_keys,
            () if by_tensors => parts.has_any("ssm_"),
            () if some_have_no_heads => attention.is_none(),
            () => by_keys,
        };
        if is_recurrent && !parts.has("attn_output") {
            *attention = None;
        }
        layers.push(is_recurrent.then_some(sizes));
    }
    Ok(layers)
}

fn sizes(keys: &Keys, width: usize) -> Result<Option<Recurrence>> {
    let over_the_residual = |taps, head_width| {
        Some(Recurrence { inner_width: width, head_width, taps, ..Recurrence::default() })
    };
    if let Some(taps) = keys.optional_size("shortconv.l_cache")? {
        return Ok(over_the_residual(taps, 0));
    }
    if let Some(head_width) = keys.optional_size("wkv.head_size")? {
        let shifts = keys.optional_size("token_shift_count")?.unwrap_or(2);
        return Ok(over_the_residual(shifts + 1, head_width));
    }
    let Some(head_width) = keys.optional_size("ssm.state_size")? else { return Ok(None) };
    let inner_width = match keys.optional_size("ssm.inner_size")? {
        Some(inner_width) => inner_width,
        None => (keys.size("ssm.time_step_rank")? * head_width).min(MAX_SIZE),
    };
    Ok(Some(Recurrence {
        key_heads: keys.optional_size("ssm.group_count")?.unwrap_or(0),
        value_heads: keys.optional_size("ssm.time_step_rank")?.unwrap_or(0),
        head_width,
        inner_width,
        taps: keys.size("ssm.conv_kernel")?,
    }))
}
