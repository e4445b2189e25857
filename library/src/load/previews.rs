//! Finding what Clover's previews need, before the model is loaded.

use anyhow::{Context, Result};
use lodger_gguf::TokenId;
use lodger_planner::Decode;
use lodger_runtime::{Engine, Error, PreviewWeights};

use crate::model::companions;
use crate::output;
use crate::request::Ready;

/// The weights and the mask token, if previews are wanted and can be had.
pub struct Previews(Option<(PreviewWeights, TokenId)>);

impl Previews {
    /// `auto` goes on without them, and the ways that need them fail.
    pub fn find(ready: &Ready, mask: Option<TokenId>) -> Result<Self> {
        let method = ready.basis.request.decode.unwrap_or_default();
        if ready.blueprint.geometry.preview.is_none()
            || matches!(method, Decode::Causal | Decode::Lookup)
        {
            return Ok(Self(None));
        }
        let locate = |name: &str| companions::find(&ready.file, name);
        match PreviewWeights::find(&ready.file, &ready.blueprint, locate) {
            Ok(weights) if method == Decode::Auto => Ok(Self(mask.map(|mask| (weights, mask)))),
            Ok(weights) => {
                let mask = mask.context("the file names no mask token, which previews need; download or convert it again")?;
                Ok(Self(Some((weights, mask))))
            }
            Err(error) if method.needs_previews() => Err(error.into()),
            Err(Error::NoPreview(_)) => Ok(Self(None)),
            Err(error) => {
                output::warn(&[format!("{error}; going on without previews")]);
                Ok(Self(None))
            }
        }
    }

    /// Loads the model, and gives it these.
    pub fn engine(&self, ready: &mut Ready) -> Result<Engine> {
        let mut engine = super::engine(ready)?;
        if let Some((weights, mask)) = &self.0 {
            engine.enable_previews(weights, *mask)?;
        }
        Ok(engine)
    }
}
