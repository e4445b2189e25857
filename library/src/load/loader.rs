//! Loads the model for the server, as often as it asks, and tells the user what happens.

use std::sync::Arc;

use anyhow::{Result, bail};
use lodger::home::profile::ProfileFile;
use lodger::{PlannedModel, Previews, about_a_short_context};
use lodger_chat::Tokenizer;
use lodger_gguf::Gguf;
use lodger_model::Network;
use lodger_planner::{Bytes, Identity, Plan, Workload};
use lodger_runtime::{Reply, Session};
use lodger_server::{Loaded, Owner};

use super::agents::Directions;
use crate::report::view;
use crate::{aftermath, output};

pub struct Keeper {
    /// The model and the plan that clients were first told of.
    first: PlannedModel,
    previews: Previews,
    profile_file: Option<ProfileFile>,
    directions: Directions,
}

impl Keeper {
    pub fn load(
        mut first: PlannedModel,
        previews: Previews,
        directions: Directions,
    ) -> Result<(Self, Loaded)> {
        let loaded = load(&mut first, &previews)?;
        Ok((
            Self { profile_file: ProfileFile::of(&first.file), first, previews, directions },
            loaded,
        ))
    }

    fn load_again(&mut self, kept: Bytes) -> Result<Loaded> {
        let mut planned = self.first.plan_again()?;
        if planned.file.rewritten().is_some() {
            planned.file = Arc::new(Gguf::open(planned.file.path())?);
        }
        if planned.file.revisions() != self.first.file.revisions() {
            self.adopt(&mut planned)?;
        }
        let loaded = load(&mut planned, &self.previews)?;
        // The new plan took what is kept for another program's.
        let prompt_cache = (loaded.prompt_cache + kept)
            .min(self.first.plan.prompt_cache().max(loaded.prompt_cache));
        Ok(Loaded { prompt_cache, ..loaded })
    }

    /// Moves on to the file that has replaced the first. Requests are tokenised, and the plan was
    /// made, by the first one's header, so only the weights may differ.
    fn adopt(&mut self, planned: &mut PlannedModel) -> Result<()> {
        let new = &planned.file;
        if let Some(difference) = difference(&self.first.file, new) {
            bail!(
                "{} now holds another model, which differs in its {difference}; restart the server",
                new.path().display()
            );
        }
        planned.network = Network::read(new.metadata(), new.tensors())?;
        self.previews =
            Previews::find(planned, Tokenizer::from_metadata(new.metadata())?.mask_token())?;
        self.profile_file = ProfileFile::of(new);
        (self.first.file, self.first.network) = (new.clone(), planned.network.clone());
        Ok(())
    }
}

impl Owner for Keeper {
    fn ready(&mut self) {
        // A server is of use even if nobody reads this.
        let _ = self.directions.print(&self.first.plan);
    }

    fn load(&mut self, kept: Bytes) -> Result<Loaded, String> {
        self.load_again(kept).map_err(|error| format!("{error:#}"))
    }

    fn replied(&mut self, session: &mut Session, reply: &Reply) {
        aftermath::settle(session, self.profile_file.as_ref());
        output::note(aftermath::figures(reply, session));
    }

    fn note(&mut self, news: &str) {
        output::note(news);
    }
}

/// The first thing in their headers, other than a description, in which two files differ.
fn difference<'a>(old: &'a Gguf, new: &'a Gguf) -> Option<&'a str> {
    let is_description = |key: &str| {
        let is_read = key.starts_with("general.sampling.") || key == "general.architecture";
        (key.starts_with("general.") || key.starts_with("quantize.")) && !is_read
    };
    let mut keys = old.metadata().iter().chain(new.metadata().iter()).map(|(key, _)| key);
    keys.find(|key| !is_description(key) && old.metadata().get(key) != new.metadata().get(key))
        .or((Identity::digest(old.tensors()) != Identity::digest(new.tensors()))
            .then_some("tensors"))
}

fn load(planned: &mut PlannedModel, previews: &Previews) -> Result<Loaded> {
    let engine = previews.engine(planned)?;
    let PlannedModel { file, plan, spec, request, .. } = planned;
    let (Workload { context, kv, .. }, prompt_cache) = (plan.workload, plan.prompt_cache());
    output::note(format!(
        "loaded {}: a context of {context}, {kv} KV, and {prompt_cache} of RAM for conversations",
        place(plan)
    ));
    output::warn(about_a_short_context(plan, spec, request).as_slice());
    let (file, requests) = (file.clone(), plan.host.requests);
    Ok(Loaded { engine, file, prompt_cache, requests, plan: view::of(plan) })
}

fn place(plan: &Plan) -> String {
    plan.cards
        .first()
        .map_or("on the CPU".into(), |card| format!("on the {} ({})", card.name, plan.verdict))
}
