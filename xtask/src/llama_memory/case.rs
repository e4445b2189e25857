//! One question for llama-server, and how lodger's answer must compare with its own.

use std::num::NonZeroUsize;

use fastrand::Rng;
use lodger_model::{Checked, Spec};
use lodger_planner::llama_cpp::{Setup, Split};
use lodger_planner::{
    Backend, Bandwidth, Budget, Bytes, Gpu, GpuSpeed, Host, KvType, Machine, Plan, Site, Tokens,
    Workload,
};
use serde::{Deserialize, Serialize};

/// A device's `model`, `context` and `compute` in llama-server's breakdown: MiB, rounded down.
pub type Breakdown = [u64; 3];

/// A model and the settings that size its memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Case {
    pub model: String,
    ctx: Tokens,
    batch: Tokens,
    slots: NonZeroUsize,
    kv: KvType,
    shares: Vec<usize>,
    #[serde(default, skip_serializing_if = "is_default")]
    n_cpu_moe: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    no_pipeline: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    cache_mib: u64,
    /// llama-server's figures for each GPU, and then for the host.
    pub answer: Vec<Breakdown>,
}

impl Case {
    pub fn random(model: String, spec: &Spec, random: &mut Rng) -> Self {
        let pick = |random: &mut Rng, from: &[usize]| from[random.usize(..from.len())];
        let round = pick(random, &[2048, 4096, 16_384, 32_768, 65_536, 131_072]);
        let ctx = pick(random, &[round, round, random.clone().usize(600..131_072)]);
        let ctx = Tokens(ctx as u32).min(spec.context_limit);
        let batch = pick(random, &[1, 100, 128, 256, 512, 512, 768, 1024, 2048, 2048, 4096]);
        let kinds = [KvType::F16, KvType::F16, KvType::Q8_0, KvType::Q8_0, KvType::Q4_0];
        let kv = (random.choice([&kinds[..], &[KvType::Bf16, KvType::F32]].concat()))
            .filter(|&kv| !spec.aborts_llama_cpp_with(kv) && spec.head_unfit_for(kv).is_none());

        let (all, gpus) = (Split::all_layers(spec), pick(random, &[0, 1, 1, 1, 1, 2, 2, 2, 3]));
        let least = (spec.draft_layers + 2).max(gpus).min(all);
        let layers = if random.usize(..4) == 0 { random.usize(least..=all) } else { all };
        let mut shares = vec![1; gpus];
        // A GPU that only slows a plan gets no layers.
        if gpus > 1 && random.usize(..8) == 0 {
            shares[random.usize(..gpus)] = 0;
        }
        for _ in shares.iter().sum()..layers {
            let lean = random.usize(..3);
            let mut busy: Vec<_> = shares.iter_mut().filter(|share| **share > 0).collect();
            let at = random.usize(..=lean) % busy.len().max(1);
            busy.get_mut(at).into_iter().for_each(|it| **it += 1);
        }
        let moves_experts = gpus > 0 && spec.has_experts() && random.usize(..3) > 0;
        let n_cpu_moe = if moves_experts { random.usize(1..=spec.layers.len()) } else { 0 };
        let has_cache = n_cpu_moe > 4 && layers == all && random.usize(..5) == 0;
        let own = spec.layers[..n_cpu_moe].iter().filter(|it| it.repeats.is_none());
        let in_ram: Bytes = own.map(|it| it.expert_bytes()).sum();
        Self {
            model,
            ctx,
            batch: Tokens(batch as u32).min(ctx),
            slots: NonZeroUsize::new(pick(random, &[1, 1, 1, 2, 3, 4, 8]))
                .unwrap_or(NonZeroUsize::MIN),
            kv: kv.unwrap_or(KvType::F16),
            no_pipeline: gpus > 1 && random.usize(..4) == 0,
            shares,
            n_cpu_moe,
            cache_mib: if has_cache { (in_ram.0 >> 20) * random.u64(35..90) / 100 } else { 0 },
            answer: Vec::new(),
        }
    }

