//! The token loop allocates nothing. The count covers every thread, so this program has one test.

use std::alloc::System;
use std::num::NonZeroUsize;
use std::sync::Arc;

use lodger_gguf::{Bytes, GgmlType, TokenId};
use lodger_planner::{Bandwidth, Budget, Decode, Host, KvType, Plan, Tokens, Workload};
use lodger_runtime::{
    Decoding, Engine, Event, Features, Hardware, Isa, Listener, PromptCache, Request, Sampling,
    Session, TokenMask,
};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use test_support::Recipe;

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const THREADS: NonZeroUsize = NonZeroUsize::new(2).unwrap();
/// Long enough that attention comes to need a second split.
const REPLY: Tokens = Tokens(lodger_constants::ATTENTION_SPLIT as u32 + 8);
/// Time for the workers to start.
const WARM_UP: usize = 8;

const GREEDY: Sampling = Sampling { presence_penalty: 0.9, seed: Some(1), ..Sampling::GREEDY };
const TOP_K: Sampling = Sampling { temperature: 0.8, top_k: 40, top_p: 0.95, ..GREEDY };
const TOP_P: Sampling = Sampling { top_k: 0, min_p: 0.01, ..TOP_K };

fn session(architecture: &'static str, weights: GgmlType, kv: KvType) -> Session {
    let is_hybrid = architecture != "granitemoe";
    let recipe = Recipe {
        architecture,
        width: 256,
        recurrent: if is_hybrid { &[true, false] } else { &[false, false] },
        attention: [4, 2, 64, 64],
        delta_net: if is_hybrid { [1, 2, 128, 4] } else { [0; 4] },
        experts: [4, 2, 256, if is_hybrid { 256 } else { 0 }],
        ..Recipe::GRANITE
    };
    let is_router = |name: &str| name.starts_with("ffn_gate_inp");
    let model = recipe
        .design(512)
        .build(|_, name| if is_router(name) { GgmlType::F32 } else { weights })
        .unwrap();
    let (file, network) = (Arc::new(model.open().unwrap()), model.network);
    let host = Host {
        memory: Budget::default(),
        bandwidth: Bandwidth(1.0),
        threads: THREADS,
        efficiency_cores: 0,
        is_apple: false,
        driver_model: Default::default(),
    };
    let workload = Workload {
        context: Tokens(1024),
        kv,
        batch: Tokens(4),
        tentative: Tokens(8),
        draft_layer: false,
        parallel: 1,
    };
    let plan = Plan::on_cpu(&network, &host, workload);
    let hardware =
        Hardware { gpu: None, threads: THREADS, isa: Isa::best(), features: Features::ALL };
    Session::new(Engine::load(file, &plan, hardware).unwrap(), PromptCache::new(Bytes::mib(8)))
}

fn allocations() -> usize {
    let stats = ALLOCATOR.stats();
    stats.allocations + stats.reallocations
}

struct Counter(Vec<usize>, TokenMask);

impl Listener for Counter {
    fn hear(&mut self, event: Event, _: &Session) {
        self.0.extend(matches!(event, Event::Token { .. }).then(allocations));
    }

    fn allowed(&mut self) -> Option<&TokenMask> {
        Some(&self.1)
    }
}

#[test]
fn passes_and_sampling_allocate_nothing_after_the_first_tokens() {
    for (architecture, weights, kv, sampling, method) in [
        ("clover_moe", GgmlType::Q4_0, KvType::F16, GREEDY, Decode::Lookup),
        ("qwen35moe", GgmlType::Q4_K, KvType::Q8_0, TOP_K, Decode::Causal),
        ("granitemoe", GgmlType::Q8_0, KvType::F16, TOP_P, Decode::Auto),
    ] {
        let at_first = allocations();
        let mut session = session(architecture, weights, kv);
        let request = Request {
            prompt: &[1, 2, 3, 4, 5].map(TokenId),
            limit: REPLY,
            stop: &[],
            turns: &[Tokens(2)],
            think_end: None,
            sampling,
            bias: &[],
            logprobs: None,
            decoding: Decoding::by(method),
        };
        // Few enough tokens that the text repeats itself, and there is something to look up.
        let allowed = TokenMask::barring((12..512).map(TokenId));
        let mut counter = Counter(Vec::with_capacity(REPLY.get()), allowed);
        let drafted = session.reply(request, &mut counter).unwrap().speculation.drafted;
        assert!(method != Decode::Lookup || drafted > Tokens(0));
        let Counter(counts, _) = counter;
        assert!(counts[0] > at_first, "nothing is counting");
        assert_eq!(counts[REPLY.get() - 1] - counts[WARM_UP], 0, "{architecture}");
    }
}
