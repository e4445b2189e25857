//! The tokens that a request's own bounds rule out: an early end, and reasoning beyond its budget.

use lodger_chat::{CALL_START, THINK_END, THINK_START, Tokenizer};
use lodger_gguf::TokenId;
use lodger_runtime::TokenMask;

use crate::Bounds;

pub struct Referee<'a> {
    tokenizer: &'a Tokenizer,
    ignores_end: bool,
    /// Until the reasoning is over.
    budget: Option<Budget>,
}

struct Budget {
    tokens_left: u32,
    is_open: bool,
    start: Option<TokenId>,
    end: TokenId,
    /// A call ends the reasoning too, and must not be cut.
    call: Option<TokenId>,
}

impl<'a> Referee<'a> {
    pub fn new(bounds: Bounds, tokenizer: &'a Tokenizer, opens_in_reasoning: Option<bool>) -> Self {
        let budget = || {
            Some(Budget {
                tokens_left: bounds.reasoning?.0,
                is_open: opens_in_reasoning?,
                start: tokenizer.find(THINK_START),
                end: tokenizer.find(THINK_END)?,
                call: tokenizer.find(CALL_START),
            })
        };
        Self { tokenizer, ignores_end: bounds.ignores_end, budget: budget() }
    }

    /// Whether what is allowed depends on the tokens so far.
    pub fn is_counting(&self) -> bool {
        self.budget.is_some()
    }

    pub fn accept(&mut self, token: TokenId) {
        let Some(budget) = &mut self.budget else { return };
        if !budget.is_open && Some(token) == budget.start {
            budget.is_open = true;
        } else if !budget.is_open || token == budget.end || Some(token) == budget.call {
            self.budget = None;
        } else {
            budget.tokens_left = budget.tokens_left.saturating_sub(1);
        }
    }

    /// A spent budget waits for a grammar that cannot end the reasoning yet, or no token would be left.
    pub fn narrow(&self, allowed: &mut TokenMask) {
        if let Some(Budget { tokens_left: 0, is_open: true, end, .. }) = self.budget
            && !allowed.bars(end)
        {
            allowed.bar((0..self.tokenizer.len() as u32).map(TokenId).filter(|&it| it != end));
        } else if self.ignores_end {
            allowed.bar(self.tokenizer.stop_tokens().iter().copied());
        }
    }
}

#[test]
fn a_spent_budget_ends_the_reasoning_as_soon_as_the_grammar_lets_it() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/clover-tiny/model.gguf");
    let file = lodger_gguf::Gguf::open(path).unwrap();
    let tokenizer = Tokenizer::from_metadata(file.metadata()).unwrap();
    let bounds = Bounds { reasoning: Some(lodger_planner::Tokens(0)), ignores_end: false };
    let left_of = |by_grammar: &[TokenId]| {
        let all = || (0..tokenizer.len() as u32).map(TokenId);
        let mut allowed = TokenMask::barring(all().filter(|it| !by_grammar.contains(it)));
        Referee::new(bounds, &tokenizer, Some(true)).narrow(&mut allowed);
        Vec::from_iter(all().filter(|&it| !allowed.bars(it)))
    };
    let [letter, end] = ["a", "</think>"].map(|text| tokenizer.find(text).unwrap());
    assert_eq!([left_of(&[letter, end]), left_of(&[letter])], [[end], [letter]]);
}
