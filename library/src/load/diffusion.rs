//! Finding what Clover's masked-block passes need, before the model is loaded.

use lodger_gguf::TokenId;
use lodger_planner::Decode;
use lodger_runtime::{DiffusionWeights, Engine};

use super::planned::PlannedModel;
use crate::{Error, Result, companions};

/// The weights and the mask token, if masked-block passes are wanted and can be had.
pub struct Diffusion(Option<(DiffusionWeights, TokenId)>);

impl Diffusion {
    /// `auto` goes on without them, and the ways that need them fail.
    pub fn find(planned: &PlannedModel, mask: Option<TokenId>) -> Result<Self> {
        let method = planned.request.decode.unwrap_or_default();
        if planned.network.geometry.masked_block.is_none()
            || matches!(method, Decode::Causal | Decode::Lookup)
        {
            return Ok(Self(None));
        }
        let locate = |name: &str| companions::find(&planned.file, name);
        match DiffusionWeights::find(&planned.file, &planned.network, locate) {
            Ok(weights) if method == Decode::Auto => Ok(Self(mask.map(|mask| (weights, mask)))),
            Ok(weights) => {
                let reason = "the file names no mask token, which masked-block passes need; download or convert it again";
                let mask =
                    mask.ok_or_else(|| Error::unusable(planned.file.path().display(), reason))?;
                Ok(Self(Some((weights, mask))))
            }
            Err(error) if method.needs_masked_passes() => Err(error.into()),
            Err(lodger_runtime::Error::NoDiffusionWeights(_)) => Ok(Self(None)),
            Err(error) => {
                planned.listener.warn(format!("{error}; going on without masked-block passes"));
                Ok(Self(None))
            }
        }
    }

    pub fn enable(&self, engine: &mut Engine) -> Result<()> {
        let Some((weights, mask)) = &self.0 else { return Ok(()) };
        Ok(engine.enable_masked_passes(weights, *mask)?)
    }
}
