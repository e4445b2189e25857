//! The GPU's kernels against the CPU, at sizes that whole models seldom have.

use lodger_gguf::GgmlType::*;
use lodger_gguf::TokenId;
use lodger_model::RUNNABLE_TYPES;
use lodger_planner::{KvType, Tokens, Workload};
use lodger_runtime::{Commit, Engine, Error, Sampler, Sampling, TokenMask};

use crate::support::{
    Loadable, ModelFile, Place, Recipe, Solo, assert_close, assert_same_bits, last_logits,
    token_ids,
};

const WORKLOAD: Workload = Workload::causal(Tokens(600), KvType::F16, Tokens(300));
/// One attention layer, whose router has no choice to make.
const SMALL: Recipe =
    Recipe { recurrent: &[false], experts: [2, 2, 32, 0], tied_output: false, ..Recipe::GRANITE };
const LONG_BLOCKS: Recipe =
    Recipe { width: 768, attention: [8, 1, 32, 32], experts: [2, 2, 256, 0], ..SMALL };

fn gpu_and_cpu(model: &ModelFile, cached: usize, kv: KvType) -> [Solo; 2] {
    let workload = Workload { kv, ..WORKLOAD };
    [Place::Gpu(cached), Place::Cpu]
        .map(|place| Loadable::new(model, workload, place.placement()).solo())
}

/// Between them they have every type.
const AWKWARD: [Recipe; 9] = [
    // Steps that start between two cells, and more tokens to an expert than a tile takes.
    Recipe { width: 1056, experts: [2, 2, 96, 0], types: &[Q4_0, Q8_0, F16], ..SMALL },
    // The same in the loops that types share, with rows that start at every alignment.
    Recipe {
        width: 1056,
        experts: [2, 2, 96, 0],
        types: &[MXFP4, Q5_1, IQ4_NL, Q5_0, MXFP4, Q4_1],
        ..SMALL
    },
    // Rows of several long blocks, since those of a self-check have one.
    Recipe { types: &[Q6_K, Q4_K, Q5_K], ..LONG_BLOCKS },
    Recipe { types: &[IQ4_XS, Q2_K, Q3_K, IQ3_S], ..LONG_BLOCKS },
    Recipe { types: &[IQ3_XXS, IQ2_S, IQ2_XS, IQ2_XXS], ..LONG_BLOCKS },
    // Floats of more columns than a small batch takes at once.
    Recipe { width: 32, experts: [2, 2, 2080, 32], types: &[BF16, F32], ..SMALL },
    // Too wide for the matrix-vector kernels.
    Recipe { width: 32, experts: [2, 2, 8224, 0], types: &[Q4_0], ..SMALL },
    // More experts than a block has threads.
    Recipe { width: 32, experts: [300, 9, 32, 0], types: &[Q8_0], ..SMALL },
    // Wider than a norm or a router loads at once, with more choices than a warp has lanes.
    Recipe { width: 2144, experts: [40, 35, 32, 32], types: &[Q4_0], ..SMALL },
];

#[test]
#[ignore = "slow on the emulated GPU; .ci/run runs it"]
fn products_of_awkward_sizes_have_the_cpus_bits() {
    for recipe in AWKWARD {
        let mut engines = gpu_and_cpu(&recipe.build(), recipe.total_experts() / 2, KvType::F32);
        for rows in [1, 3, 8, 70, 1] {
            let [found, expected] =
                engines.each_mut().map(|engine| last_logits(engine, &token_ids(rows), Commit::Now));
            assert_same_bits(&found, &expected, &format!("{rows} rows of {:?}", recipe.types));
        }
    }
}

#[test]
#[ignore = "slow on the emulated GPU; .ci/run runs it"]
fn every_row_of_a_small_batch_has_the_cpus_bits_with_and_without_tensor_cores() {
    let is_tried = |ty| AWKWARD.iter().any(|recipe| recipe.types.contains(ty));
    assert!(RUNNABLE_TYPES.iter().all(is_tried));
    let all_logits = |mut engine: Solo| {
        let passes = [2, 4, 16, 32].map(|rows| {
            engine.pass(&token_ids(rows as u32), Commit::Now).unwrap();
            let parts = (0..rows).step_by(Engine::LOGIT_ROWS).map(|first| {
                engine.logits(first..rows.min(first + Engine::LOGIT_ROWS)).unwrap().to_vec()
            });
            parts.collect::<Vec<_>>().concat()
        });
        passes.concat()
    };
    for recipe in AWKWARD {
        let model = recipe.build();
        let expected = all_logits(Loadable::new(&model, WORKLOAD, Place::Cpu.placement()).solo());
        let mut gpu =
            Loadable::new(&model, WORKLOAD, Place::Gpu(recipe.total_experts()).placement());
        for tensor_cores in [true, false] {
            gpu.hardware.features.tensor_cores = tensor_cores;
            let case = format!("{:?}, tensor cores: {tensor_cores}", recipe.types);
            assert_same_bits(&all_logits(gpu.solo()), &expected, &case);
        }
    }
}

