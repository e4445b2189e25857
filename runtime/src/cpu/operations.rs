//! The forward pass's operations on the CPU.

use lodger_buffers::Demand;
use lodger_kernels::{
    BlendWeights, DeltaWeights, ExpertJob, Output, narrow_to_coreset, sort_choices,
};
use lodger_model::{
    DeltaNetWeights, DraftWeights, HeadNorms, IndexerWeights, LayerWeights, NgramWeights, Norm,
    SwiGlu, Weight,
};

use super::Cpu;
use super::buffers::Buffers;
use crate::device::{
    Batch, Clock, ExpertOutputs, Input, Mixed, Normed, Operations, Pass, Projected, Residual,
    Routed, States,
};
use crate::model::part_starts;
use crate::offload::CpuExperts;
use crate::{Commit, ExpertUse, Result, Routing, Stage, forward};

impl Operations for Cpu {
    fn embed(&mut self, inputs: &[Input], demand: Demand) -> Result<Residual> {
        let (Buffers { streams, gains, .. }, sizes) = (&mut self.buffers, self.model.sizes());
        // Each stream then takes the embedding whole.
        let count = demand.rows.get() * sizes.stored_streams();
        streams[..count * sizes.width].fill(0.0);
        gains[..count].fill(0.0);
        self.look_up(self.model.network.embedding, inputs)
    }

    fn add_ngrams(
        &mut self,
        input: Residual,
        inputs: &[Input],
        weights: &NgramWeights,
        layer: usize,
    ) -> Result<()> {
        self.join_ngrams(input, inputs, weights, layer)
    }

    fn norm(&mut self, input: Residual, Norm { weight, gate }: Norm) -> Result<Normed> {
        let Residual { first, rows } = input;
        if let Some(gate) = gate {
            self.gate_streams(input, weight, gate);
            return Ok(Normed(rows));
        }
        let Buffers { residual, normed, .. } = &mut self.buffers;
        let input = &residual[first * weight.width..][..rows * weight.width];
        let out = normed.rows_mut(weight.width, rows);
        self.kernels.norm(input, self.model.floats(weight), self.model.sizes().epsilon, out);
        Ok(Normed(rows))
    }

    fn project(&mut self, Normed(rows): Normed, matrices: &[Weight]) -> Result<Projected> {
        let Buffers { normed, projected, .. } = &mut self.buffers;
        let matrices = matrices.iter().map(|&weight| self.model.matrix(weight));
        let input = normed.rows(self.model.sizes().width, rows);
        self.kernels.project(matrices, input, projected, Output::Replace);
        Ok(Projected(rows))
    }

    fn index(
        &mut self,
        _: Projected,
        batches: &[Batch],
        layer: usize,
        weights: &IndexerWeights,
    ) -> Result<()> {
        batches.iter().for_each(|&batch| self.pool_keys(batch, layer, weights));
        Ok(())
    }

    fn pick(
        &mut self,
        _: Projected,
        batches: &[Batch],
        layer: usize,
        weights: &IndexerWeights,
    ) -> Result<()> {
        batches.iter().for_each(|&batch| self.pick_pools(batch, layer, weights));
        Ok(())
    }

    fn cache(
        &mut self,
        _: Projected,
        batch: Batch,
        layer: usize,
        norms: Option<HeadNorms>,
    ) -> Result<()> {
        self.cache_projected(batch, layer, 0, norms);
        Ok(())
    }

    fn attend(
        &mut self,
        Projected(rows): Projected,
        batches: &[Batch],
        layer: usize,
        norms: Option<HeadNorms>,
    ) -> Result<Mixed> {
        for &batch in batches {
            self.cache_projected(batch, layer, self.model.attention.queries, norms);
            self.attend_cached(batch, layer, norms);
        }
        Ok(Mixed(rows))
    }

    fn delta_net(
        &mut self,
        Projected(rows): Projected,
        batches: &[Batch],
        layer: usize,
        weights: &DeltaNetWeights,
    ) -> Result<Mixed> {
        batches.iter().for_each(|&batch| self.recur(batch, layer, weights));
        let Buffers { layers, projected, mixed, .. } = &mut self.buffers;
        let (model, sizes) = (&self.model, self.model.sizes());
        let recorded = batches.iter().filter(|batch| batch.pass == Pass::Causal(Commit::Later));
        let length = recorded.map(|it| it.count).sum::<usize>() * sizes.delta_net.projected_width();
        layers[layer].record[..length].copy_from_slice(&projected[..length]);
        let norm = model.floats(weights.norm);
        let out = mixed.rows_mut(sizes.delta_net.output_width(), rows);
        self.kernels.gated_norm(model.delta_net, norm, sizes.epsilon, projected, out);
        Ok(Mixed(rows))
    }

