//! The forward pass's operations on the CPU.

mod buffers;

use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Instant;

use lodger_gguf::TokenId;
use lodger_kernels::{
    AttentionHeads, AttentionInputs, BlendWeights, DeltaWeights, ExpertJob, Kernels, Output,
    Rotation, narrow_to_coreset, sort_choices,
};
use lodger_model::{DeltaNet, HeadNorms, Layer, Mixer, Weight};

use crate::allocation::Unallocated;
use crate::loading::{Meter, touch_weights};
use crate::model::{Commit, Device, Model, Pass, StatePart, part_starts};
use crate::offload::CpuExperts;
use crate::timing::Stopwatch;
use crate::{Error, Expert, ExpertUse, Routing, Stage, Timing};
use buffers::{Buffers, LayerState};

pub(crate) struct Cpu {
    model: Arc<Model>,
    kernels: Kernels,
    buffers: Buffers,
    experts: CpuExperts,
    position: usize,
    rows: usize,
    routing: Option<Sender<Routing>>,
    stopwatch: Stopwatch<Instant>,
}

impl Cpu {
    pub fn load(
        model: Arc<Model>,
        kernels: Kernels,
        list: &mut Unallocated,
        meter: &Meter,
    ) -> Result<Self, Error> {
        let buffers = Buffers::allocate(list, model.layers().len())?;
        let (layers, count) = (0..model.layers().len(), model.sizes().experts.count);
        let routed = layers.flat_map(|layer| (0..count).map(move |index| Expert { layer, index }));
        let dense = model.blueprint.dense().into_iter().map(|weight| model.bytes(weight));
        touch_weights(
            dense.chain(routed.flat_map(|expert| model.expert_parts(expert))).collect(),
            meter,
        );
        Ok(Self {
            model,
            kernels,
            buffers,
            experts: CpuExperts::allocate(list)?,
            position: 0,
            rows: 0,
            routing: None,
            stopwatch: Stopwatch::default(),
        })
    }

    /// The floats that a DeltaNet layer's projections of the current rows take.
    fn delta_projections(&self) -> usize {
        self.rows * self.model.sizes().delta_net.projected_width()
    }
}

fn rotation<'a>(
    model: &'a Model,
    norm: Option<Weight>,
    angles: &'a [f32],
    rows: usize,
) -> Rotation<'a> {
    Rotation {
        norm: norm.map(|weight| (model.floats(weight), model.sizes().epsilon)),
        angles: &angles[..rows * model.attention.rotated],
    }
}

impl Device for Cpu {
    fn begin(&mut self, tokens: &[TokenId], position: usize) -> Result<(), Error> {
        (self.position, self.rows) = (position, tokens.len());
        self.model.angles(position, tokens.len(), &mut self.buffers.angles);
        self.model.embed(tokens, &mut self.buffers.residual)
    }

    fn norm(&mut self, weight: Weight, rows: Range<usize>) -> Result<(), Error> {
        self.rows = rows.len();
        let Buffers { residual, normed, .. } = &mut self.buffers;
        let input = &residual[rows.start * weight.width..rows.end * weight.width];
        let out = normed.rows_mut(weight.width, rows.len());
        self.kernels.norm(input, self.model.floats(weight), self.model.sizes().epsilon, out);
        Ok(())
    }

    fn project(&mut self, matrices: &[Weight]) -> Result<(), Error> {
        let Buffers { normed, projected, .. } = &mut self.buffers;
        let matrices = matrices.iter().map(|&weight| self.model.matrix(weight));
        let input = normed.rows(self.model.sizes().width, self.rows);
        self.kernels.project(matrices, input, projected, Output::Replace);
        Ok(())
    }

    fn add_mixed(&mut self, output: Weight) -> Result<(), Error> {
        let Buffers { mixed, residual, .. } = &mut self.buffers;
        let (input, mode) =
            (mixed.rows(output.width, self.rows), Output::Add(self.model.sizes().scales.residual));
        self.kernels.project([self.model.matrix(output)], input, residual, mode);
        Ok(())
    }

    fn rotate_and_cache(&mut self, layer: usize, norms: Option<HeadNorms>) -> Result<(), Error> {
        let Buffers { layers, angles, projected, prepared, .. } = &mut self.buffers;
        let heads = self.model.attention;
        let rotation = |norm| rotation(&self.model, norm, angles, self.rows);
        let (query, key) = norms.map(|norms| (norms.query, norms.key)).unzip();
        self.kernels.rotate_queries(heads, rotation(query), projected, prepared);
        self.kernels.cache(heads, rotation(key), projected, self.position, &mut layers[layer].kv);
        Ok(())
    }

