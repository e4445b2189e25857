//! What every way of decoding does with a pass and a token.

use std::time::Instant;

use lodger_gguf::TokenId;
use lodger_model::Tokens;

use super::reply::{Event, Finish, Listener, Reply, Request, Speculation};
use crate::decode::Scorer;
use crate::{Decoding, Endings, Engine, ExpertUse, Result, Sampler, Sequence, Session};

/// A reply so far. Its figures are those of a [`Reply`].
pub(super) struct Partial {
    /// The prompt, and then the reply.
    pub text: Vec<TokenId>,
    pub prompt_length: usize,
    limit: Tokens,
    stop: Vec<TokenId>,
    pub decoding: Decoding,
    pub sampler: Sampler,
    pub scorer: Option<Scorer>,
    pub cached: Tokens,
    pub prefilled: Tokens,
    pub parked: usize,
    pub prefill_experts: ExpertUse,
    decode_experts: Option<ExpertUse>,
    pub speculation: Speculation,
    /// When it first had a sequence.
    pub prefill_began: Option<Instant>,
    pub decode_began: Option<Instant>,
}

impl Partial {
    pub fn new(engine: &Engine, request: Request) -> Self {
        let Request { prompt, limit, stop, think_end, sampling, decoding, .. } = request;
        let mut text =
            Vec::with_capacity(prompt.len() + limit.min(engine.workload().context).get());
        text.extend_from_slice(prompt);
        let endings = Endings { stop: stop.to_vec(), think_end };
        Self {
            prefill_began: None,
            text,
            prompt_length: prompt.len(),
            limit,
            stop: stop.to_vec(),
            decoding,
            sampler: Sampler::new(sampling, engine.vocabulary())
                .ending_with(endings)
                .biased(request.bias),
            scorer: request.logprobs.map(Scorer::new),
            cached: Tokens(0),
            prefilled: Tokens(0),
            parked: 0,
            prefill_experts: ExpertUse::default(),
            decode_experts: None,
            speculation: Speculation::default(),
            decode_began: None,
        }
    }

    pub fn reply(&self) -> &[TokenId] {
        &self.text[self.prompt_length..]
    }

    /// The tokens that the limit still allows.
    pub fn wanted(&self) -> usize {
        self.limit.get() - self.reply().len()
    }

    pub fn note_pass(&mut self, used: ExpertUse) {
        *self.decode_experts.get_or_insert_default() += used;
    }

    fn experts(&self) -> ExpertUse {
        self.decode_experts.unwrap_or(self.prefill_experts)
    }

    pub fn end(&self, finish: Finish) -> Reply {
        let decode_began = self.decode_began.unwrap_or_else(Instant::now);
        Reply {
            tokens: self.reply().to_vec(),
            finish,
            cached: self.cached,
            prefilled: self.prefilled,
            parked: self.parked,
            prefill_time: decode_began - self.prefill_began.unwrap_or(decode_began),
            decode_time: decode_began.elapsed(),
            experts: self.experts(),
            speculation: self.speculation,
        }
    }
}

/// What one step of a reply works with.
pub(super) struct Step<'a> {
    pub session: &'a mut Session,
    /// Which of its sequences the reply has.
    pub live: usize,
    pub listener: &'a mut dyn Listener,
    pub partial: &'a mut Partial,
}

impl Step<'_> {
    pub fn position(&self) -> usize {
        self.session.lives[self.live].sequence.position
    }

    pub fn engine_and_sequence(&mut self) -> (&mut Engine, &mut Sequence) {
        (&mut self.session.engine, &mut self.session.lives[self.live].sequence)
    }

    /// Why no further token is wanted, if none is.
    pub fn finish(&self) -> Option<Finish> {
        if self.partial.reply().last().is_some_and(|last| self.partial.stop.contains(last)) {
            Some(Finish::Stop)
        } else if self.listener.has_left() {
            Some(Finish::Interrupted)
        } else {
            (self.partial.wanted() == 0).then_some(Finish::Limit)
        }
    }

    /// Adds `token` to the reply, and says whether it opens, continues or closes exact text.
    pub fn emit(&mut self, token: TokenId) -> bool {
        let Self { session, listener, partial, .. } = self;
        let was_exact = listener.is_exact();
        partial.decode_began.get_or_insert_with(Instant::now);
        partial.text.push(token);
        if let Some(scorer) = &mut partial.scorer {
            listener.scored(scorer.score(token));
        }
        listener.hear(Event::Token { token, experts: partial.experts() }, session);
        let is_exact = listener.is_exact();
        partial.sampler.set_exact(is_exact);
        was_exact || is_exact
    }

    pub fn masked_pass(&mut self, block: &[TokenId]) -> Result<()> {
        self.partial.speculation.masked_passes += 1;
        let history_decay = self.partial.decoding.history_decay;
        let (engine, sequence) = self.engine_and_sequence();
        let used = engine.masked_pass(sequence, block, history_decay);
        used.map(|used| self.partial.note_pass(used))
    }
}
