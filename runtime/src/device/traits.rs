//! The five jobs of a back end.

use std::ops::Range;
use std::sync::mpsc::Sender;

use lodger_buffers::Demand;
use lodger_gguf::TokenId;
use lodger_model::{
    DeltaNetWeights, DraftWeights, HeadNorms, IndexerWeights, LayerWeights, NgramWeights, Norm,
    SwiGlu, Weight,
};

use super::{
    Batch, ExpertOutputs, Input, Mixed, Normed, Projected, Residual, Routed, StatePart, States,
};
use crate::{
    Error, Expert, ExpertUse, Profile, Result, Routing, Sampler, Stage, Timing, TokenMask,
};

/// A back end.
pub(crate) trait Device: Operations + Logits + State + Clock + Inspection {}

impl<T: Operations + Logits + State + Clock + Inspection> Device for T {}

/// The fused operations of the forward pass. A GPU only queues them. Those that take `batches` are the
/// only ones in which a row depends on its sequence.
pub(crate) trait Operations {
    /// Starts a pass, with the embeddings of its tokens.
    fn embed(&mut self, inputs: &[Input], demand: Demand) -> Result<Residual>;

    /// Adds what the n-gram table has for the rows to the streams.
    fn add_ngrams(
        &mut self,
        input: Residual,
        inputs: &[Input],
        weights: &NgramWeights,
        layer: usize,
    ) -> Result<()>;

    /// Makes a step's input. With several streams that is their gated mean, and if the gate has an
    /// `inject`, they take the last step's result and the residual starts again at zero.
    fn norm(&mut self, input: Residual, norm: Norm) -> Result<Normed>;

    fn project(&mut self, input: Normed, matrices: &[Weight]) -> Result<Projected>;

    /// From an indexer's raw keys, adds those of the pools that the rows finish to `layer`'s index.
    fn index(
        &mut self,
        input: Projected,
        batches: &[Batch],
        layer: usize,
        weights: &IndexerWeights,
    ) -> Result<()>;

    /// By its queries, picks pools for the attention that follows, in the batches that leave any out.
    fn pick(
        &mut self,
        input: Projected,
        batches: &[Batch],
        layer: usize,
        weights: &IndexerWeights,
    ) -> Result<()>;

    /// Adds rows of keys and values to `layer`'s KV cache, and attends to nothing.
    fn cache(
        &mut self,
        input: Projected,
        batch: Batch,
        layer: usize,
        norms: Option<HeadNorms>,
    ) -> Result<()>;

    /// Applies head norms and RoPE, adds to `layer`'s KV cache, attends over it, and applies any gates.
    fn attend(
        &mut self,
        input: Projected,
        batches: &[Batch],
        layer: usize,
        norms: Option<HeadNorms>,
    ) -> Result<Mixed>;

    /// Convolves, scans (in a masked block, blends) and gates. A batch that commits later is recorded.
    fn delta_net(
        &mut self,
        input: Projected,
        batches: &[Batch],
        layer: usize,
        weights: &DeltaNetWeights,
    ) -> Result<Mixed>;

    /// Adds the rows of `layer`'s record that make up `batch` to its state.
    fn replay(&mut self, batch: Batch, layer: usize, weights: &DeltaNetWeights) -> Result<()>;

    /// The hidden values of a dense network.
    fn activate(&mut self, input: Normed, weights: SwiGlu<Weight>) -> Result<Mixed>;

    /// Adds `scale * output * input` to the residual.
    fn add_mixed(&mut self, input: Mixed, output: Weight, scale: f32) -> Result<()>;

    /// Norms the rows and chooses their experts, from a `coreset` of this share if there is one.
    fn route(&mut self, input: Residual, layer: usize, coreset: Option<f32>) -> Result<Routed>;

    /// Runs each expert wherever it lies, and counts its `uses`.
    fn run_experts(
        &mut self,
        input: Routed,
        layer: usize,
        uses: &mut ExpertUse,
    ) -> Result<ExpertOutputs>;

    /// Adds the weighted sum of each row's results to the residual.
    fn add_experts(&mut self, input: ExpertOutputs, layer: usize) -> Result<()>;

    /// Computes logits, which are then numbered from row 0.
    fn lm_head(&mut self, input: Normed, output: Weight) -> Result<()>;

    /// Lines up `states` for [`Self::embed_draft`]. With several streams, a state is those before their norm.
    fn gather(&mut self, states: States) -> Result<()>;

    /// Starts a pass of the draft layer, which joins each of those states to a token. Without a `demand`,
    /// it stays within the buffers and positions of the model's last pass.
    fn embed_draft(
        &mut self,
        input: Input,
        draft: &DraftWeights,
        demand: Option<Demand>,
    ) -> Result<Residual>;

    /// A row that is not scored leaves the last layer nothing but its keys and values. A device may
    /// cache those of all rows of a lone `batch` but the last here, and give back only that one.
    fn retire(&mut self, batch: Batch, _layer: usize, _: &LayerWeights) -> Result<Batch> {
        Ok(batch)
    }
}

/// The way from the last [`Operations::lm_head`] to the sampler.
pub(crate) trait Logits {
    /// Some `rows`, once they have reached the host.
    fn logits(&mut self, rows: Range<usize>) -> Result<&mut [f32]>;

    /// The only tokens that `sampler` could draw from a row, if the device can spare it the logits.
    fn shortlist(
        &mut self,
        _row: usize,
        _sampler: &Sampler,
        _allowed: Option<&TokenMask>,
    ) -> Result<Option<Vec<(TokenId, f32)>>> {
        Ok(None)
    }
}

/// What lasts from pass to pass.
pub(crate) trait State {
    /// Zeroes the recurrent `state` of this number.
    fn reset(&mut self, state: usize) -> Result<()>;

    /// Copies some of the state out.
    fn save(&mut self, part: StatePart, bytes: &mut [u8]) -> Result<()>;

    /// Puts back what any device saved.
    fn restore(&mut self, part: StatePart, bytes: &[u8]) -> Result<()>;

    /// Moves `bytes` within one buffer. The two places may overlap, and those of KV start pages.
    fn shift(&mut self, from: StatePart, to: StatePart, bytes: usize) -> Result<()>;

    /// Takes what a pass with this `demand` would need back from the lent slots, until the next pass.
    fn reclaim(&mut self, _demand: Demand) -> Result<()> {
        Ok(())
    }

    /// Takes `layer`'s diffusion weights.
    fn install(&mut self, layer: usize, weights: &[f32]) -> Result<()>;
}

/// Where the time goes.
pub(crate) trait Clock {
    /// Times every stage from now on.
    fn start_timing(&mut self);

    /// Names the stage that the next operations belong to, in case they are timed.
    fn enter(&mut self, stage: Stage) -> Result<()>;

    /// Stops that, and gives the totals.
    fn stop_timing(&mut self) -> Result<Vec<Timing>>;

    /// Returns once all that has been asked for is done.
    fn wait(&mut self) -> Result<()> {
        Ok(())
    }
}

/// What a device has to tell, none of which changes a result.
pub(crate) trait Inspection {
    /// What has had to be done a slower way since the last call.
    fn take_warnings(&mut self) -> Vec<String> {
        Vec::new()
    }

    /// What the expert cache has learnt.
    fn profile(&self) -> Option<Profile> {
        None
    }

    /// Whether `expert` is in VRAM now.
    fn holds(&self, _expert: Expert) -> bool {
        false
    }

    /// Sends every later choice of experts `to` a listener.
    fn report_routing(&mut self, _to: Sender<Routing>) -> Result<()> {
        Err(Error::Misuse("only the CPU reports its routing"))
    }
}
