//! The rows of the n-gram table, which stays on disk.

use std::sync::Arc;

use lodger_constants::{EXACT_ROWS, MAX_NGRAM_HEAD};
use lodger_gguf::{TokenId, blocks};
use rayon::prelude::*;

use super::MappedModel;
use crate::Result;
use crate::device::Input;

impl MappedModel {
    /// Has the disk start on all the rows for `text` from `position` on, while the first layers run.
    pub fn request_ngrams(self: &Arc<Self>, text: &[TokenId], position: usize) {
        let Some(table) = &self.network.ngram_table else { return };
        let (tensor, length) = (table.weight.tensor, table.weight.ty.row_bytes(table.weight.width));
        let rows = (position..text.len()).flat_map(|position| table.hash.rows(&text[..=position]));
        let request = move |model: &Self, row: usize| {
            model.file.request(&model.file.tensors()[tensor], row * length..(row + 1) * length);
        };
        if text.len() - position <= EXACT_ROWS {
            return rows.for_each(|row| request(self, row));
        }
        // Even asking takes a while.
        let (model, rows) = (self.clone(), Vec::from_iter(rows));
        rayon::spawn(move || rows.into_iter().for_each(|row| request(&model, row)));
    }

    /// Writes the convolution's weights as floats, tap by tap.
    pub fn ngram_taps(&self, taps: &mut [f32]) -> Result<()> {
        let ngrams = self.layers().iter().find_map(|layer| layer.ngrams);
        let Some(weight) = ngrams.map(|it| it.convolution) else { return Ok(()) };
        let mut by_channel = vec![0.0; weight.width * weight.rows];
        blocks::dequantize(weight.ty, self.bytes(weight), &mut by_channel)?;
        let tap = |tap| by_channel[tap..].iter().step_by(weight.width);
        taps.iter_mut().zip((0..weight.width).flat_map(tap)).for_each(|(to, from)| *to = *from);
        Ok(())
    }

    /// Writes the table's rows for each row of `input`, side by side, in their place among the pass's.
    pub fn read_ngrams(&self, Input { batch, text }: Input, out: &mut [f32]) -> Result<()> {
        let Some((table, sizes)) = self.network.ngram_table.as_ref().zip(self.sizes().ngrams)
        else {
            return Ok(());
        };
        let (tensor, ty) = (&self.file.tensors()[table.weight.tensor], table.weight.ty);
        let read = |(row, out): (usize, &mut [f32])| {
            let bytes =
                &mut [0; MAX_NGRAM_HEAD * size_of::<f32>()][..ty.row_bytes(sizes.head_width)];
            let rows = table.hash.rows(&text[..=batch.position + row]);
            for (row, out) in rows.zip(out.chunks_mut(sizes.head_width)) {
                self.file.read(tensor, row * bytes.len(), bytes)?;
                blocks::dequantize(ty, bytes, out)?;
            }
            if let Some(scale) = table.scale.map(|scale| self.floats(scale)[0]) {
                out.iter_mut().for_each(|value| *value *= scale);
            }
            Ok(())
        };
        let out = &mut out[batch.first * sizes.width()..][..batch.count * sizes.width()];
        match batch.count {
            ..=EXACT_ROWS => out.chunks_mut(sizes.width()).enumerate().try_for_each(read),
            _ => out.par_chunks_mut(sizes.width()).enumerate().try_for_each(read),
        }
    }
}
