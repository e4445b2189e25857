//! The time of a pass in llama.cpp. Its steps add up, as each needs the result of the one before.

use lodger_model::block::Block;

use super::pass::{Pass, miss_rate};
use crate::Card;
use crate::llama_cpp::{Seat, Setup, UPLOAD_ROWS, uploader};

/// The shares of a layer's chosen experts that the card holds, that it fetches, and that the CPU computes.
struct Routing {
    held: f64,
    fetched: f64,
    on_cpu: f64,
}

pub(super) fn seconds(pass: &Pass, setup: &Setup) -> f64 {
    let layers = pass.spec.blocks.iter().enumerate();
    let body: f64 = layers.map(|(index, block)| layer(pass, setup, index, block)).sum();
    let head = pass.head(card_at(pass, setup, usize::MAX));
    let remote = pass.machine.cards.iter().filter(|card| card.address().is_some());
    body + head + remote.map(|card| pass.exchange(card, 2.0)).sum::<f64>()
}

fn layer(pass: &Pass, setup: &Setup, index: usize, block: &Block) -> f64 {
    let (home, fetcher) = (card_at(pass, setup, index), fetcher(pass));
    let card = home.or(fetcher);
    let (weights, memory) = (pass.weights(block.dense), pass.memory(block));
    let mut seconds = pass.on(card, weights) + pass.on(card, memory);
    if let Some(card) = card {
        seconds += pass.launch(card);
        if home.is_none() {
            seconds += pass.fetch(card, weights.bytes + memory.bytes);
        }
    }
    let Some(experts) = &block.experts else { return seconds };
    let (work, routing) = (pass.experts(experts), routing(pass, setup, index));
    seconds += pass.on(card, work.times(routing.held)) + pass.on(None, work.times(routing.on_cpu));
    if let Some(card) = fetcher.or(card).filter(|_| routing.fetched > 0.0) {
        let fetched = work.times(routing.fetched);
        seconds += pass.fetch(card, fetched.bytes) + pass.on(Some(card), fetched);
    }
    if let Some(card) = card.filter(|_| routing.held < 1.0) {
        seconds += pass.exchange(card, (1 + experts.used) as f64 * routing.on_cpu.ceil());
    }
    seconds
}

/// The card of a layer, or of the output head for an index beyond the layers.
fn card_at<'a>(pass: &Pass<'a>, setup: &Setup, layer: usize) -> Option<&'a Card> {
    match setup.split.seat(pass.spec, layer) {
        Seat::Host => None,
        Seat::Card(card) => pass.machine.cards.get(card),
    }
}

/// The card to which weights are brought from RAM in this pass.
fn fetcher<'a>(pass: &Pass<'a>) -> Option<&'a Card> {
    let card = uploader(&pass.machine.cards).filter(|_| pass.rows >= UPLOAD_ROWS as f64)?;
    pass.machine.cards.get(card)
}

fn routing(pass: &Pass, setup: &Setup, layer: usize) -> Routing {
    let has_cache = setup.expert_cache.0 > 0 && card_at(pass, setup, layer).is_some();
    let cached = || if has_cache { setup.cached_share(pass.spec) } else { 0.0 };
    let (held, cpu_share) = match (setup.split.expert_seat(pass.spec, layer), fetcher(pass)) {
        (Seat::Card(_), _) => (1.0, 0.0),
        (Seat::Host, Some(_)) => (cached(), 0.0),
        (Seat::Host, None) if has_cache => (1.0 - miss_rate(cached()), setup.cpu_share(pass.spec)),
        (Seat::Host, None) => (0.0, 1.0),
    };
    Routing { held, fetched: (1.0 - held) * (1.0 - cpu_share), on_cpu: (1.0 - held) * cpu_share }
}
