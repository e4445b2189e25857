//! Which tokens may come next in one reply.

use std::sync::Arc;

use llguidance::Matcher;
use llguidance::toktrie::SimpleVob;
use lodger_gguf::TokenId;

use super::ban::Ban;
use super::compiler::text_of;
use super::errors::{gave_up, not_allowed};
use super::strict::{Strict, XML_END};
use crate::calls::{Scanner, Tool};
use crate::{CallForm, Error, Part, Piece, Tokenizer};

/// Follows one reply: ask what is [`allowed`](Self::allowed), sample among that, and
/// [`accept`](Self::accept) the token.
pub struct Constraint {
    tokenizer: Arc<Tokenizer>,
    form: CallForm,
    /// While the model reasons ahead of a grammar: the token that ends that, and the ban on calls.
    reasoning: Option<(TokenId, Ban)>,
    rule: Rule,
    /// For the calls that the rule leaves free.
    strict: Option<Strict>,
    mask: SimpleVob,
}

enum Rule {
    Free,
    NoCall(Ban),
    /// Anything, up to the end of the first call.
    OneCall(Box<Scanner>),
    Grammar {
        matcher: Box<Matcher>,
        barred: Vec<TokenId>,
        /// The latest text, as far back as [`XML_END`] reaches.
        tail: Vec<u8>,
    },
    OnlyStop,
}

impl Constraint {
    pub(super) fn no_call(tokenizer: Arc<Tokenizer>, form: CallForm, ban: Ban) -> Self {
        Self::new(tokenizer, form, Rule::NoCall(ban))
    }

    /// The model decides whether to call. With `one_of`, it stops after its first call.
    pub(super) fn free(
        tokenizer: Arc<Tokenizer>,
        form: CallForm,
        one_of: Option<Vec<Tool>>,
        strict: Option<Strict>,
    ) -> Self {
        let one_call = |tools| Rule::OneCall(Scanner::new(tools, form.clone()).into());
        let rule = one_of.map_or(Rule::Free, one_call);
        Self { strict, ..Self::new(tokenizer, form, rule) }
    }

    pub(super) fn grammar(
        tokenizer: Arc<Tokenizer>,
        form: CallForm,
        reasoning: Option<(TokenId, Ban)>,
        matcher: Matcher,
        bars_calls: bool,
    ) -> Self {
        let starts = form.starts().into_iter().filter(|_| bars_calls);
        let barred = starts.filter_map(|tag| tokenizer.find(tag)).collect();
        let rule = Rule::Grammar { matcher: Box::new(matcher), barred, tail: Vec::new() };
        Self { reasoning, ..Self::new(tokenizer, form, rule) }
    }

    fn new(tokenizer: Arc<Tokenizer>, form: CallForm, rule: Rule) -> Self {
        let mask = SimpleVob::alloc(tokenizer.len());
        Self { mask, tokenizer, form, reasoning: None, rule, strict: None }
    }

    /// Whether the next token is part of the JSON or the call that was demanded.
    pub fn is_exact(&self) -> bool {
        self.reasoning.is_none() && matches!(self.rule, Rule::Grammar { .. })
    }

    /// The tokens that may come next, or `None` if any may. Token `n` is bit `n % 32` of word
    /// `n / 32`, and there is a bit for every token of the vocabulary.
    ///
    /// # Errors
    /// If the schema turns out to be too costly to follow, or to lead nowhere.
    pub fn allowed(&mut self) -> Result<Option<&[u32]>, Error> {
        let stops = self.tokenizer.stop_tokens();
        match (&self.reasoning, &mut self.rule) {
            (Some((_, ban)), _) => {
                self.mask.set_from(ban.allowed());
                stops.iter().for_each(|stop| self.mask.disallow_token(stop.0));
            }
            (None, Rule::Free | Rule::OneCall(_)) => {
                match self.strict.as_mut().map(Strict::allowed).transpose()?.flatten() {
                    Some(mask) => self.mask = mask,
                    None => return Ok(None),
                }
            }
            (None, Rule::NoCall(ban)) => self.mask.set_from(ban.allowed()),
            (None, Rule::Grammar { matcher, barred, tail }) => {
                self.mask = matcher.compute_mask_or_eos().map_err(gave_up)?;
                barred.iter().for_each(|token| self.mask.disallow_token(token.0));
                if tail == XML_END {
                    stops.iter().for_each(|stop| self.mask.allow_token(stop.0));
                }
            }
            (None, Rule::OnlyStop) => {
                self.mask.set_all(false);
                stops.iter().for_each(|stop| self.mask.allow_token(stop.0));
            }
        }
        Ok(Some(self.mask.as_slice()))
    }

    /// Moves past the token that was chosen.
    ///
    /// # Errors
    /// If it was not allowed.
    pub fn accept(&mut self, token: TokenId) -> Result<(), Error> {
        let is_stop = self.tokenizer.stop_tokens().contains(&token);
        let text = text_of(&self.tokenizer, &self.form, token);
        let passes =
            |ban: &Ban| token.index() < self.tokenizer.len() && ban.allowed().get(token.index());
        if let Some(strict) = &mut self.strict {
            strict.accept(token, text)?;
        }
        match (&mut self.reasoning, &mut self.rule) {
            (None, Rule::Free) => {}
            (Some((end, _)), _) if token == *end => self.reasoning = None,
            (Some((_, ban)), _) if !is_stop && passes(ban) => ban.accept(text),
            (None, Rule::NoCall(ban)) if passes(ban) => ban.accept(text),
            (None, Rule::OneCall(scanner)) => {
                // Characters that are cut in two make no difference to where a call ends.
                scanner.push(Some(Piece::Answer(String::from_utf8_lossy(text).into_owned())), text);
                let has_called = scanner.take_parts().iter().any(|p| matches!(p, Part::Call(_)));
                if has_called && !self.tokenizer.stop_tokens().is_empty() {
                    (self.rule, self.strict) = (Rule::OnlyStop, None);
                }
            }
            (None, Rule::Grammar { matcher, tail, .. }) if is_stop => {
                if tail != XML_END && !matcher.is_accepting().map_err(gave_up)? {
                    return Err(not_allowed(token));
                }
                self.rule = Rule::OnlyStop;
            }
            (None, Rule::Grammar { matcher, barred, tail }) if !barred.contains(&token) => {
                // Such a token adds nothing to the text, so no grammar could object to it.
                let has_text = !text.is_empty();
                if !has_text || matcher.try_consume_tokens(&[token.0]).map_err(gave_up)? == 0 {
                    return Err(not_allowed(token));
                }
                tail.extend(text);
                tail.drain(..tail.len().saturating_sub(XML_END.len()));
            }
            (None, Rule::OnlyStop) if is_stop => {}
            _ => return Err(not_allowed(token)),
        }
        Ok(())
    }
}
