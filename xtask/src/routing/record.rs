//! Holds conversations with Granite on the CPU, and notes what its routers choose.

use std::fs;
use std::num::NonZeroUsize;
use std::sync::{Arc, mpsc};

use anyhow::{Context, Result, ensure};
use lodger_chat::{ChatTemplate, Conversation, Message, Tokenizer};
use lodger_gguf::Gguf;
use lodger_hardware_db::{Catalog, Description, Probe};
use lodger_model::Network;
use lodger_planner::{Decode, KvType, Plan, Tokens, Workload};
use lodger_runtime::{
    Decoding, Engine, Features, Hardware, Isa, PromptCache, Request, Routing, Sampling, Session,
};
use serde::Deserialize;

use super::trace::{self, MOST_EXPERTS, Pass, Trace};
use crate::demo;

/// Every prompt fits one pass.
const WORKLOAD: Workload =
    Workload { context: Tokens(4096), kv: KvType::F16, batch: Tokens(1024), tentative: Tokens(0) };
/// Greedy text falls into loops, which would flatter any cache.
const SAMPLING: Sampling =
    Sampling { temperature: 0.8, top_k: 40, seed: Some(1), ..Sampling::GREEDY };

/// The user's side of a conversation.
#[derive(Deserialize)]
pub struct Script {
    pub name: String,
    reply_tokens: Tokens,
    turns: Vec<String>,
}

pub fn scripts() -> Result<Vec<Script>> {
    let path = trace::folder().join("conversations.yaml");
    let cannot_read = || format!("cannot read {}", path.display());
    lodger_files::yaml::parse(&fs::read_to_string(&path).with_context(cannot_read)?)
        .with_context(cannot_read)
}

/// Plays `script`, with the replies on stderr so that their quality can be seen.
pub fn record(script: &Script, threads: NonZeroUsize) -> Result<Trace> {
    let file = Arc::new(Gguf::open(demo::fetch::granite()?)?);
    let tokenizer = Tokenizer::from_metadata(file.metadata())?;
    let template = ChatTemplate::for_model(file.metadata(), None)?;
    let (sender, routings) = mpsc::channel();
    let mut engine = load(file, threads)?;
    engine.report_routing(sender)?;
    let mut session = Session::new(engine, PromptCache::default());

    let mut conversation = Conversation::default();
    for turn in &script.turns {
        conversation.messages.push(Message::user(turn));
        let request = Request {
            prompt: &template.prompt(&conversation, &tokenizer)?.tokens,
            limit: script.reply_tokens,
            stop: tokenizer.stop_tokens(),
            turns: &[],
            think_end: None,
            sampling: SAMPLING,
            decoding: Decoding::by(Decode::Causal),
        };
        let mut reply = session.reply(request, &mut |_| {})?.tokens;
        reply.pop_if(|last| tokenizer.stop_tokens().contains(last));
        let bytes: Vec<u8> = reply.iter().flat_map(|&id| tokenizer.bytes(id)).copied().collect();
        let text = String::from_utf8_lossy(&bytes);
        eprintln!("\n> {turn}\n{text}");
        conversation.messages.push(Message::assistant(text, ""));
    }
    gather(session.engine().blueprint(), &routings.try_iter().collect::<Vec<_>>())
}

fn load(file: Arc<Gguf>, threads: NonZeroUsize) -> Result<Engine> {
    let blueprint = Network::read(file.metadata(), file.tensors())?;
    let here = Probe::with_cards(Ok(Vec::new()));
    let host = Description::default().resolve(&here, &Catalog::default())?.machine.host;
    let plan = Plan::on_cpu(&blueprint, &host, WORKLOAD);
    Ok(Engine::load(
        file,
        &plan,
        Hardware { card: None, threads, isa: Isa::best(), features: Features::ALL },
        &|_| {},
    )?)
}

fn gather(blueprint: &Network, routings: &[Routing]) -> Result<Trace> {
    let (layers, sizes) = (blueprint.layers.len(), blueprint.geometry.experts);
    ensure!(sizes.count <= MOST_EXPERTS, "a trace holds at most {MOST_EXPERTS} experts a layer");
    let passes = routings.chunks(layers).map(|pass| {
        let tokens = Tokens((pass[0].experts.len() / sizes.used) as u32);
        Pass::new(tokens, pass.iter().map(|layer| layer.experts.as_slice()))
    });
    Ok(Trace { layers, experts_per_layer: sizes.count, passes: passes.collect() })
}
