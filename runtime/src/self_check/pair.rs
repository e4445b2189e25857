//! One model on the CPU and on a GPU, taken through the same steps.

use std::num::NonZeroUsize;
use std::sync::Arc;

use lodger_buffers::{Placement, Workload};
use lodger_gguf::{Gguf, TokenId};
use lodger_model::dummy::Dummy;
use lodger_model::{KvType, Network, SpecError, Tokens};
use lodger_planner::{Layout, Ledger, Plan, Verdict, buffers};

use super::Failure;
use crate::{
    Commit, DiffusionWeights, Engine, Error, Features, GpuId, Hardware, Isa, Result, Sampler,
    Sampling, Sequence, TokenMask,
};

/// The context has room for the longest pass, and for this many other tokens.
const OTHER_TOKENS: u32 = 32;
/// The rows of a masked block, and of a draft.
const BLOCK: usize = 4;
/// Samples from one row. Each is penalised, which decides the next.
const SAMPLES: usize = 4;
const PENALISED: Sampling = Sampling {
    frequency_penalty: 0.3,
    presence_penalty: 0.9,
    repeat_penalty: 1.25,
    ..Sampling::GREEDY
};
const DRAWN: Sampling = Sampling { temperature: 0.8, top_k: 40, seed: Some(1), ..PENALISED };

/// A model, and the GPU that it is to be tried on.
pub(super) struct Subject {
    file: Arc<Gguf>,
    network: Network,
    workload: Workload,
    hardware: Hardware,
}

impl Subject {
    pub fn new(
        model: Result<Dummy, SpecError>,
        kv: KvType,
        longest_pass: usize,
        gpu: GpuId,
        features: Features,
    ) -> Result<Self> {
        let model = model?;
        let (file, network) = (Arc::new(model.open()?), model.network);
        let batch = Tokens(longest_pass as u32);
        let context = Tokens(batch.0 + OTHER_TOKENS);
        let workload = Workload {
            context,
            kv,
            batch,
            tentative: Tokens(BLOCK as u32),
            draft_layer: network.draft.is_ok(),
            parallel: 1,
        };
        let hardware =
            Hardware { gpu: Some(gpu), threads: NonZeroUsize::MIN, isa: Isa::best(), features };
        Ok(Self { file, network, workload, hardware })
    }

    /// The model is too small to need a budget, so its plan is only the allocator's list.
    fn load(&self, verdict: Verdict, placement: Placement) -> Result<Engine> {
        let buffers = buffers::list(&self.network, &self.workload, placement);
        let plan = Plan {
            api: None,
            verdict,
            workload: self.workload,
            layout: Layout::Lodger { placement, buffers },
            gpus: Vec::new(),
            host: Ledger::default(),
            assumptions: Vec::new(),
        };
        Engine::load(self.file.clone(), &plan, self.hardware)
    }
}

/// Where the routed experts are.
#[derive(Clone, Copy)]
pub(super) enum Experts {
    Resident,
    /// The GPU has a slot for one a layer, and may borrow room for a third of the rest.
    Missing,
}

pub(super) struct Pair {
    cpu: Engine,
    gpu: Engine,
    /// The CPU's, and the GPU's.
    sequences: [Sequence; 2],
    /// Where the experts are, in words.
    setting: &'static str,
}

impl Pair {
    pub fn load(subject: &Subject, experts: Experts) -> Result<Self, Failure> {
        let (layers, all) = (subject.network.layers.len(), subject.network.total_experts());
        let (cached_experts, verdict, setting) = match experts {
            _ if all == 0 => (0, Verdict::Resident, "dense layers"),
            Experts::Resident => (all, Verdict::Resident, "all experts on the GPU"),
            Experts::Missing => (layers, Verdict::Offload, "experts missing"),
        };
        let most_experts = cached_experts + (all - cached_experts) / 3;
        let placement = Placement::Gpu { cached_experts, most_experts };
        Ok(Self {
            cpu: subject.load(Verdict::Cpu, Placement::Cpu).map_err(Failure::Reference)?,
            gpu: subject.load(verdict, placement).map_err(Failure::Gpu)?,
            sequences: Default::default(),
            setting,
        })
    }

    /// Runs a pass whose logits must have the same bits.
    pub fn pass_equally(&mut self, rows: usize) -> Result<(), Failure> {
        let [expected, found] = self.both(|engine, sequence| logits(engine, sequence, rows))?;
        let equal = expected.iter().zip(&found).all(|(a, b)| a.to_bits() == b.to_bits());
        if equal { Ok(()) } else { Err(self.differs(rows, "differs from the CPU's")) }
    }

