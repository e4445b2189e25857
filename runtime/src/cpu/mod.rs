//! The CPU back end.

mod attention;
mod buffers;
mod operations;
mod state;
mod streams;

use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Instant;

use lodger_kernels::Kernels;

use crate::allocation::Unallocated;
use crate::device::{Clock, Inspection, Logits};
use crate::loading::{Meter, touch_weights};
use crate::model::MappedModel;
use crate::offload::CpuExperts;
use crate::timing::Stopwatch;
use crate::{Result, Routing, Stage, Timing};
use buffers::Buffers;

pub(crate) struct Cpu {
    model: Arc<MappedModel>,
    kernels: Kernels,
    buffers: Buffers,
    experts: CpuExperts,
    routing: Option<Sender<Routing>>,
    stopwatch: Stopwatch<Instant>,
}

impl Cpu {
    pub fn load(
        model: Arc<MappedModel>,
        kernels: Kernels,
        list: &mut Unallocated,
        meter: &Meter,
    ) -> Result<Self> {
        let layers = model.loaded_layers().count();
        let mut buffers = Buffers::allocate(list, layers)?;
        let dense = model.dense().map(|weight| model.bytes(weight));
        let routed = model.experts_of(0..layers).flat_map(|expert| model.expert_parts(expert));
        touch_weights(dense.chain(routed).collect(), meter);
        let (experts, stopwatch) = (CpuExperts::allocate(list)?, Stopwatch::default());
        model.ngram_taps(&mut buffers.ngram_taps)?;
        Ok(Self { model, kernels, buffers, experts, routing: None, stopwatch })
    }
}

impl Logits for Cpu {
    fn logits(&mut self, rows: Range<usize>) -> Result<&mut [f32]> {
        let vocabulary = self.model.sizes().vocabulary;
        Ok(&mut self.buffers.logits[rows.start * vocabulary..rows.end * vocabulary])
    }
}

impl Clock for Cpu {
    fn start_timing(&mut self) {
        self.stopwatch.start();
    }

    fn enter(&mut self, stage: Stage) -> Result<()> {
        self.stopwatch.enter(stage, || Ok(Instant::now()))
    }

    fn stop_timing(&mut self) -> Result<Vec<Timing>> {
        self.stopwatch.stop(Ok(Instant::now()), |start, end| Ok(*end - *start))
    }
}

impl Inspection for Cpu {
    fn report_routing(&mut self, to: Sender<Routing>) -> Result<()> {
        self.routing = Some(to);
        Ok(())
    }
}
