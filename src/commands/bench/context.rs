//! Errors for tests that need more context than there is.

use anyhow::{Result, anyhow, ensure};
use lodger_bench::Trial;
use lodger_planner::{PlanError, Tokens};

pub fn check(trial: &Trial, context: Tokens) -> Result<()> {
    ensure!(
        trial.context() <= context,
        "the tests need {} tokens of context, and there are {context}; \
         lower --depth, -p or -n, or plan with a longer --ctx",
        trial.context()
    );
    Ok(())
}

/// The planner's advice is a shorter `--ctx`, which the user need not have given.
pub fn blame_the_tests(error: anyhow::Error, trial: &Trial) -> anyhow::Error {
    match error.downcast_ref() {
        Some(&lodger::Error::Plan(PlanError::ContextTooLong { limit, .. }))
            if trial.context() > limit =>
        {
            anyhow!(
                "the tests need {} tokens of context, and the model's limit is {limit}; \
             lower --depth, -p or -n",
                trial.context()
            )
        }
        _ => error,
    }
}
