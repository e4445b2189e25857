//! Loading a planned model, and what to do if the GPU lets the plan down.

use lodger_runtime::{Engine, GpuId, Hardware, Progress};

use super::fallback::{self, Fallback, Setback};
use super::planned::PlannedModel;
use super::self_check;
use super::switches::Switches;
use crate::home::profile::ProfileFile;
use crate::{Event, Result, Task};

impl PlannedModel {
    /// Checks the GPU, and loads the weights. If the GPU lets the plan down, this warns and changes
    /// the plan to the one that is used.
    pub fn load_engine(&mut self) -> Result<Engine> {
        if let Some(name) = lodger_runtime::blank_norm(&self.file, &self.network) {
            self.listener.warn(format!(
                "{name} is all zeros, so the download may be unfinished; check its SHA-256"
            ));
        }
        let (switches, mut fallback) = (Switches::read()?, Fallback::default());
        let mut engine = loop {
            let Some(gpu) = self.gpu else { break self.load_weights(&switches)? };
            match self.load_on(gpu, &switches) {
                Ok(engine) => break engine,
                Err(setback) => fallback.plan_again(self, setback)?,
            }
        };
        engine.take_warnings().iter().for_each(|warning| self.listener.warn(warning));
        Ok(engine)
    }

    /// Runs the self-check, unless that is done or switched off. One that lacked memory is not done.
    pub(super) fn check(&mut self, gpu: GpuId, switches: &Switches) -> Result<(), Setback> {
        if switches.self_check && self.trusted.is_none() {
            self.trusted =
                Some(match self_check::features(self, gpu, switches.features(gpu.api)) {
                    Err(Setback::Unusable(why)) => Err(why),
                    outcome => Ok(outcome?),
                });
        }
        self.trusted.clone().transpose().map(drop).map_err(Setback::Unusable)
    }

    fn load_on(&mut self, gpu: GpuId, switches: &Switches) -> Result<Engine, Setback> {
        self.check(gpu, switches)?;
        fallback::ensure_room(&self.plan, gpu.free_memory()?)?;
        Ok(self.load_weights(switches)?)
    }

    fn load_weights(&self, switches: &Switches) -> Result<Engine, lodger_runtime::Error> {
        let Self { file, plan, listener, .. } = self;
        let watcher =
            |Progress { loaded: done, total }| listener.tell(Event::Progress { done, total });
        let features = match self.trusted {
            Some(Ok(features)) => features,
            _ => switches.features(plan.api.unwrap_or_default()),
        };
        let hardware =
            Hardware { gpu: self.gpu, threads: self.threads, isa: switches.isa, features };
        let profile = self.gpu.and_then(|_| ProfileFile::of(file)?.load());
        listener.during(Task::Loading, || {
            Engine::load_warm(file.clone(), plan, hardware, profile.as_ref(), &watcher)
        })
    }
}
