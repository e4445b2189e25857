//! The forward pass's operations, as launches.

use lodger_constants::EXACT_ROWS;
use lodger_gguf::TokenId;
use lodger_model::{DeltaNetWeights, HeadNorms, LayerWeights, Tokens, Weight};

use super::launchers::RmsNorm;
use super::products::{Ending, Target, project};
use super::{Cuda, attention, delta_net, experts};
use crate::device::{Batch, ExpertOutputs, Mixed, Normed, Operations, Projected, Residual, Routed};
use crate::{ExpertUse, Result, Stage};

impl Operations for Cuda {
    fn embed(&mut self, tokens: &[TokenId], batch: Batch) -> Result<Residual> {
        let (model, ends, Batch { position, count, .. }) = (&self.model, &mut self.ends, batch);
        self.normed_ahead = None;
        self.queue.expect_repeats(count <= EXACT_ROWS);
        ends.position.items()?[0] = position as u32;
        model.angles(position, count, ends.angles.items()?);
        model.embed(tokens, ends.embeddings.items()?)?;
        // Until this, the ends of the buffers may hold experts.
        self.cache.prepare(Tokens(count as u32), Tokens((position + count) as u32))?;
        ends.position.upload(1)?;
        ends.angles.upload(count * model.attention.rotated)?;
        ends.embeddings.upload(count * model.sizes().width)?;
        Ok(Residual { batch, first: 0 })
    }

    fn norm(&mut self, Residual { batch, first }: Residual, weight: Weight) -> Result<Normed> {
        if self.normed_ahead.take() != Some((weight, batch.count)) || first > 0 {
            let residual = self.buffers.residual.after::<f32>(first * weight.width);
            let norm = RmsNorm { norm: self.norm_by(Some(weight)), residual };
            self.queue.launch(norm, [batch.count, 1, 1])?;
        }
        Ok(Normed(batch))
    }

    fn project(&mut self, Normed(batch): Normed, matrices: &[Weight]) -> Result<Projected> {
        let target =
            Target::floats(self.buffers.projected, matrices.iter().map(|it| it.rows).sum());
        project(self, batch.count, matrices, self.buffers.normed, target).map(|()| Projected(batch))
    }

    fn attend(
        &mut self,
        Projected(batch): Projected,
        layer: usize,
        norms: Option<HeadNorms>,
    ) -> Result<Mixed> {
        attention::rotate_and_cache(self, batch.count, layer, norms)?;
        attention::attend(self, batch, layer).map(|()| Mixed(batch))
    }

    fn delta_net(
        &mut self,
        Projected(batch): Projected,
        layer: usize,
        weights: &DeltaNetWeights,
    ) -> Result<Mixed> {
        delta_net::mix(self, batch, layer, weights).map(|()| Mixed(batch))
    }

    fn replay(&mut self, batch: Batch, layer: usize, weights: &DeltaNetWeights) -> Result<()> {
        delta_net::replay(self, batch, layer, weights)
    }

    fn add_mixed(&mut self, Mixed(batch): Mixed, output: Weight, scale: f32) -> Result<()> {
        let residual = Target::floats(self.buffers.residual, output.rows);
        let target = Target { ending: Ending::Add, scale, ..residual };
        project(self, batch.count, &[output], self.buffers.mixed, target)
    }

    fn route(&mut self, input: Residual, layer: usize, coreset: Option<f32>) -> Result<Routed> {
        let (LayerWeights { experts_norm, experts, .. }, rows) =
            (self.model.layers()[layer], input.batch.count);
        if coreset.is_none() && experts::can_fuse_routing(self, rows, &experts) {
            return experts::norm_and_route(self, rows, layer).map(|()| Routed(input.batch));
        }
        self.queue.enter(Stage::Norms)?;
        let normed = self.norm(input, experts_norm)?;
        self.queue.enter(Stage::Routing)?;
        let Projected(batch) = match experts.shared_gate {
            Some(gate) => self.project(normed, &[experts.router, gate])?,
            None => self.project(normed, &[experts.router])?,
        };
        experts::route(self, rows, layer, coreset).map(|()| Routed(batch))
    }

    fn run_experts(
        &mut self,
        Routed(batch): Routed,
        layer: usize,
        uses: &mut ExpertUse,
    ) -> Result<ExpertOutputs> {
        *uses += experts::run(self, batch.count, layer)?;
        Ok(ExpertOutputs(batch))
    }

    fn add_experts(&mut self, ExpertOutputs(batch): ExpertOutputs, layer: usize) -> Result<()> {
        experts::add(self, batch.count, layer)
    }

    fn lm_head(&mut self, Normed(batch): Normed, output: Weight) -> Result<()> {
        let scale = self.model.sizes().scales.logit_divisor.map_or(1.0, f32::recip);
        let target = Target { scale, ..Target::floats(self.buffers.logits, output.rows) };
        project(self, batch.count, &[output], self.buffers.normed, target)
    }
}
