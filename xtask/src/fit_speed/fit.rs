//! Finds the constants that best explain the measurements, without straying far from reason.

use lodger_planner::Rates;

use super::measurements::{Measurement, Phase};

/// The search stops at steps of this size, as a logarithm.
const FINEST_STEP: f64 = 0.002;

/// One constant, and what was believed of it before the fit.
pub struct Constant {
    pub name: &'static str,
    pub value: fn(&mut Rates) -> &mut f64,
    expected: f64,
    /// The factor by which it would be no surprise for it to be off.
    doubt: f64,
}

macro_rules! constants {
    ($($name:ident: $expected:literal within $doubt:literal,)*) => {
        pub const CONSTANTS: &[Constant] = &[$(Constant {
            name: stringify!($name),
            value: |rates| &mut rates.$name,
            expected: $expected,
            doubt: $doubt,
        }),*];
    };
}

constants! {
    gpu_bandwidth_share: 0.75 within 1.15,
    unpacking_flops: 15.0 within 1.5,
    products_per_flop: 0.5 within 2.0,
    attention_products_per_flop: 0.5 within 2.0,
    expert_padding_rows: 16.0 within 2.5,
    quantised_kv_slowdown: 1.5 within 1.6,
    routing_variety: 0.7 within 1.2,
    cuda_launch_microseconds: 50.0 within 2.0,
    rocm_vulkan_launch_microseconds: 100.0 within 2.0,
    metal_launch_microseconds: 150.0 within 2.0,
    ram_bandwidth_share: 0.8 within 1.15,
    core_gigaproducts: 25.0 within 1.3,
    handoff_microseconds: 40.0 within 2.5,
    link_share: 0.85 within 1.1,
    ram_copy_share: 0.5 within 1.5,
}

/// A descent along one constant at a time, in ever smaller steps.
pub fn fit(measurements: &[&Measurement]) -> Rates {
    let weights: Vec<f64> = measurements.iter().map(|it| weight(it, measurements)).collect();
    let loss = |rates: &mut Rates| -> f64 {
        let surprise =
            |it: &Constant| ((*(it.value)(rates) / it.expected).ln() / it.doubt.ln()).powi(2) / 2.0;
        let surprise: f64 = CONSTANTS.iter().map(surprise).sum();
        let weighted = measurements.iter().zip(&weights);
        surprise + weighted.map(|(it, weight)| weight * miss(it, rates)).sum::<f64>()
    };
    let mut best = Rates::LLAMA_CPP;
    for constant in CONSTANTS {
        *(constant.value)(&mut best) = constant.expected;
    }
    let (mut least, mut step) = (loss(&mut best), 0.25_f64);
    while step >= FINEST_STEP {
        let before = least;
        for (constant, factor) in
            CONSTANTS.iter().flat_map(|it| [(it, step.exp()), (it, (-step).exp())])
        {
            let mut other = best;
            *(constant.value)(&mut other) *= factor;
            let other_loss = loss(&mut other);
            if other_loss < least {
                (best, least) = (other, other_loss);
            }
        }
        if least == before {
            step /= 2.0;
        }
    }
    best
}

/// Grows only evenly with a large error, as some figures are from builds or hosts unlike the rest.
fn miss(measurement: &Measurement, rates: &Rates) -> f64 {
    let usual_error = if measurement.phase == Phase::Decode { 0.1 } else { 0.25 };
    (measurement.ratio(rates).ln() / usual_error).hypot(1.0)
}

/// A machine's figures share its quirks, so many of them count for less than as many machines.
fn weight(measurement: &Measurement, all: &[&Measurement]) -> f64 {
    let is_like = |it: &&&Measurement| {
        it.machine_name == measurement.machine_name && it.phase == measurement.phase
    };
    (all.iter().filter(is_like).count() as f64).sqrt().recip()
}
