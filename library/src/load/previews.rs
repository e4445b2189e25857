//! Finding what Clover's previews need, before the model is loaded.

use lodger_gguf::TokenId;
use lodger_planner::Decode;
use lodger_runtime::{DiffusionWeights, Engine};

use super::planned::PlannedModel;
use crate::error::{Error, Result};
use crate::resolve::companions;

/// The weights and the mask token, if previews are wanted and can be had.
pub struct Previews(Option<(DiffusionWeights, TokenId)>);

impl Previews {
    /// `auto` goes on without them, and the ways that need them fail.
    pub fn find(planned: &PlannedModel, mask: Option<TokenId>) -> Result<Self> {
        let method = planned.request.decode.unwrap_or_default();
        if planned.network.geometry.preview.is_none()
            || matches!(method, Decode::Causal | Decode::Lookup)
        {
            return Ok(Self(None));
        }
        let locate = |name: &str| companions::find(&planned.file, name);
        match DiffusionWeights::find(&planned.file, &planned.network, locate) {
            Ok(weights) if method == Decode::Auto => Ok(Self(mask.map(|mask| (weights, mask)))),
            Ok(weights) => {
                let reason = "the file names no mask token, which previews need; download or convert it again";
                let mask =
                    mask.ok_or_else(|| Error::unusable(planned.file.path().display(), reason))?;
                Ok(Self(Some((weights, mask))))
            }
            Err(error) if method.needs_previews() => Err(error.into()),
            Err(lodger_runtime::Error::NoDiffusionWeights(_)) => Ok(Self(None)),
            Err(error) => {
                planned.listener.warn(format!("{error}; going on without previews"));
                Ok(Self(None))
            }
        }
    }

    /// Loads the model, and gives it these.
    pub fn engine(&self, planned: &mut PlannedModel) -> Result<Engine> {
        let mut engine = planned.load_engine()?;
        if let Some((weights, mask)) = &self.0 {
            engine.enable_masked_passes(weights, *mask)?;
        }
        Ok(engine)
    }
}
