//! Hooks for those who watch or measure an engine.

use std::sync::mpsc::Sender;

use lodger_gguf::TokenId;
use lodger_model::Tokens;

use super::Engine;
use super::pool::Want;
use crate::sequence::Claim;
use crate::{Expert, Profile, Result, Routing, Sequence, Timing, timing};

impl Engine {
    /// What has had to be done a slower way since the last call, in a line each.
    pub fn take_warnings(&mut self) -> Vec<String> {
        self.device.take_warnings()
    }

    /// Which experts have been used, for a later [`Self::load_warm`]. Only a GPU that lacks some
    /// keeps count.
    pub fn profile(&self) -> Option<Profile> {
        self.device.profile()
    }

    /// Whether there is a GPU, and routed experts for it to hold.
    pub fn caches_experts(&self) -> bool {
        self.on_gpu && self.model.sizes().experts.count > 0
    }

    /// For each layer, which of its routed experts are in VRAM now, if it caches any.
    pub fn experts_in_vram(&self) -> Option<Vec<Vec<bool>>> {
        let (layers, count) = (self.model.layers().len(), self.model.sizes().experts.count);
        let held =
            |layer| (0..count).map(|index| self.device.holds(Expert { layer, index })).collect();
        self.caches_experts().then(|| (0..layers).map(held).collect())
    }

    /// Sends every later choice of experts `to` a listener. Only a plan for the CPU can.
    pub fn report_routing(&mut self, to: Sender<Routing>) -> Result<()> {
        self.device.report_routing(to)
    }

    /// Waits for a GPU to finish what is queued, so that the clock can be read.
    pub fn wait(&mut self) -> Result<()> {
        self.device.wait()
    }

    /// Runs `work`, and says where its time went. A GPU then launches its kernels one by one.
    pub fn timed(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<Vec<Timing>> {
        self.device.start_timing();
        self.traffic = Some(Vec::new());
        let outcome = work(self);
        let (laps, traffic) = (self.device.stop_timing(), self.traffic.take().unwrap_or_default());
        Ok(timing::totals([outcome.and(laps)?, traffic].concat()))
    }

    /// A sequence that stands at `position` with whatever state there is, so that a long context need
    /// not be prefilled again. Its passes take the time that they should, and mean nothing. All others lose their state.
    pub fn sequence_for_timing(&mut self, position: Tokens) -> Sequence {
        let position = position.min(self.workload.context).get();
        let (claim, pages) = (Claim::fresh(), self.pages_for(position));
        self.pool.clear();
        self.pool.arrange(&[Want { claim, kept: 0, filled: position, pages }]);
        self.last_pass = None;
        let mut tokens = Vec::with_capacity(self.workload.context.get());
        tokens.resize(position, TokenId(0));
        Sequence { tokens, position, claim: Some(claim) }
    }
}
