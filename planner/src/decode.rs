//! The ways of decoding, as far as they cost memory.

use std::fmt;
use std::str::FromStr;

use lodger_model::PreviewSizes;
use lodger_model::units::ParseError;
use serde::Serialize;

use crate::buffers::EXACT_ROWS;
use crate::{PlanError, Tokens};

/// What the model's authors serve with.
const USUAL_DRAFT: usize = 16;

/// How the tokens of a reply are found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Decode {
    /// Whichever of the next three is winning. The tokens are those of the first.
    #[default]
    Auto,
    /// One pass for each token.
    Causal,
    /// One pass verifies a draft that is taken from earlier text.
    Lookup,
    /// One pass verifies a draft that the model's preview makes.
    Draft,
    /// Previews fill a block, the surest places first.
    Diffusion,
}

impl Decode {
    const ALL: [Self; 5] = [Self::Auto, Self::Causal, Self::Lookup, Self::Draft, Self::Diffusion];

    /// Whether it cannot do without previews.
    pub fn needs_previews(self) -> bool {
        matches!(self, Self::Draft | Self::Diffusion)
    }

    /// The rows of its widest pass, for a model with this `preview`, if that `block` was asked for.
    pub fn width(
        self,
        block: Option<Tokens>,
        preview: Option<PreviewSizes>,
    ) -> Result<Tokens, PlanError> {
        let widths: Vec<_> = match (self, preview) {
            (Self::Causal, _) => return block.map_or(Ok(Tokens(0)), |_| Err(PlanError::NoBlocks)),
            // Wider passes would not give the same bits on a card.
            (Self::Auto | Self::Lookup, _) => (2..=EXACT_ROWS).collect(),
            (Self::Draft, Some(preview)) => {
                preview.widths().filter(|width| (2..=EXACT_ROWS).contains(width)).collect()
            }
            (Self::Diffusion, Some(preview)) => preview.widths().collect(),
            (_, None) => Vec::new(),
        };
        let usual = widths
            .iter()
            .rfind(|&&width| self != Self::Draft || width <= USUAL_DRAFT)
            .or(widths.first());
        match (block, usual) {
            (_, None) => Err(PlanError::NoPreview(self)),
            (None, Some(&usual)) => Ok(Tokens(usual as u32)),
            (Some(block), _) if widths.contains(&block.get()) => Ok(block),
            (Some(block), _) => {
                let allowed = match self.needs_previews() {
                    true => Vec::from_iter(widths.iter().map(usize::to_string)).join(", "),
                    false => format!("2 to {EXACT_ROWS}"),
                };
                Err(PlanError::Block { block, decode: self, allowed })
            }
        }
    }
}

impl fmt::Display for Decode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Decode {
    type Err = ParseError;

    fn from_str(name: &str) -> Result<Self, ParseError> {
        let found =
            Self::ALL.into_iter().find(|it| it.to_string().eq_ignore_ascii_case(name.trim()));
        found.ok_or(ParseError("expected auto, causal, lookup, draft or diffusion"))
    }
}
