//! What reads and joins the residual streams on the CPU: their gates, n-grams and a draft layer.

use lodger_buffers::padded;
use lodger_kernels::{Output, Ring, RowsMut, StreamRows};
use lodger_model::{DraftWeights, NgramWeights, StreamGate, Weight};

use super::Cpu;
use super::buffers::Buffers;
use crate::Result;
use crate::device::{Input, Residual, States};

impl Cpu {
    /// Writes the streams of these rows to the mixed ones, or as floats to the projected ones from row `at`.
    fn norm_streams(
        &mut self,
        input: Residual,
        weight: Option<Weight>,
        keeps: bool,
        at: Option<usize>,
    ) {
        let Buffers { residual, streams, gains, mixed, projected, .. } = &mut self.buffers;
        let (sizes, Residual { first, rows: length }) = (self.model.sizes(), input);
        let (count, all) = (sizes.stored_streams(), sizes.streams_width());
        let rows = StreamRows {
            streams: &mut streams[first * count * sizes.width..],
            gains: &gains[first * count..],
            update: &residual[first * sizes.width..],
            width: sizes.width,
        };
        let out = match at {
            None => mixed.rows_mut(all, length),
            Some(at) => {
                RowsMut::new(&mut projected[at * padded(all)..], &mut mixed.blocks, all, length)
            }
        };
        let norm = weight.map(|weight| (self.model.floats(weight), sizes.epsilon));
        self.kernels.norm_streams(rows, norm, keeps, out);
    }

    pub(super) fn gate_streams(&mut self, input: Residual, weight: Weight, gate: StreamGate) {
        self.norm_streams(input, Some(weight), gate.inject.is_some(), None);
        let Buffers { residual, gains, mixed, prepared, projected, normed, .. } = &mut self.buffers;
        let (model, kernels, rows) = (&self.model, &self.kernels, input.rows);
        let (width, count, rank) =
            (model.sizes().width, model.sizes().stream_count(), gate.down.rows);
        let (streams, share) = (mixed.rows(count * width, rows), 1.0 / count as f32);

        kernels.project(
            gate.inputs().map(|it| model.matrix(it)),
            streams,
            prepared,
            Output::Replace,
        );
        let stride = gate.inputs().map(|it| it.rows).sum();
        kernels.activate(prepared, stride, share, normed.rows_mut(rank, rows));
        kernels.project(
            [model.matrix(gate.up)],
            normed.rows(rank, rows),
            projected,
            Output::Replace,
        );
        kernels.mix_streams(count, streams, projected, normed.rows_mut(width, rows));
        if gate.inject.is_some() {
            let injects = prepared.chunks(stride).take(rows).flat_map(|row| &row[rank..]);
            gains.iter_mut().zip(injects).for_each(|(gain, inject)| *gain = share * inject);
            residual[..rows * width].fill(0.0);
        }
    }

    pub(super) fn join_ngrams(
        &mut self,
        input: Residual,
        inputs: &[Input],
        w: &NgramWeights,
        layer: usize,
    ) -> Result<()> {
        self.norm_streams(input, Some(w.query_norm), false, None);
        let Buffers { recurrent, ngram_taps, streams, normed, projected, mixed, .. } =
            &mut self.buffers;
        let (model, kernels, rows) = (&self.model, &self.kernels, input.rows);
        let (sizes, channels) = (model.sizes(), model.sizes().streams_width());
        inputs.iter().try_for_each(|&input| model.read_ngrams(input, projected))?;
        let table =
            StreamRows { streams: &mut [], gains: &[], update: projected, width: w.key.width };
        kernels.norm_streams(table, None, false, normed.rows_mut(w.key.width, rows));
        let (matrices, table) =
            ([w.key, w.value].map(|it| model.matrix(it)), normed.rows(w.key.width, rows));
        kernels.project(matrices, table, projected, Output::Replace);

        let weights = lodger_kernels::NgramWeights {
            key_norm: model.floats(w.key_norm),
            convolution_norm: model.floats(w.convolution_norm),
            epsilon: sizes.epsilon,
            taps: ngram_taps,
            dilation: sizes.ngrams.map_or(1, |ngrams| ngrams.longest),
        };
        let (streams, stride) = (&mut streams[..rows * channels], channels + sizes.width);
        kernels.gate_ngrams(weights, sizes.width, mixed.rows(channels, rows), projected, streams);
        for &Input { batch, .. } in inputs {
            let [_, kept] = model.recurrent_parts(batch.seat.state, layer);
            let history = Ring {
                kept: &mut recurrent[kept],
                new: &projected[batch.first * stride..][..batch.count * stride],
                stride,
                width: channels,
                position: batch.position,
            };
            let streams = &mut streams[batch.first * channels..][..batch.count * channels];
            kernels.convolve_ngrams(weights, history, streams);
        }
        Ok(())
    }

    pub(super) fn gather_states(&mut self, States { state, has_carried, rows, carries }: States) {
        let (layer, first) = (self.model.layers().len(), usize::from(has_carried));
        if let Some((rows, norm)) = rows {
            self.norm_streams(rows, norm.gate.is_none().then_some(norm.weight), false, Some(first));
        }
        let Buffers { recurrent, projected, .. } = &mut self.buffers;
        let [_, carried] = self.model.recurrent_parts(state, layer);
        let carried = &mut recurrent[carried];
        if has_carried {
            projected[..carried.len()].copy_from_slice(carried);
        }
        if let Some((Residual { rows, .. }, _)) = rows.filter(|_| carries) {
            let last = first + rows - 1;
            carried.copy_from_slice(&projected[last * carried.len()..][..carried.len()]);
        }
    }

    /// From the embeddings in the residual, and the gathered states.
    pub(super) fn join_states(&mut self, rows: usize, draft: &DraftWeights) {
        let Buffers { residual, streams, projected, mixed, .. } = &mut self.buffers;
        let (model, sizes) = (&self.model, self.model.sizes());
        let norms = [draft.embedding_norm, draft.state_norm].map(|it| model.floats(it));
        let pairs = rows * sizes.stream_count();
        let out = mixed.rows_mut(draft.join.width, pairs);
        self.kernels.pair(residual, projected, norms, sizes.epsilon, out);
        residual[..rows * sizes.width].fill(0.0);
        let out = if sizes.streams.is_some() { streams } else { residual };
        let input = mixed.rows(draft.join.width, pairs);
        self.kernels.project([model.matrix(draft.join)], input, out, Output::Replace);
    }
}