    fn replay(&mut self, batch: Batch, layer: usize, weights: &DeltaNetWeights) -> Result<()> {
        let Buffers { layers, projected, .. } = &mut self.buffers;
        let width = self.model.sizes().delta_net.projected_width();
        let own = batch.first * width..batch.rows().end * width;
        projected[own.clone()].copy_from_slice(&layers[layer].record[own]);
        self.recur(batch, layer, weights);
        Ok(())
    }

    fn activate(&mut self, Normed(rows): Normed, w: SwiGlu<Weight>) -> Result<Mixed> {
        let Buffers { normed, mixed, .. } = &mut self.buffers;
        let matrices = [w.gate, w.up].map(|weight| self.model.matrix(weight));
        let (input, out) = (normed.rows(w.up.width, rows), mixed.rows_mut(w.up.rows, rows));
        self.kernels.swiglu(matrices, input, w.down.ty, out);
        Ok(Mixed(rows))
    }

    fn add_mixed(&mut self, Mixed(rows): Mixed, output: Weight, scale: f32) -> Result<()> {
        let Buffers { mixed, residual, .. } = &mut self.buffers;
        let input = mixed.rows(output.width, rows);
        self.kernels.project([self.model.matrix(output)], input, residual, Output::Add(scale));
        Ok(())
    }

    fn route(&mut self, input: Residual, layer: usize, coreset: Option<f32>) -> Result<Routed> {
        let (norm, experts) =
            (self.model.layer(layer).feed_forward_norm, *self.model.experts(layer));
        self.enter(Stage::Norms)?;
        let normed = self.norm(input, norm)?;
        self.enter(Stage::Routing)?;
        let Projected(rows) = match experts.shared_gate {
            Some(gate) => self.project(normed, &[experts.router, gate])?,
            None => self.project(normed, &[experts.router])?,
        };

        let Buffers { projected, choices, groups, places, members, .. } = &mut self.buffers;
        let mixture = self.model.mixture(layer);
        let choices = &mut choices[..rows * mixture.used];
        if let Some(top_p) = coreset {
            self.kernels.choose(mixture, projected, choices);
            narrow_to_coreset(mixture, top_p, choices, projected);
        }
        self.kernels.choose(mixture, projected, choices);
        sort_choices(choices, mixture.used, groups, places, members);
        if let Some(routing) = self.routing.as_ref().filter(|_| layer < self.model.layers().len()) {
            let experts = choices.iter().map(|choice| choice.expert).collect();
            // Nobody has to listen.
            let _ = routing.send(Routing { layer, experts });
        }
        Ok(Routed(rows))
    }

    fn run_experts(
        &mut self,
        Routed(rows): Routed,
        layer: usize,
        uses: &mut ExpertUse,
    ) -> Result<ExpertOutputs> {
        let Buffers { normed, groups, members, expert_outputs, .. } = &mut self.buffers;
        let (model, mixture) = (&*self.model, self.model.mixture(layer));
        let choices = rows * mixture.used;
        let shared = model.experts(layer).shared.map(|shared| ExpertJob {
            matrices: shared.parts().map(|weight| model.matrix(weight)),
            members: None,
            first: choices,
        });
        // The shared expert has the most rows, so it goes first and nobody waits for it at the end.
        let jobs = shared.into_iter().chain(CpuExperts::jobs(model, layer, groups, members));
        let input = normed.rows(mixture.width, rows);
        let results = &mut expert_outputs[..(choices + rows) * mixture.width];
        self.experts.run(&self.kernels, model, jobs, input, results);
        uses.total += choices as u64;
        Ok(ExpertOutputs(rows))
    }

    fn add_experts(&mut self, ExpertOutputs(rows): ExpertOutputs, layer: usize) -> Result<()> {
        let Buffers { projected, choices, places, expert_outputs, residual, .. } =
            &mut self.buffers;
        let mixture = self.model.mixture(layer);
        let choices = &choices[..rows * mixture.used];
        let residual = &mut residual[..rows * mixture.width];
        self.kernels.combine(mixture, projected, choices, places, expert_outputs, residual);
        Ok(())
    }

