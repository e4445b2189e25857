//! A plan with all that is said about it, as text or as JSON.

mod bar;
mod json;
#[path = "../../library/src/plan/misfit.rs"]
pub mod misfit;
mod narrow;
mod outlook;
mod parts;
pub mod screen;
mod steps;
mod text;
pub mod view;

pub use narrow::fitted;
pub use outlook::speed;
pub use text::assumed;

use crate::answer::{Answer, Choice};

/// What `lodger plan` prints.
pub struct Report<'a> {
    /// The plan.
    pub answer: &'a Answer<'a>,
    /// What would fit if it does not, and else what else is worth a look.
    pub alternatives: Vec<Choice<'a>>,
    /// What makes the plan less sure than it looks.
    pub warnings: Vec<String>,
}

impl<'a> Report<'a> {
    /// All that there is to say about `answer`.
    pub fn on(answer: &'a Answer<'a>) -> Self {
        Self { answer, alternatives: answer.alternatives(), warnings: answer.warnings() }
    }
}
