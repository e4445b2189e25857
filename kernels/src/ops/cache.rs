//! What precedes attention: queries and keys are normed and rotated, and keys and values cached.

use half::{bf16, f16};
use lodger_gguf::GgmlType;

use super::norm::rms_norm;
use crate::{AttentionHeads, BLOCK_VALUES, Block, Isa, Kernels, MAX_ATTENTION_WIDTH};

impl Kernels {
    /// Norms and rotates each projected row's heads. Queries go to `queries`, and keys and values to
    /// `entries`. `norms` holds the query and key weights, `angles` each pair's cosine and sine.
    pub fn rotate_and_cache(
        &self,
        heads: AttentionHeads,
        norms: Option<([&[f32]; 2], f32)>,
        angles: &[f32],
        projected: &[f32],
        queries: &mut [f32],
        entries: &mut [u8],
    ) {
        let width = heads.width;
        let inputs =
            angles.chunks_exact(heads.rotated).zip(projected.chunks(heads.projected_width()));
        let outputs =
            queries.chunks_mut(heads.queries * width).zip(entries.chunks_mut(heads.entry_bytes()));
        self.for_each(
            inputs.zip(outputs),
            #[inline(always)]
            |isa, ((angles, projected), (queries, entry))| {
                let norm = |which: usize| norms.map(|(weights, epsilon)| (weights[which], epsilon));
                let (raw_queries, raw_kv) =
                    projected.split_at(heads.queries * heads.query_stride());
                for (raw, query) in
                    raw_queries.chunks(heads.query_stride()).zip(queries.chunks_mut(width))
                {
                    query.copy_from_slice(&raw[..width]);
                    norm_and_rotate(isa, &heads, norm(0), angles, query);
                }
                let head = &mut [0.0; MAX_ATTENTION_WIDTH][..width];
                let cached = entry.chunks_mut(heads.head_bytes());
                for (index, (raw, cached)) in raw_kv.chunks(width).zip(cached).enumerate() {
                    head.copy_from_slice(raw);
                    if index < heads.keys {
                        norm_and_rotate(isa, &heads, norm(1), angles, head);
                    }
                    narrow(heads.cache, head, cached);
                }
            },
        );
    }
}

#[inline(always)]
fn norm_and_rotate(
    isa: Isa,
    heads: &AttentionHeads,
    norm: Option<(&[f32], f32)>,
    angles: &[f32],
    head: &mut [f32],
) {
    if let Some((weight, epsilon)) = norm {
        rms_norm(isa, head, weight, epsilon);
    }
    for (pair, &[cos, sin]) in angles.as_chunks().0.iter().enumerate() {
        let (i, j) = if heads.adjacent_pairs {
            (2 * pair, 2 * pair + 1)
        } else {
            (pair, pair + heads.rotated / 2)
        };
        (head[i], head[j]) = (head[i] * cos - head[j] * sin, head[j] * cos + head[i] * sin);
    }
}

#[inline(always)]
fn narrow(ty: GgmlType, values: &[f32], out: &mut [u8]) {
    #[inline(always)]
    fn each<const N: usize>(values: &[f32], out: &mut [u8], write: impl Fn(f32) -> [u8; N]) {
        for (bytes, &value) in out.as_chunks_mut().0.iter_mut().zip(values) {
            *bytes = write(value);
        }
    }
    match ty {
        GgmlType::F32 => each(values, out, f32::to_le_bytes),
        GgmlType::F16 => each(values, out, |value| f16::from_f32(value).to_le_bytes()),
        GgmlType::BF16 => each(values, out, |value| bf16::from_f32(value).to_le_bytes()),
        GgmlType::Q8_0 => {
            let runs = values.as_chunks::<BLOCK_VALUES>().0;
            for (run, bytes) in runs.iter().zip(out.chunks_exact_mut(ty.block_bytes())) {
                let block = Block::quantize(run);
                bytes[..2].copy_from_slice(&f16::from_f32(block.scale).to_le_bytes());
                bytes[2..].copy_from_slice(bytemuck::cast_slice(&block.values));
            }
        }
        _ => unreachable!("{ty} is not a cache format"),
    }
}
