//! Holding a model to a JSON schema or to a tool call, by ruling out tokens.
//!
//! llguidance follows the grammar of an answer. What is free, reasoning above all, does without it.

mod ban;
mod compiler;
mod constraint;
mod cost;
mod errors;
mod lark;
mod schema;
mod strict;

use std::sync::{Arc, OnceLock};

use llguidance::Matcher;
use serde_json::Value;

use self::ban::{Ban, BanMasks};
use self::compiler::Compiler;
use self::lark::Answer;
use self::strict::Strict;
use crate::calls::{Syntax, Tool};
use crate::{CallForm, Error, THINK_END, Tokenizer};
use errors::unenforceable;

pub use self::constraint::Constraint;

/// Whether the model must call a tool.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum ToolChoice {
    /// It may.
    #[default]
    Auto,
    /// It must not.
    None,
    /// It must call one or more.
    Required,
    /// It must call this one, once.
    Named(String),
}

/// What a request asks of the form of its reply.
#[derive(Clone, Copy, Debug)]
pub struct Demands<'a> {
    /// The tools of the [`Conversation`](crate::Conversation).
    pub tools: &'a [Value],
    /// The names of those whose calls must fit their schemas, even if none is demanded.
    pub strict: &'a [String],
    /// Whether one must be called.
    pub choice: &'a ToolChoice,
    /// Whether the reply may make more than one call.
    pub parallel_calls: bool,
    /// The JSON schema of the answer. It does not apply to a reply that makes calls.
    pub schema: Option<&'a Value>,
    /// That of the [`Prompt`](crate::Prompt). Without it, a schema or call starts at once.
    pub opens_in_reasoning: bool,
}

/// Makes [`Constraint`]s for one model. What they share is built when it is first needed.
pub struct Grammars {
    tokenizer: Arc<Tokenizer>,
    form: CallForm,
    compiler: OnceLock<Result<Compiler, String>>,
    ban_masks: OnceLock<Arc<BanMasks>>,
}

impl Grammars {
    /// Costs next to nothing.
    pub fn new(tokenizer: Arc<Tokenizer>, form: CallForm) -> Self {
        Self { tokenizer, form, compiler: OnceLock::new(), ban_masks: OnceLock::new() }
    }

    /// The constraint for one reply, or `None` if it may be anything.
    ///
    /// Keywords that cannot be enforced are ignored. A demanded call has the model's own form, with
    /// its parameters in the order of their schema. In XML, a string is held only to its `enum` or
    /// `const`.
    ///
    /// # Errors
    /// [`Error::Unenforceable`] if a schema is invalid, too large or impossible to meet, or if the
    /// choice needs a tool that is not there.
    pub fn constraint(&self, demands: &Demands) -> Result<Option<Constraint>, Error> {
        let (tokenizer, form) = (Arc::clone(&self.tokenizer), self.form.clone());
        let has_tools = !demands.tools.is_empty();
        let tools = match (demands.choice, demands.schema) {
            (ToolChoice::Auto | ToolChoice::None, None) if !has_tools => return Ok(None),
            (ToolChoice::Auto, None) => {
                let strict = self.strict(demands)?;
                let one_of = (!demands.parallel_calls).then(|| Tool::list(demands.tools));
                let is_held = strict.is_some() || one_of.is_some();
                return Ok(is_held.then(|| Constraint::free(tokenizer, form, one_of, strict)));
            }
            (ToolChoice::None, None) => {
                return Ok(Some(Constraint::no_call(tokenizer, form, self.ban())));
            }
            _ => callable(demands)?,
        };
        let may_answer = matches!(demands.choice, ToolChoice::Auto | ToolChoice::None);
        let think_end = tokenizer.find(THINK_END).filter(|_| demands.opens_in_reasoning);
        let answer = Answer {
            form: &form,
            tools: &tools,
            many_calls: demands.parallel_calls && !matches!(demands.choice, ToolChoice::Named(_)),
            schema: demands.schema.filter(|_| may_answer),
            follows_reasoning: think_end.is_some(),
            runs_on: false,
        };
        let matcher = self.compile(&answer)?;
        let reasoning = think_end.map(|end| (end, self.ban()));
        let bars_calls = has_tools && *demands.choice == ToolChoice::None;
        Ok(Some(Constraint::grammar(tokenizer, form, reasoning, matcher, bars_calls)))
    }

    fn strict(&self, demands: &Demands) -> Result<Option<Strict>, Error> {
        let mut tools = Tool::list(demands.tools);
        let is_strict = |tool: &Tool| demands.strict.contains(&tool.name);
        if !tools.iter().any(is_strict) {
            return Ok(None);
        }
        // A list that starts with a strict tool may go on with any.
        let is_list = self.form.syntax == Syntax::List;
        tools.retain(|tool| is_list || is_strict(tool));
        let matcher = self.compile(&Answer {
            form: &self.form,
            tools: &tools,
            many_calls: is_list && demands.parallel_calls,
            schema: None,
            follows_reasoning: false,
            runs_on: true,
        })?;
        Ok(Some(Strict::new(matcher, &self.form, demands.strict)))
    }

    fn compile(&self, answer: &Answer) -> Result<Matcher, Error> {
        let grammar = answer.grammar(&self.tokenizer).map_err(unenforceable)?;
        let compiler = self.compiler.get_or_init(|| Compiler::new(&self.tokenizer, &self.form));
        compiler.as_ref().map_err(unenforceable)?.compile(grammar).map_err(unenforceable)
    }

    fn ban(&self) -> Ban {
        Ban::new(Arc::clone(
            self.ban_masks.get_or_init(|| BanMasks::new(&self.tokenizer, &self.form).into()),
        ))
    }
}

/// The tools that the choice leaves.
fn callable(demands: &Demands) -> Result<Vec<Tool>, Error> {
    let tools = Tool::list(demands.tools);
    match demands.choice {
        ToolChoice::None => Ok(Vec::new()),
        ToolChoice::Required if tools.is_empty() => {
            Err(unenforceable("a tool call is required, but there are no tools"))
        }
        ToolChoice::Auto | ToolChoice::Required => Ok(tools),
        ToolChoice::Named(name) => match tools.into_iter().find(|tool| tool.name == *name) {
            Some(tool) => Ok(vec![tool]),
            None => Err(unenforceable(format!("the chosen tool {name:?} is not among the tools"))),
        },
    }
}
