//! Reads each layer's attention from the keys.

use crate::keys::Keys;
use crate::{Architecture, Attention, Cache, Parts, Result, Tokens};

const PATTERN: &str = "attention.sliding_window_pattern";

/// The attention that each layer has, unless it turns out to be recurrent.
pub(super) fn read(
    keys: &Keys,
    architecture: &Architecture,
    width: usize,
    parts: &[Parts],
    guesses: &mut Vec<String>,
) -> Result<Vec<Option<Attention>>> {
    let layers = keys.layer_count()?;
    let heads = keys.per_layer("attention.head_count")?.unwrap_or(vec![0; layers]);
    let kv_heads = keys.per_layer("attention.head_count_kv")?.unwrap_or(heads.clone());
    let derived = width / heads.iter().copied().find(|&count| count > 0).unwrap_or(1);
    let head_width = |key: &str| -> Result<_> {
        let full = keys.optional_size(key)?.unwrap_or(derived);
        Ok([full, keys.optional_size(&format!("{key}_swa"))?.unwrap_or(full)])
    };
    let key_widths = head_width("attention.key_length")?;
    // Where the engine runs it, values are as wide as keys, unless a key says otherwise.
    let as_keys = architecture.runs && keys.optional_size("attention.value_length")?.is_none();
    let value_widths = if as_keys { key_widths } else { head_width("attention.value_length")? };
    let latent = keys
        .optional_size("attention.key_length_mla")?
        .zip(keys.optional_size("attention.value_length_mla")?);
    let own = latent.map_or(Cache::KeysAndValues, |(query_width, output_width)| Cache::Latent {
        query_width,
        output_width,
    });
    let borrowing = keys.optional_size("attention.shared_kv_layers")?.unwrap_or(0);

    let layer = |(index, window): (usize, Option<Tokens>)| {
        let (kind, parts) = (usize::from(window.is_some()), &parts[index]);
        let plain = Attention {
            query_heads: heads[index],
            kv_heads: kv_heads[index],
            head_width: key_widths[kind],
            value_width: value_widths[kind],
            is_gated: false,
            has_head_norms: architecture.has_head_norms || parts.has("attn_q_norm"),
            window,
            cache: if index + borrowing < layers { own } else { Cache::Borrowed },
        };
        let gated = Attention { is_gated: true, ..plain };
        let has_gates = parts.rows("attn_q") == Some(gated.query_width())
            || parts.has("attn_output") && parts.rows("attn_qkv") == Some(gated.projected_width());
        (heads[index] > 0 && kv_heads[index] > 0).then_some(if has_gates { gated } else { plain })
    };
    Ok(windows(keys, architecture, guesses)?.into_iter().enumerate().map(layer).collect())
}

fn windows(
    keys: &Keys,
    architecture: &Architecture,
    guesses: &mut Vec<String>,
) -> Result<Vec<Option<Tokens>>> {
    let layers = keys.layer_count()?;
    let sizes = keys.per_layer("attention.sliding_window")?.unwrap_or_default();
    // Some files have the key, and mean nothing by it.
    let may_have = !architecture.runs || architecture.window_period.is_some();
    let Some(window) = sizes.into_iter().max().filter(|&size| size > 0 && may_have) else {
        return Ok(vec![None; layers]);
    };
    let windowed: Vec<bool> = if keys.is_list(PATTERN) {
        keys.per_layer(PATTERN)?.into_iter().flatten().map(|flag| flag != 0).collect()
    } else if let Some(period) = keys.optional_size(PATTERN)?.or(architecture.window_period) {
        (1..=layers).map(|number| !number.is_multiple_of(period)).collect()
    } else {
        if !architecture.is_checked {
            guesses.push(format!(
                "the file does not say which layers use its window of {window} tokens, \
                 so all are charged the whole context"
            ));
        }
        vec![false; layers]
    };
    Ok(windowed.into_iter().map(|is| is.then_some(Tokens(window as u32))).collect())
}
