//! A plan, with all that is said about it.

use lodger::{Choice, Estimate};

use crate::options::Question;

/// What `lodger plan` prints.
pub struct Report<'a> {
    /// The options that led to it.
    pub question: &'a Question,
    /// The plan.
    pub estimate: &'a Estimate<'a>,
    /// What would fit if it does not, and else what else is worth a look.
    pub alternatives: Vec<Choice<'a>>,
    /// What makes the plan less sure than it looks.
    pub warnings: Vec<String>,
}

impl<'a> Report<'a> {
    /// All that there is to say about `estimate`.
    pub fn on(estimate: &'a Estimate<'a>, question: &'a Question) -> Self {
        let (alternatives, warnings) = (estimate.alternatives(), estimate.warnings());
        Self { question, estimate, alternatives, warnings }
    }
}