    fn retire(&mut self, index: usize, layer: &Layer, count: usize) -> Result<usize, Error> {
        // A listener is owed every row's choices.
        let (Mixer::Attention(weights), None) = (&layer.mixer, &self.routing) else { return Ok(0) };
        let rows = self.rows;
        self.norm(layer.mixer_norm, 0..count)?;
        self.project(&[weights.key, weights.value])?;

        let Buffers { layers, angles, projected, residual, .. } = &mut self.buffers;
        let (model, sizes) = (&self.model, self.model.sizes());
        let heads = AttentionHeads { queries: 0, ..model.attention };
        let rotation = rotation(model, weights.head_norms.map(|norms| norms.key), angles, count);
        self.kernels.cache(heads, rotation, projected, self.position, &mut layers[index].kv);

        angles.copy_within(count * heads.rotated..rows * heads.rotated, 0);
        residual.copy_within(count * sizes.width..rows * sizes.width, 0);
        self.position += count;
        Ok(count)
    }

    fn attend(&mut self, layer: usize, pass: Pass) -> Result<(), Error> {
        let Buffers { layers, projected, prepared, partials, mixed, .. } = &mut self.buffers;
        let inputs = AttentionInputs {
            position: self.position,
            looks_ahead: pass.is_preview(),
            queries: prepared,
            projected,
            cache: &layers[layer].kv,
        };
        let out = mixed.rows_mut(self.model.sizes().attention.output_width(), self.rows);
        self.kernels.attend(self.model.attention, inputs, partials, out);
        Ok(())
    }

    fn convolve(&mut self, layer: usize, weights: &DeltaNet, pass: Pass) -> Result<(), Error> {
        let (model, heads) = (&self.model, self.model.delta_net);
        let projected = &self.buffers.projected[..self.delta_projections()];
        let LayerState { recurrent, preview_weights, .. } = &mut self.buffers.layers[layer];
        let weights = DeltaWeights {
            convolution: model.floats(weights.convolution),
            lookahead: pass.is_preview().then_some(preview_weights),
            rates: model.floats(weights.rate),
            rates_are_logarithms: model.rates_are_logarithms,
            step_biases: model.floats(weights.step_bias),
        };
        let history = &mut recurrent[model.sizes().delta_net.matrix_values()..];
        let prepared = &mut self.buffers.prepared[..self.rows * heads.prepared_width()];
        self.kernels.convolve(heads, weights, history, projected, prepared);
        if pass.commits() {
            self.kernels.remember(heads, projected, history);
        }
        Ok(())
    }

    fn scan(&mut self, layer: usize, commit: Commit) -> Result<(), Error> {
        let Buffers { layers, prepared, mixed, .. } = &mut self.buffers;
        let (sizes, heads) = (self.model.sizes().delta_net, self.model.delta_net);
        let prepared = &prepared[..self.rows * heads.prepared_width()];
        let state = &mut layers[layer].recurrent[..sizes.matrix_values()];
        let out = mixed.rows_mut(sizes.output_width(), self.rows);
        self.kernels.scan(heads, prepared, state, commit == Commit::Now, out);
        Ok(())
    }

    fn blend(&mut self, layer: usize, decays: bool) -> Result<(), Error> {
        let Buffers { layers, prepared, mixed, .. } = &mut self.buffers;
        let (sizes, heads, state) =
            (self.model.sizes().delta_net, self.model.delta_net, &layers[layer]);
        let [_, scales, past_biases, past_slopes] =
            part_starts(sizes).map(|start| &state.preview_weights[start..]);
        self.kernels.blend(
            heads,
            BlendWeights {
                scales,
                past_biases,
                past_slopes,
                log_width: Model::log_width(self.rows),
                decays,
            },
            &prepared[..self.rows * heads.prepared_width()],
            &state.recurrent[..sizes.matrix_values()],
            mixed.rows_mut(sizes.output_width(), self.rows),
        );
        Ok(())
    }

    fn gated_norm(&mut self, _layer: usize, weight: Weight) -> Result<(), Error> {
        let Buffers { projected, mixed, .. } = &mut self.buffers;
        let (model, sizes) = (&self.model, self.model.sizes());
        let mixed = mixed.rows_mut(sizes.delta_net.output_width(), self.rows);
        self.kernels.gated_norm(
            model.delta_net,
            model.floats(weight),
            sizes.epsilon,
            projected,
            mixed,
        );
        Ok(())
    }

    fn record(&mut self, layer: usize) -> Result<(), Error> {
        let length = self.delta_projections();
        self.buffers.layers[layer].record[..length]
            .copy_from_slice(&self.buffers.projected[..length]);
        Ok(())
    }

    fn recall(&mut self, layer: usize, rows: usize) -> Result<(), Error> {
        self.rows = rows;
        let length = self.delta_projections();
        self.buffers.projected[..length]
            .copy_from_slice(&self.buffers.layers[layer].record[..length]);
        Ok(())
    }

