//! The ways of decoding, as far as they cost memory.

use std::fmt;
use std::str::FromStr;

use lodger_model::units::ParseError;
use serde::Serialize;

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
    /// One pass verifies a draft that the model's masked-block pass makes.
    Draft,
    /// Masked-block passes fill a block, the surest places first.
    Diffusion,
}

impl Decode {
    const ALL: [Self; 5] = [Self::Auto, Self::Causal, Self::Lookup, Self::Draft, Self::Diffusion];

    /// Whether it cannot do without masked-block passes.
    pub fn needs_masked_passes(self) -> bool {
        matches!(self, Self::Draft | Self::Diffusion)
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
