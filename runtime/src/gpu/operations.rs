//! The forward pass's operations, as launches.

use lodger_buffers::Demand;
use lodger_constants::{EXACT_ROWS, THREADS};
use lodger_kernels::AttentionHeads;
use lodger_model::{
    DeltaNetWeights, DraftWeights, HeadNorms, IndexerWeights, NgramWeights, Norm, SwiGlu, Weight,
};

use super::launchers::{Activate, RmsNorm};
use super::products::{Ending, Target, project};
use super::{Gpu, attention, delta_net, experts, indexer, streams};
use crate::device::{
    Batch, ExpertOutputs, Input, Mixed, Normed, Operations, Projected, Residual, Routed, States,
};
use crate::offload::Cache;
use crate::{ExpertUse, Result, Stage};

impl Gpu {
    /// Uploads what a pass starts from. Until the cache is prepared, the ends of the buffers may hold experts.
    fn begin(
        &mut self,
        table: Weight,
        inputs: &[Input],
        prepare: impl FnOnce(&mut Cache) -> Result<()>,
    ) -> Result<Residual> {
        let (model, ends) = (&self.model, &mut self.ends);
        let (rows, mut angles) = (inputs.iter().map(|input| input.batch.count).sum(), 0);
        self.normed_ahead = None;
        // Several sequences' drafts come in too many combinations of widths.
        self.queue.begin_pass(rows, rows <= EXACT_ROWS && [1, rows].contains(&inputs.len()));
        for &Input { batch, .. } in inputs {
            ends.position.items()?[batch.number] = batch.position as u32;
            angles = model.angles(batch, ends.angles.items()?);
        }
        model.embed(table, inputs, ends.embeddings.items()?)?;
        prepare(&mut self.cache)?;
        ends.position.upload(inputs.len())?;
        ends.angles.upload(angles)?;
        ends.embeddings.upload(rows * model.sizes().width)?;
        Ok(Residual { first: 0, rows })
    }
}

impl Operations for Gpu {
    fn embed(&mut self, inputs: &[Input], demand: Demand) -> Result<Residual> {
        let residual = self.begin(self.model.network.embedding, inputs, |it| it.prepare(demand))?;
        streams::clear(self, residual.rows).map(|()| residual)
    }

    fn add_ngrams(
        &mut self,
        input: Residual,
        inputs: &[Input],
        weights: &NgramWeights,
        layer: usize,
    ) -> Result<()> {
        streams::add_ngrams(self, input, inputs, weights, layer)
    }

    fn norm(&mut self, input: Residual, Norm { weight, gate }: Norm) -> Result<Normed> {
        let Residual { first, rows } = input;
        if let Some(gate) = gate {
            streams::gate(self, input, weight, gate)?;
        } else if self.normed_ahead.take() != Some((weight, rows)) || first > 0 {
            let residual = self.buffers.residual.after::<f32>(first * weight.width);
            let norm = RmsNorm { norm: self.norm_by(Some(weight)), residual };
            self.queue.launch(norm, [rows, 1, 1])?;
        }
        Ok(Normed(rows))
    }

    fn project(&mut self, Normed(rows): Normed, matrices: &[Weight]) -> Result<Projected> {
        let target =
            Target::floats(self.buffers.projected, matrices.iter().map(|it| it.rows).sum());
        project(self, rows, matrices, self.buffers.normed, target).map(|()| Projected(rows))
    }

    fn index(
        &mut self,
        _: Projected,
        batches: &[Batch],
        layer: usize,
        weights: &IndexerWeights,
    ) -> Result<()> {
        batches.iter().try_for_each(|&batch| indexer::pool_keys(self, batch, layer, weights))
    }

    fn pick(
        &mut self,
        _: Projected,
        batches: &[Batch],
        layer: usize,
        weights: &IndexerWeights,
    ) -> Result<()> {
        batches.iter().try_for_each(|&batch| indexer::pick(self, batch, layer, weights))
    }