    fn lm_head(&mut self, Normed(rows): Normed, output: Weight) -> Result<()> {
        let input = self.buffers.normed.rows(output.width, rows);
        let logits = &mut self.buffers.logits[..rows * output.rows];
        self.kernels.project([self.model.matrix(output)], input, logits, Output::Replace);
        if let Some(scale) = self.model.sizes().scales.logit_divisor.map(f32::recip) {
            logits.iter_mut().for_each(|logit| *logit *= scale);
        }
        Ok(())
    }

    fn gather(&mut self, states: States) -> Result<()> {
        self.gather_states(states);
        Ok(())
    }

    fn embed_draft(
        &mut self,
        input: Input,
        draft: &DraftWeights,
        _: Option<Demand>,
    ) -> Result<Residual> {
        self.look_up(draft.embedding, &[input])
            .inspect(|residual| self.join_states(residual.rows, draft))
    }

    fn retire(&mut self, batch: Batch, index: usize, layer: &LayerWeights) -> Result<Batch> {
        // A listener is owed every row's choices, and a draft layer its final state.
        let (Some(w), None, None) = (layer.attention(), &self.routing, self.model.draft()) else {
            return Ok(batch);
        };
        let last = batch.count - 1;
        let (retired, kept) = (batch.part(0..last), batch.part(last..last + 1));
        // The pools' angles follow those of the rows.
        if w.indexer.is_some() {
            self.model.angles(retired, &mut self.buffers.angles);
        }
        forward::remember(self, retired.rows().into(), retired, index, layer)?;

        let (Buffers { angles, residual, streams, gains, .. }, sizes) =
            (&mut self.buffers, self.model.sizes());
        self.model.angles(kept, angles);
        let count = sizes.stored_streams();
        for (rows, width) in
            [(residual, sizes.width), (streams, count * sizes.width), (gains, count)]
        {
            rows.copy_within(last * width..(last + 1) * width, 0);
        }
        Ok(kept)
    }
}

impl Cpu {
    fn look_up(&mut self, table: Weight, inputs: &[Input]) -> Result<Residual> {
        inputs
            .iter()
            .for_each(|input| _ = self.model.angles(input.batch, &mut self.buffers.angles));
        self.model.embed(table, inputs, &mut self.buffers.residual)?;
        Ok(Residual { first: 0, rows: inputs.iter().map(|input| input.batch.count).sum() })
    }

    /// DeltaNet up to its gate: from the projected rows to the mixed ones.
    fn recur(&mut self, batch: Batch, layer: usize, weights: &DeltaNetWeights) {
        let Buffers { layers, recurrent, projected, prepared, mixed, .. } = &mut self.buffers;
        let (model, heads, sizes) =
            (&self.model, self.model.delta_net, self.model.sizes().delta_net);
        let (Batch { pass, count, first, .. }, diffusion_weights) =
            (batch, &layers[layer].diffusion_weights);
        let [own, _] = model.recurrent_parts(batch.seat.state, layer);
        let (state, history) = recurrent[own].split_at_mut(sizes.state_values());
        let projected =
            &projected[first * sizes.projected_width()..][..count * sizes.projected_width()];
        let prepared = &mut prepared[..count * heads.prepared_width()];
        let weights = DeltaWeights {
            convolution: model.floats(weights.convolution),
            lookahead: pass.is_masked().then_some(diffusion_weights),
            rates: model.floats(weights.rate),
            rates_are_logarithms: model.rates_are_logarithms,
            step_biases: model.floats(weights.step_bias),
        };
        self.kernels.convolve(heads, weights, history, projected, prepared);
        if pass.commits() {
            self.kernels.remember(heads, projected, history);
        }

        let out = mixed.rows_of(sizes.output_width(), batch);
        let Pass::Masked { history_decay: decays } = pass else {
            return self.kernels.scan(heads, prepared, state, pass.commits(), out);
        };
        let [_, scales, past_biases, past_slopes] =
            part_starts(sizes).map(|start| &diffusion_weights[start..]);
        let log_width = model.log_width(count);
        let weights = BlendWeights { scales, past_biases, past_slopes, log_width, decays };
        self.kernels.blend(heads, weights, prepared, state, out);
    }
}
