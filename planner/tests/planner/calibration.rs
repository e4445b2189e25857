//! A measurement corrects the forecasts that it bears on, and no others.

use std::num::NonZeroUsize;

use lodger_planner::{
    Api, Bytes, Calibration, Factors, Forecast, KvType, Machine, PlanRequest, Tokens, Traffic,
};

use crate::fixtures::{CLOVER, context, for_llama_cpp, machine, with_gpu};

const FACTORS: Factors = Factors { decode: Some(0.5), prefill: Some(4.0) };

fn with_real_gpu(uuid: &str) -> Machine {
    let mut machine = with_gpu(Bytes::gib(16));
    machine.gpus[0].uuid = Some(uuid.to_owned());
    machine
}

/// The forecast after a measurement on `gpu` with this many `threads`, which offloaded.
fn after(
    gpu: Option<&str>,
    threads: usize,
    mut machine: Machine,
    request: PlanRequest,
) -> Forecast {
    let (gpu, threads) =
        (gpu.map(|it| (Api::Cuda, it.into())), NonZeroUsize::new(threads).unwrap());
    machine.calibrations.push(Calibration {
        offloads: gpu.is_some(),
        gpu,
        threads,
        factors: FACTORS,
    });
    let spec = CLOVER.spec();
    let plan = request.plan(&spec, &machine).unwrap();
    Forecast::of(&plan, &spec, &machine, Tokens(4096)).unwrap().unwrap()
}

#[test]
fn every_figure_is_scaled() {
    let [plain, scaled] =
        ["GPU-2", "GPU-1"].map(|uuid| after(Some("GPU-1"), 8, with_real_gpu(uuid), context(8192)));
    let expected = Forecast {
        decode_tps: plain.decode_tps / 2.0,
        decode_range: plain.decode_range.map(|rate| rate / 2.0),
        prefill_tps: plain.prefill_tps * 4.0,
        prefill_range: plain.prefill_range.map(|rate| rate * 4.0),
        prompt_seconds: plain.prompt_seconds / 4.0,
        calibration: Some(FACTORS),
        ..plain
    };
    assert_eq!(scaled, expected);
}

#[test]
fn it_takes_the_same_engine_device_and_threads() {
    let (cpu, gpu) = (|| machine(None, Bytes::gib(64)), || with_real_gpu("GPU-1"));
    let (lodger, llama_cpp) = (context(8192), for_llama_cpp(8192));
    assert_eq!(after(None, 8, cpu(), lodger).calibration, Some(FACTORS));
    let mut roomy = with_gpu(Bytes::gib(80));
    roomy.gpus[0].uuid = Some("GPU-1".into());
    for (case, forecast) in [
        ("an offloaded one, for a resident plan", after(Some("GPU-1"), 8, roomy, lodger)),
        ("other threads", after(None, 4, cpu(), lodger)),
        ("llama.cpp", after(None, 8, cpu(), llama_cpp)),
        ("the CPU's, for a GPU", after(None, 8, gpu(), lodger)),
        ("the CPU's, for a described GPU", after(None, 8, with_gpu(Bytes::gib(16)), lodger)),
        ("a GPU's, for the CPU", after(Some("GPU-1"), 8, cpu(), lodger)),
        ("another GPU's", after(Some("GPU-2"), 8, gpu(), lodger)),
    ] {
        assert_eq!(forecast.calibration, None, "{case}");
    }
}

#[test]
fn a_token_reads_its_own_experts_and_the_filled_part_of_the_context() {
    let at = |depth| Traffic::of(&CLOVER.spec(), KvType::F16, Tokens(depth));
    // Eight Q4_0 experts in each of 40 layers, and two heads' keys and values in each of ten.
    assert_eq!(at(0).experts, Bytes(320 * 3 * 2048 * 512 / 32 * 18));
    assert_eq!(at(0).head, Bytes(248_320 * 2048 / 32 * 18 + 2048 * 4));
    assert_eq!(at(1000).total(), at(0).total() + Bytes(1000 * 10 * 2 * 2 * 256 * 2));
}