    /// Takes back part of a draft, and then scores a masked block if the model can.
    pub fn draft_equally(&mut self) -> Result<(), Failure> {
        let block: [_; BLOCK] = [3, 0, 5, 0].map(TokenId);
        let [expected, found] = self.both(|engine, sequence| {
            engine.pass(sequence, &block, Commit::Later)?;
            engine.commit(sequence, Tokens(2))?;
            if engine.network().geometry.masked_block.is_some() {
                let weights = DiffusionWeights::placeholder(engine.network());
                engine.enable_masked_passes(&weights, block[1])?;
                engine.masked_pass(sequence, &block, true)?;
            } else {
                engine.pass(sequence, &block, Commit::Later)?;
            }
            Ok(Vec::from_iter(engine.logits(0..BLOCK)?.iter().map(|logit| logit.to_bits())))
        })?;
        let differs = || self.differs(BLOCK, "after a draft differs from the CPU's");
        if expected == found { Ok(()) } else { Err(differs()) }
    }

    /// Has the draft layer, if there is one, look two tokens ahead.
    pub fn predict_equally(&mut self) -> Result<(), Failure> {
        let [expected, found] = self.both(|engine, sequence| {
            let mut bits = Vec::new();
            for depth in 1..=2 * usize::from(engine.has_draft_layer()) {
                engine.draft_pass(sequence, &[7, 2].map(TokenId)[..depth])?;
                bits.extend(engine.last_logits()?.iter().map(|logit| logit.to_bits()));
            }
            Ok(bits)
        })?;
        let differs = || self.differs(1, "in the draft layer differs from the CPU's");
        if expected == found { Ok(()) } else { Err(differs()) }
    }

    /// Runs a pass whose logits must be close, and says how far the worst row was.
    pub fn pass_closely(&mut self, rows: usize, tolerance: f32) -> Result<f32, Failure> {
        let [expected, found] = self.both(|engine, sequence| logits(engine, sequence, rows))?;
        let width = self.cpu.vocabulary();
        let deviations = expected.chunks(width).zip(found.chunks(width)).map(deviation);
        match deviations.fold(0.0, f32::max) {
            worst if worst <= tolerance => Ok(worst),
            worst => Err(self.differs(rows, &format!("is {:.1}% off the CPU's", 100.0 * worst))),
        }
    }

    /// Samples from the last pass, greedily and by drawing. The GPU must give the same tokens.
    pub fn sample_equally(&mut self) -> Result<(), Failure> {
        let mask = TokenMask::barring((0..self.cpu.vocabulary() as u32).step_by(3).map(TokenId));
        for (sampling, allowed) in [(PENALISED, None), (DRAWN, Some(&mask))] {
            let [expected, found] = self.both(|engine, _| {
                let mut sampler = Sampler::new(sampling, engine.vocabulary());
                (0..SAMPLES)
                    .map(|_| engine.sample(&mut sampler, allowed))
                    .collect::<Result<Vec<_>, _>>()
            })?;
            if expected != found {
                return Err(Failure::Differs("it samples other tokens than the CPU".into()));
            }
        }
        Ok(())
    }

    pub fn warnings(mut self) -> Vec<String> {
        self.gpu.take_warnings()
    }

    /// What `step` gives on the CPU, and on the GPU.
    fn both<T>(
        &mut self,
        step: impl Fn(&mut Engine, &mut Sequence) -> Result<T>,
    ) -> Result<[T; 2], Failure> {
        let [on_cpu, on_gpu] = &mut self.sequences;
        let expected = step(&mut self.cpu, on_cpu).map_err(Failure::Reference)?;
        let found = step(&mut self.gpu, on_gpu).map_err(|error| match error {
            Error::NotANumber => Failure::Differs("its scores are not numbers".into()),
            error => Failure::Gpu(error),
        })?;
        Ok([expected, found])
    }

    fn differs(&self, rows: usize, how: &str) -> Failure {
        Failure::Differs(format!("a {rows}-token pass with {} {how}", self.setting))
    }
}

/// Runs the next `rows` tokens of an endless text, and gives all their logits.
fn logits(engine: &mut Engine, sequence: &mut Sequence, rows: usize) -> Result<Vec<f32>> {
    let (start, vocabulary) = (sequence.position().get(), engine.vocabulary());
    let token =
        |position: usize| TokenId(((position * position + 37 * position) % vocabulary) as u32);
    engine.pass(sequence, &Vec::from_iter((start..start + rows).map(token)), Commit::Now)?;
    let mut all = Vec::new();
    for first in (0..rows).step_by(Engine::LOGIT_ROWS) {
        all.extend_from_slice(engine.logits(first..rows.min(first + Engine::LOGIT_ROWS))?);
    }
    Ok(all)
}

/// The length of the difference between two rows, as a share of the length of the first.
fn deviation((expected, found): (&[f32], &[f32])) -> f32 {
    let difference: f32 = expected.iter().zip(found).map(|(a, b)| (a - b) * (a - b)).sum();
    (difference / expected.iter().map(|a| a * a).sum::<f32>()).sqrt()
}