    fn cache(
        &mut self,
        _: Projected,
        batch: Batch,
        layer: usize,
        norms: Option<HeadNorms>,
    ) -> Result<()> {
        let (heads, [cache, _]) =
            (AttentionHeads { queries: 0, ..self.model.attention }, self.caches(batch, layer));
        attention::rotate_and_cache(self, batch, heads, norms, cache)
    }

    fn attend(
        &mut self,
        Projected(rows): Projected,
        batches: &[Batch],
        layer: usize,
        norms: Option<HeadNorms>,
    ) -> Result<Mixed> {
        for &batch in batches {
            let [cache, _] = self.caches(batch, layer);
            attention::rotate_and_cache(self, batch, self.model.attention, norms, cache)?;
            attention::attend(self, batch, layer)?;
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
        batches.iter().try_for_each(|&batch| delta_net::mix(self, batch, layer, weights))?;
        Ok(Mixed(rows))
    }

    fn replay(&mut self, batch: Batch, layer: usize, weights: &DeltaNetWeights) -> Result<()> {
        delta_net::replay(self, batch, layer, weights)
    }

    fn activate(&mut self, input: Normed, w: SwiGlu<Weight>) -> Result<Mixed> {
        let (Projected(rows), width) = (self.project(input, &[w.gate, w.up])?, w.up.rows);
        let activate = Activate {
            input: self.buffers.projected,
            stride: 2 * width as u32,
            width: width as u32,
            scale: 1.0,
            has_ups: 1,
            values: self.buffers.mixed.values,
            blocks: self.buffers.mixed.blocks,
        };
        self.queue.launch(activate, [rows, width.div_ceil(THREADS), 1]).map(|()| Mixed(rows))
    }

    fn add_mixed(&mut self, Mixed(rows): Mixed, output: Weight, scale: f32) -> Result<()> {
        let residual = Target::floats(self.buffers.residual, output.rows);
        let target = Target { ending: Ending::Add, scale, ..residual };
        project(self, rows, &[output], self.buffers.mixed, target)
    }

    fn route(&mut self, input: Residual, layer: usize, coreset: Option<f32>) -> Result<Routed> {
        let (experts, rows) = (*self.model.experts(layer), input.rows);
        if coreset.is_none() && experts::can_fuse_routing(self, rows, &experts) {
            return experts::norm_and_route(self, rows, layer).map(|()| Routed(rows));
        }
        self.queue.enter(Stage::Norms)?;
        let normed = self.norm(input, self.model.layer(layer).feed_forward_norm)?;
        self.queue.enter(Stage::Routing)?;
        let Projected(rows) = match experts.shared_gate {
            Some(gate) => self.project(normed, &[experts.router, gate])?,
            None => self.project(normed, &[experts.router])?,
        };
        experts::route(self, rows, layer, coreset).map(|()| Routed(rows))
    }

    fn run_experts(
        &mut self,
        Routed(rows): Routed,
        layer: usize,
        uses: &mut ExpertUse,
    ) -> Result<ExpertOutputs> {
        *uses += experts::run(self, rows, layer)?;
        Ok(ExpertOutputs(rows))
    }

    fn add_experts(&mut self, ExpertOutputs(rows): ExpertOutputs, layer: usize) -> Result<()> {
        experts::add(self, rows, layer)
    }

    fn lm_head(&mut self, Normed(rows): Normed, output: Weight) -> Result<()> {
        let scale = self.model.sizes().scales.logit_divisor.map_or(1.0, f32::recip);
        let target = Target { scale, ..Target::floats(self.buffers.logits, output.rows) };
        project(self, rows, &[output], self.buffers.normed, target)
    }

    fn gather(&mut self, states: States) -> Result<()> {
        streams::gather(self, states)
    }

    fn embed_draft(
        &mut self,
        input: Input,
        draft: &DraftWeights,
        demand: Option<Demand>,
    ) -> Result<Residual> {
        let prepare = |cache: &mut Cache| demand.map_or(Ok(()), |it| cache.prepare_draft(it));
        let residual = self.begin(draft.embedding, &[input], prepare)?;
        streams::join(self, residual.rows, draft).map(|()| residual)
    }
}
