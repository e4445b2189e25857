//! What a run of tags is taken for.

use super::run::Tag;

/// What follows a run.
#[derive(Clone, Copy, PartialEq)]
pub enum Next {
    Unknown,
    Words,
    End,
}

/// What a run is.
pub enum Verdict {
    Undecided,
    /// Its first tag is text.
    Text,
    /// It says again what has been said.
    Repeat,
    /// It leads to this parameter.
    Parameter(Tag),
    /// It ends the call, at this place.
    Ending(usize),
    /// It would, had words not followed it.
    LastResort(usize),
    /// The call was given up, and something else starts at this place.
    Abandoned(usize),
}
