//! Corrections to the forecast, from what lodger's engine was measured to do on a machine.

use std::num::NonZeroUsize;

use serde::Serialize;

use crate::Api;

/// How a measurement compared with its forecast, and what it was taken on.
#[derive(Clone, Debug, PartialEq)]
pub struct Calibration {
    /// The back end and the GPU's UUID, or `None` for the CPU alone.
    pub gpu: Option<(Api, String)>,
    /// The threads that computed.
    pub threads: NonZeroUsize,
    /// Whether some experts were left in RAM. Their misses and copies take time of their own.
    pub offloads: bool,
    /// What to multiply forecasts by.
    pub factors: Factors,
}

/// Measured speeds over forecast ones, for the phases that were measured.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Factors {
    /// For decode.
    pub decode: Option<f64>,
    /// For prefill.
    pub prefill: Option<f64>,
}