    /// Its GPUs and the host.
    pub fn devices(&self) -> usize {
        self.shares.len() + 1
    }

    /// The flags that lodger would print, with the first of `servers` as its GPUs.
    pub fn flags(&self, spec: &Spec, servers: &[String]) -> Vec<String> {
        let machine = self.machine(|gpu| servers[gpu].clone());
        self.setup().flags(spec, &machine.gpus, &self.workload())
    }

    /// lodger's figures for each GPU, and then for the host. Their `model` has a table that stays on
    /// disk, and their `context` the expert cache.
    pub fn predict(&self, spec: &Spec) -> Vec<[Bytes; 3]> {
        let machine = self.machine(|gpu| gpu.to_string());
        let plan = Plan::for_llama_cpp(spec, &machine, self.workload(), self.setup());
        plan.ledgers()
            .map(|it| {
                [it.weights + it.on_disk, it.kv + it.recurrent + it.extras.expert_cache, it.compute]
            })
            .collect()
    }

    /// Each figure of lodger's that is out of bounds.
    pub fn faults(&self, spec: &Spec) -> Vec<String> {
        let predicted = self.predict(spec);
        let mut faults = Vec::new();
        if predicted.len() != self.answer.len() {
            faults.push(format!("{} devices, not {}", predicted.len(), self.answer.len()));
        }
        for (device, (ours, theirs)) in predicted.iter().zip(&self.answer).enumerate() {
            let ([weights, memory, compute], [model, context, buffer]) =
                (ours.map(mib), theirs.map(|it| it as f64));
            // Their figures are rounded down, so the truth is up to 1 MiB more.
            let is_close = |ours: f64, theirs: f64| (theirs..=theirs + 1.0).contains(&ours);
            let least = if buffer > 0.0 { buffer + 1.0 } else { 0.0 };
            let most = match spec.quirks.checked {
                Checked::Pass => (buffer * 1.15).max(buffer + 100.0),
                _ => f64::INFINITY,
            };
            let is_near = (least..=most).contains(&compute);
            let checks = [
                ("weights", weights, model, is_close(weights, model)),
                ("KV and state", memory, context, is_close(memory, context)),
                ("compute", compute, buffer, is_near),
            ];
            for (what, ours, theirs, _) in checks.into_iter().filter(|(.., is_sound)| !is_sound) {
                faults.push(format!("device {device}: {what} {ours:.3} MiB against {theirs}"));
            }
        }
        faults
    }

    fn workload(&self) -> Workload {
        Workload::causal(self.ctx, self.kv, self.batch)
    }

    fn setup(&self) -> Setup {
        let Self { n_cpu_moe, no_pipeline, slots, .. } = *self;
        let split = Split { shares: self.shares.clone(), n_cpu_moe, no_pipeline };
        Setup { slots, expert_cache: Bytes::mib(self.cache_mib), ..Setup::new(split) }
    }

    fn machine(&self, address: impl Fn(usize) -> String) -> Machine {
        let (memory, bandwidth) = (Budget::default(), Bandwidth(1.0));
        let gpu = |index| Gpu {
            name: format!("RPC{index}"),
            uuid: None,
            device: None,
            memory,
            speed: GpuSpeed {
                bandwidth,
                link: bandwidth,
                teraflops: 1.0,
                design: Default::default(),
            },
            backend: Backend::Cuda,
            site: Site::Remote(address(index)),
            api: None,
        };
        let (threads, driver_model) = (NonZeroUsize::MIN, Default::default());
        let host =
            Host { memory, bandwidth, threads, efficiency_cores: 0, is_apple: false, driver_model };
        Machine { gpus: (0..self.shares.len()).map(gpu).collect(), host, calibrations: Vec::new() }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub fn mib(size: Bytes) -> f64 {
    size.0 as f64 / Bytes::mib(1).0 as f64
}