/// So many that one launch would have more than 2^25 pairs of a token and a position.
#[test]
fn a_very_long_pass_attends_in_parts() {
    const ROWS: usize = 5800;
    let model = Recipe { attention: [1, 1, 64, 32], width: 32, types: &[F32], ..SMALL };
    let mut model = model.build();
    let limit = model
        .metadata
        .iter()
        .map(|(key, _)| key.to_owned())
        .find(|key| key.ends_with("context_length"));
    model.metadata.insert(limit.unwrap(), ROWS as u32);
    let workload =
        Workload { context: Tokens(ROWS as u32), batch: Tokens(ROWS as u32), ..WORKLOAD };
    let [found, expected] = [Place::Gpu(2), Place::Cpu].map(|place| {
        let mut engine = Loadable::new(&model, workload, place.placement()).solo();
        engine.pass(&token_ids(ROWS as u32), Commit::Now).unwrap();
        // The second part starts at row 5,785.
        [5781..5789, ROWS - 1..ROWS].map(|rows| engine.logits(rows).unwrap().to_vec()).concat()
    });
    assert_close(&found, &expected, 5e-3, "either side of the cut");
}

#[test]
#[ignore = "slow on the emulated GPU; .ci/run runs it"]
fn tensor_core_attention_is_close_to_the_cpus_and_short_passes_stay_equal() {
    for (width, kv) in
        [64, 128, 256].into_iter().flat_map(|width| [(width, KvType::F16), (width, KvType::Q8_0)])
    {
        let recipe = Recipe { attention: [6, 2, width, 32], width: 32, types: &[F32], ..SMALL };
        let (mut engines, text) = (gpu_and_cpu(&recipe.build(), 2, kv), token_ids(600));
        // The second pass straddles two splits. One layer's KV does not depend on attention.
        for rows in [0..233, 233..270, 270..279, 279..280] {
            let [found, expected] = engines.each_mut().map(|engine| {
                engine.pass(&text[rows.clone()], Commit::Now).unwrap();
                let each = (0..rows.len())
                    .step_by(3)
                    .map(|row| engine.logits(row..row + 1).unwrap().to_vec());
                each.collect::<Vec<_>>().concat()
            });
            let case = format!("heads of {width}, {kv}, {rows:?}");
            if rows.len() > 32 {
                // A quarter of what the golden vectors allow for rounding the cache to half floats.
                assert_close(&found, &expected, 5e-3, &case);
                assert!(found != expected, "{case} did not use tensor cores");
            } else {
                assert_same_bits(&found, &expected, &case);
            }
        }
    }
}

#[test]
fn the_gpu_samples_what_the_cpu_samples() {
    const VOCABULARY: usize = 5000;
    let mut engines = gpu_and_cpu(&SMALL.of_vocabulary(VOCABULARY), 2, KvType::F16);
    engines.iter_mut().for_each(|engine| _ = engine.pass(&token_ids(3), Commit::Now).unwrap());
    let penalised = Sampling {
        frequency_penalty: 0.3,
        presence_penalty: 0.2,
        repeat_penalty: 1.1,
        seed: Some(1),
        ..Sampling::GREEDY
    };
    let warm = |top_k, top_p| Sampling { temperature: 0.8, top_k, top_p, ..penalised };
    let barring = |barred: fn(&u32) -> bool| {
        Some(TokenMask::barring((0..VOCABULARY as u32).filter(barred).map(TokenId)))
    };
    for sampling in [penalised, warm(20, 0.9), warm(64, 1.0), warm(65, 1.0), warm(0, 0.5)] {
        for mask in [None, barring(|token| token % 3 == 0), barring(|token| token % 1200 != 7)] {
            let [found, expected] = engines.each_mut().map(|engine| {
                let mut sampler = Sampler::new(sampling, VOCABULARY);
                [(); 12].map(|()| engine.sample(&mut sampler, mask.as_ref()).unwrap())
            });
            assert_eq!(found, expected, "{sampling:?}");
            assert!(found.iter().any(|&token| token != found[0]), "{found:?}");
        }
    }
    for engine in &mut engines {
        let sampled =
            engine.sample(&mut Sampler::new(penalised, VOCABULARY), barring(|_| true).as_ref());
        assert!(matches!(sampled, Err(Error::Misuse(_))));
    }
}

#[test]
fn sampling_from_logits_that_are_not_numbers_is_an_error() {
    for spoilt in [f32::NAN, f32::INFINITY] {
        let model = SMALL.build().map_floats("output_norm.weight", |_| spoilt);
        for Solo { mut engine, mut sequence } in gpu_and_cpu(&model, 2, KvType::F16) {
            engine.pass(&mut sequence, &token_ids(1), Commit::Now).unwrap();
            let sampled =
                engine.sample(&mut Sampler::new(Sampling::GREEDY, engine.vocabulary()), None);
            assert!(matches!(sampled, Err(Error::NotANumber)), "{sampled:?}");
        }
    }
}

#[test]
#[allow(unsafe_code)]
fn an_engine_comes_and_goes_while_another_thread_captures_a_graph() {
    use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};

    cuda_sim::testing::load_into_this_process();
    let context = cudarc::driver::CudaContext::new(0).unwrap();
    // SAFETY: none of cudarc's buffers is made. Its tracking would spoil other tests' captures.
    unsafe { context.disable_event_tracking() };
    let stream = context.new_stream().unwrap();
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL).unwrap();
    let visit = std::thread::spawn(|| {
        let [mut gpu, _] = gpu_and_cpu(&SMALL.build(), 1, KvType::F16);
        last_logits(&mut gpu, &token_ids(1), Commit::Now);
        gpu.take_warnings()
    });
    let (warnings, graph) = (visit.join(), stream.end_capture(CUgraphInstantiate_flags(0)));
    assert_eq!(warnings.unwrap(), [""; 0]);
    assert!(graph.unwrap().is_some());
}
