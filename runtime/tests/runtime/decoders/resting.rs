//! Default penalties rest from one token to the next, however the tokens are found.

use std::ops::Range;

use lodger_gguf::TokenId;
use lodger_planner::{Decode, Tokens};
use lodger_runtime::{Decoding, Event, Listener, Reply, Request, Sampling, Session, TokenMask};

use super::exactness::{MASK, SMALL, session};
use crate::support::Place;

const LENGTH: usize = 24;

/// Takes some positions of a reply for code.
struct Code {
    within: Range<usize>,
    heard: usize,
    /// So few that tokens repeat.
    allowed: TokenMask,
}

impl Listener for Code {
    fn hear(&mut self, event: Event, _: &Session) {
        self.heard += usize::from(matches!(event, Event::Token { .. }));
    }

    fn allowed(&mut self) -> Option<&TokenMask> {
        Some(&self.allowed)
    }

    fn is_exact(&self) -> bool {
        self.within.contains(&self.heard)
    }
}

fn ask(place: Place, method: Decode, sampling: Sampling, within: Range<usize>) -> Reply {
    let request = Request {
        prompt: &[1, 2, 3, 1, 2].map(TokenId),
        turns: &[],
        limit: Tokens(LENGTH as u32),
        stop: &[],
        think_end: None,
        sampling,
        bias: &[],
        logprobs: None,
        decoding: Decoding { threshold: 0.0, ..Decoding::by(method) },
    };
    let mut code =
        Code { within, heard: 0, allowed: TokenMask::barring((6..=MASK.0).map(TokenId)) };
    session(&SMALL.build(), place, 64, 8).reply(request, &mut code).unwrap()
}

fn clovers() -> Sampling {
    Sampling { presence_penalty: 5.0, ..Sampling::recommended(&SMALL.build().metadata).unwrap() }
}

#[test]
fn drafts_and_the_gpu_rest_them_at_the_same_tokens() {
    let causal = |sampling, within| ask(Place::Cpu, Decode::Causal, sampling, within).tokens;
    let (everywhere, mixed) = (causal(clovers(), 0..0), causal(clovers(), 3..15));
    assert_eq!(causal(clovers(), 0..LENGTH), causal(Sampling::GREEDY, 0..0));
    assert!(mixed[..3] == everywhere[..3] && mixed != everywhere);
    let named = Sampling { defaults: Sampling::GREEDY.defaults, ..clovers() };
    assert_eq!(causal(named, 3..15), everywhere);
    for place in Place::all(SMALL.total_experts()).into_iter().take(2) {
        for method in [Decode::Lookup, Decode::Draft] {
            assert_eq!(ask(place, method, clovers(), 3..15).tokens, mixed, "{method} on {place:?}");
        }
    }
}

#[test]
fn diffusion_fills_a_block_again_from_where_code_begins() {
    let diffuse = |sampling, within| ask(Place::Cpu, Decode::Diffusion, sampling, within);
    let plain = diffuse(Sampling::GREEDY, 11..LENGTH);
    assert_eq!(diffuse(clovers(), 0..LENGTH).tokens, plain.tokens);
    assert_eq!(
        diffuse(clovers(), 11..LENGTH).speculation.masked_passes,
        plain.speculation.masked_passes + 1
    );
}
