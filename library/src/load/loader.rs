//! Loads a model, and loads it again for the machine as that is later.

use std::sync::Arc;

use lodger_chat::Tokenizer;
use lodger_gguf::Gguf;
use lodger_model::Spec;
use lodger_planner::{Bytes, Plan, StateSize};
use lodger_runtime::{DiskCache, Engine, Session};

use super::PlannedModel;
use super::diffusion::Diffusion;
use crate::home::profile::ProfileFile;
use crate::{Error, Identity, Listener, Result, Task, about_a_short_context};

/// What outlasts a model's engine.
pub struct Loader {
    /// The model, and the plan that it was first loaded under.
    first: PlannedModel,
    diffusion: Diffusion,
    profile_file: Option<ProfileFile>,
}

/// An engine, with the plan that it runs under.
pub struct Loaded {
    /// The engine.
    pub engine: Engine,
    /// The file that it runs.
    pub file: Arc<Gguf>,
    /// The plan.
    pub plan: Plan,
    /// The most RAM to keep conversations in.
    pub prompt_cache: Bytes,
    /// Where to keep them on disk, if that was asked for.
    pub disk: Option<DiskCache>,
}

impl Loader {
    /// Loads the model for the first time.
    pub fn load(mut first: PlannedModel, tokenizer: &Tokenizer) -> Result<(Self, Loaded)> {
        let diffusion = Diffusion::find(&first, tokenizer.mask_token())?;
        let loaded = load(&mut first, &diffusion)?;
        Ok((Self { profile_file: ProfileFile::of(&first.file), first, diffusion }, loaded))
    }

    /// Plans for what is free now, and loads the model again. Conversations hold `kept` of the RAM.
    pub fn load_again(&mut self, kept: Bytes) -> Result<Loaded> {
        let mut planned = self.first.plan_again()?;
        if planned.file.rewritten().is_some() {
            planned.file = Arc::new(Gguf::open(planned.file.path())?);
        }
        if planned.file.revisions() != self.first.file.revisions() {
            self.adopt(&mut planned)?;
        }
        let loaded = load(&mut planned, &self.diffusion)?;
        // The new plan took what is kept for another program's.
        let most = self.first.plan.prompt_cache().max(loaded.prompt_cache);
        Ok(Loaded { prompt_cache: most.min(loaded.prompt_cache + kept), ..loaded })
    }

    /// Passes on the engine's warnings, and saves what it has learnt of the experts. That is due after
    /// every reply, since a process that is killed never reaches its end.
    pub fn after_reply(&self, session: &mut Session) {
        self.pass_on_warnings(session);
        if let Some((file, profile)) = self.profile_file.as_ref().zip(session.engine().profile()) {
            file.save(profile);
        }
    }

    /// Tells its listener what has gone wrong in `session`.
    pub fn pass_on_warnings(&self, session: &mut Session) {
        session.take_warnings().iter().for_each(|it| self.listener().warn(it));
    }

    /// Whoever hears of this model.
    pub fn listener(&self) -> &Listener {
        &self.first.listener
    }

    /// Moves on to the file that has replaced the first. Requests are tokenised, and the plan was
    /// made, by the first one's header, so only the weights may differ.
    fn adopt(&mut self, planned: &mut PlannedModel) -> Result<()> {
        let new = &planned.file;
        if let Some(difference) = difference(&self.first.file, new) {
            return Err(Error::WrongPlan(format!(
                "{} now holds another model, which differs in its {difference}; restart the server",
                new.path().display()
            )));
        }
        let network = Spec::of(new).and_then(|spec| spec.network);
        planned.network = network.map_err(|why| Error::unusable(new.path().display(), why))?;
        self.diffusion =
            Diffusion::find(planned, Tokenizer::from_metadata(new.metadata())?.mask_token())?;
        self.profile_file = ProfileFile::of(new);
        (self.first.file, self.first.network) = (new.clone(), planned.network.clone());
        Ok(())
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

fn load(planned: &mut PlannedModel, diffusion: &Diffusion) -> Result<Loaded> {
    // Whoever says 0 means none, and not that what is stored should go.
    let limit = planned.asked.cache_disk.filter(|&limit| limit > Bytes::ZERO);
    let disk = limit.map(|limit| open_disk(planned, limit)).transpose()?;
    let mut engine = planned.load_engine()?;
    diffusion.enable(&mut engine)?;
    let PlannedModel { file, plan, spec, request, listener, .. } = &*planned;
    let (workload, prompt_cache) = (plan.workload, plan.prompt_cache());
    if request.serving {
        let on_gpu = plan.gpus.first().map(|gpu| format!("{} ({})", gpu.name, plan.verdict));
        let company = Some(workload.parallel).filter(|&count| count > 1);
        let company =
            company.map(|count| format!(" for {count} replies at once")).unwrap_or_default();
        listener.note(format!(
            "loaded on the {}: a context of {}{company}, {} KV, and {prompt_cache} of RAM for conversations",
            on_gpu.as_deref().unwrap_or("CPU"),
            workload.context,
            workload.kv
        ));
    }
    about_a_short_context(plan, spec, request).iter().for_each(|warning| listener.warn(warning));
    Ok(Loaded { engine, file: file.clone(), plan: plan.clone(), prompt_cache, disk })
}

fn open_disk(
    PlannedModel { file, plan, network, listener, .. }: &PlannedModel,
    limit: Bytes,
) -> Result<DiskCache> {
    let state = StateSize::of(network, &plan.workload);
    if state.is_recurrent() && plan.prompt_cache() <= state.recurrent {
        listener.warn(format!(
            "no new conversation will be kept on disk, since a checkpoint needs {} of RAM on its way there; raise --cache-ram",
            state.recurrent
        ));
    }
    let (folder, name) =
        (lodger_hub::home()?.join("conversations"), file.path().display().to_string());
    Ok(listener
        .during(Task::CheckingFile(&name), || DiskCache::open(&folder, limit, file.clone()))?)
}