    fn narrow_to_coreset(&mut self, layer: usize, top_p: f32) -> Result<(), Error> {
        let (Buffers { projected, choices, .. }, mixture) =
            (&mut self.buffers, self.model.mixture(layer));
        let choices = &mut choices[..self.rows * mixture.used];
        self.kernels.choose(mixture, projected, choices);
        narrow_to_coreset(mixture, top_p, choices, projected);
        Ok(())
    }

    fn route(&mut self, layer: usize) -> Result<(), Error> {
        let Buffers { projected, choices, groups, places, members, .. } = &mut self.buffers;
        let mixture = self.model.mixture(layer);
        let choices = &mut choices[..self.rows * mixture.used];
        self.kernels.choose(mixture, projected, choices);
        sort_choices(choices, mixture.used, groups, places, members);
        if let Some(routing) = &self.routing {
            let experts = choices.iter().map(|choice| choice.expert).collect();
            // Nobody has to listen.
            let _ = routing.send(Routing { layer, experts });
        }
        Ok(())
    }

    fn report_routing(&mut self, to: Sender<Routing>) -> Result<(), Error> {
        self.routing = Some(to);
        Ok(())
    }

    fn run_experts(&mut self, layer: usize) -> Result<ExpertUse, Error> {
        let Buffers { normed, groups, members, expert_outputs, .. } = &mut self.buffers;
        let (model, mixture) = (&*self.model, self.model.mixture(layer));
        let choices = self.rows * mixture.used;
        let shared = model.layers()[layer].experts.shared.map(|shared| ExpertJob {
            matrices: shared.parts().map(|weight| model.matrix(weight)),
            members: None,
            first: choices,
        });
        // The shared expert has the most rows, so it goes first and nobody waits for it at the end.
        let jobs = shared.into_iter().chain(CpuExperts::jobs(model, layer, groups, members));
        let results = &mut expert_outputs[..(choices + self.rows) * mixture.width];
        self.experts.run(
            &self.kernels,
            model,
            jobs,
            normed.rows(mixture.width, self.rows),
            results,
        );
        Ok(ExpertUse { total: choices as u64, on_card: 0 })
    }

    fn add_experts(&mut self, layer: usize) -> Result<(), Error> {
        let Buffers { projected, choices, places, expert_outputs, residual, .. } =
            &mut self.buffers;
        let mixture = self.model.mixture(layer);
        let choices = &choices[..self.rows * mixture.used];
        let residual = &mut residual[..self.rows * mixture.width];
        self.kernels.combine(mixture, projected, choices, places, expert_outputs, residual);
        Ok(())
    }

    fn score(&mut self, output: Weight) -> Result<(), Error> {
        let Buffers { normed, logits, .. } = &mut self.buffers;
        let (input, logits) =
            (normed.rows(output.width, self.rows), &mut logits[..self.rows * output.rows]);
        self.kernels.project([self.model.matrix(output)], input, logits, Output::Replace);
        let scale = self.model.sizes().scales.logits;
        if scale != 1.0 {
            logits.iter_mut().for_each(|logit| *logit *= scale);
        }
        Ok(())
    }

    fn logits(&mut self, rows: Range<usize>) -> Result<&mut [f32], Error> {
        let vocabulary = self.model.sizes().vocabulary;
        Ok(&mut self.buffers.logits[rows.start * vocabulary..rows.end * vocabulary])
    }

    fn install(&mut self, layer: usize, weights: &[f32]) -> Result<(), Error> {
        self.buffers.layers[layer].preview_weights.copy_from_slice(weights);
        Ok(())
    }

    fn forget(&mut self) -> Result<(), Error> {
        self.buffers.layers.iter_mut().for_each(|layer| layer.recurrent.fill(0.0));
        Ok(())
    }

    fn save(&mut self, layer: usize, part: StatePart, bytes: &mut [u8]) -> Result<(), Error> {
        self.buffers.layers[layer].save(self.model.attention, part, bytes);
        Ok(())
    }

    fn restore(&mut self, layer: usize, part: StatePart, bytes: &[u8]) -> Result<(), Error> {
        self.buffers.layers[layer].restore(self.model.attention, part, bytes);
        Ok(())
    }

    fn start_timing(&mut self) {
        self.stopwatch.start();
    }

    fn enter(&mut self, stage: Stage) -> Result<(), Error> {
        self.stopwatch.enter(stage, || Ok(Instant::now()))
    }

    fn stop_timing(&mut self) -> Result<Vec<Timing>, Error> {
        self.stopwatch.stop(Ok(Instant::now()), |start, end| Ok(*end - *start))
    }
}
