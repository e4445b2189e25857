//! Engines in the test's own process.

use std::num::NonZeroUsize;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use lodger_gguf::{Gguf, TokenId};
use lodger_model::Spec;
use lodger_planner::{Bandwidth, Budget, Host, Layout, Placement, Plan, Tokens, Workload, buffers};
use lodger_runtime::{Commit, Engine, Error, ExpertUse, Features, Hardware, Isa, Sequence};
use tempfile::{NamedTempFile, TempPath};

use super::ModelFile;

/// A file, and a plan that puts it exactly where a test wants it.
pub struct Loadable {
    pub file: Arc<Gguf>,
    pub plan: Plan,
    pub hardware: Hardware,
    pub path: TempPath,
}

impl Loadable {
    pub fn new(model: &ModelFile, workload: Workload, placement: Placement) -> Self {
        let path = NamedTempFile::new().unwrap().into_temp_path();
        model.write(&path);
        Self::open(path, workload, placement)
    }

    pub fn open(path: TempPath, workload: Workload, placement: Placement) -> Self {
        let file = Arc::new(Gguf::open(&path).unwrap());
        let network = Spec::of(&file).unwrap().network.unwrap();
        let threads = NonZeroUsize::new(2).unwrap();
        let host = Host {
            memory: Budget::default(),
            bandwidth: Bandwidth(1.0),
            threads,
            efficiency_cores: 0,
            is_apple: false,
            driver_model: Default::default(),
        };
        let mut plan = Plan::on_cpu(&network, &host, workload);
        plan.layout =
            Layout::Lodger { placement, buffers: buffers::list(&network, &workload, placement) };
        let gpu = (placement != Placement::Cpu).then(super::gpu);
        Self {
            file,
            plan,
            hardware: Hardware { gpu, threads, isa: Isa::best(), features: Features::ALL },
            path,
        }
    }

    pub fn engine(&self) -> Engine {
        Engine::load(self.file.clone(), &self.plan, self.hardware).unwrap()
    }

    pub fn solo(&self) -> Solo {
        Solo { engine: self.engine(), sequence: Sequence::default() }
    }
}

pub fn token_ids(count: u32) -> Vec<TokenId> {
    super::tokens(count).into_iter().map(TokenId).collect()
}

/// An engine with the one sequence that a test runs on it.
pub struct Solo {
    pub engine: Engine,
    pub sequence: Sequence,
}

impl Solo {
    pub fn pass(&mut self, tokens: &[TokenId], commit: Commit) -> Result<ExpertUse, Error> {
        self.engine.pass(&mut self.sequence, tokens, commit)
    }

    pub fn prefill(&mut self, tokens: &[TokenId]) -> Result<ExpertUse, Error> {
        self.engine.prefill(&mut self.sequence, tokens)
    }

    pub fn commit(&mut self, kept: Tokens) -> Result<(), Error> {
        self.engine.commit(&mut self.sequence, kept)
    }

    pub fn rewind(&mut self, position: Tokens) -> Tokens {
        self.engine.rewind(&mut self.sequence, position)
    }
}

impl Deref for Solo {
    type Target = Engine;

    fn deref(&self) -> &Engine {
        &self.engine
    }
}

impl DerefMut for Solo {
    fn deref_mut(&mut self) -> &mut Engine {
        &mut self.engine
    }
}

/// The logits of the last pass's last row, and after them those of any draft layer for two tokens ahead.
pub fn logits_and_drafts(engine: &mut Engine, sequence: &Sequence) -> Vec<f32> {
    let mut all = engine.last_logits().unwrap().to_vec();
    for depth in 1..=2 * usize::from(engine.has_draft_layer()) {
        engine.draft_pass(sequence, &[5, 3].map(TokenId)[..depth]).unwrap();
        all.extend_from_slice(engine.last_logits().unwrap());
    }
    all
}

pub fn last_logits(engine: &mut Solo, tokens: &[TokenId], commit: Commit) -> Vec<f32> {
    engine.pass(tokens, commit).unwrap();
    engine.logits(tokens.len() - 1..tokens.len()).unwrap().to_vec()
}
