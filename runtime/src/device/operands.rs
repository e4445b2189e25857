//! What operations take and give. Each operand stands for the rows that now lie in the plan's buffer
//! of its name, on whichever device runs the pass, and counts them.

use std::ops::Range;

use lodger_gguf::TokenId;
use lodger_model::Norm;

/// Whether a pass changes the model's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Commit {
    /// Its tokens join the state.
    Now,
    /// The state is left alone, until [`crate::Engine::commit`] says how many tokens to keep.
    Later,
}

/// What a pass is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pass {
    /// Each row sees those before it, and scores the next token.
    Causal(Commit),
    /// Each row sees the whole block, and scores its own token. Nothing joins the state.
    Masked { history_decay: bool },
}

impl Pass {
    pub fn is_masked(self) -> bool {
        matches!(self, Self::Masked { .. })
    }

    pub fn commits(self) -> bool {
        self == Self::Causal(Commit::Now)
    }
}

/// Where an engine keeps one sequence's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Seat {
    /// Which of the recurrent states it has.
    pub state: usize,
    /// Where in the KV pool its first position lies. That is the start of a page.
    pub start: usize,
}

/// Where some of the state starts. Devices exchange it in the same form.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum StatePart {
    /// The recurrent state of this number, layer after layer.
    Recurrent(usize),
    /// A layer's part of the KV pool, from a position on. Each has every key head, then every value head.
    Kv { layer: usize, from: usize },
    /// A layer's index, from the key of this number on.
    Index { layer: usize, from: usize },
}

/// One sequence's rows of a pass: `count` tokens, from `position` on.
#[derive(Clone, Copy)]
pub(crate) struct Batch {
    pub pass: Pass,
    pub seat: Seat,
    pub position: usize,
    pub count: usize,
    /// The batches before it in the pass.
    pub number: usize,
    /// Their rows. Those that commit later come first, so this is its place in a record too.
    pub first: usize,
}

impl Batch {
    /// The only one of its pass.
    pub fn alone(pass: Pass, seat: Seat, positions: Range<usize>) -> Self {
        Self { pass, seat, position: positions.start, count: positions.len(), number: 0, first: 0 }
    }

    /// The position after its last row.
    pub fn end(self) -> usize {
        self.position + self.count
    }

    /// Its rows of the pass.
    pub fn rows(self) -> Range<usize> {
        self.first..self.first + self.count
    }

    /// Only these of its rows, as the only batch of a pass.
    pub fn part(self, rows: Range<usize>) -> Self {
        Self::alone(self.pass, self.seat, self.position + rows.start..self.position + rows.end)
    }
}

/// A batch, and a text whose last tokens are its rows.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub batch: Batch,
    pub text: &'a [TokenId],
}

impl Input<'_> {
    pub fn tokens(&self) -> &[TokenId] {
        &self.text[self.text.len() - self.batch.count..]
    }
}

/// These `rows` of the residual stream, from row `first` of its buffer.
#[derive(Clone, Copy)]
pub(crate) struct Residual {
    pub first: usize,
    pub rows: usize,
}

impl From<Range<usize>> for Residual {
    fn from(rows: Range<usize>) -> Self {
        Self { first: rows.start, rows: rows.len() }
    }
}

/// The final states that a draft layer is to read next, in order.
#[derive(Clone, Copy)]
pub(crate) struct States {
    /// The number of their sequence's recurrent state, in which one is carried over.
    pub state: usize,
    /// Whether the first is the one that was carried over from the model's last pass.
    pub has_carried: bool,
    /// The rows that follow, with the norm of their head.
    pub rows: Option<(Residual, Norm)>,
    /// Whether the last of those is carried over in its turn.
    pub carries: bool,
}

/// The residual after an RMS norm, as floats and quantised.
#[derive(Clone, Copy)]
pub(crate) struct Normed(pub usize);

/// The results of several matrices, side by side.
#[derive(Clone, Copy)]
pub(crate) struct Projected(pub usize);

/// A mixer's result or a dense network's hidden values, as floats and quantised.
pub(crate) struct Mixed(pub usize);

/// The normed rows, their router scores, and their choices sorted by expert.
pub(crate) struct Routed(pub usize);

/// Each choice's result, and the shared expert's for each row.
pub(crate) struct ExpertOutputs(pub usize);
