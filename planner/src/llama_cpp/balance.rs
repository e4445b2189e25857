//! Divides a run of layers among several GPUs.

use crate::{Bytes, Gpu};

/// How much slower a GPU counts as for being in another machine.
const REMOTE_PENALTY: f64 = 10.0;

/// What is wrong with a division. Each field matters more than all those below it.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd, derive_more::Add)]
struct Cost {
    overflow: Bytes,
    idle_gpus: usize,
    /// Whole, so that equal GPUs tie.
    time: u64,
    /// Least when all GPUs are equally full.
    unevenness: f64,
}

/// How many of `layers` each GPU takes, in order, and whether that stays within every GPU's room.
///
/// Every GPU gets a layer, faster ones get all that they can hold, and equal ones fill evenly.
pub(super) fn divide(layers: &[Bytes], gpus: &[Gpu], rooms: &[Bytes]) -> (Vec<usize>, bool) {
    // For each number of layers, the best way in which the GPUs so far take that many.
    let mut best = vec![Some((Cost::default(), Vec::new()))];
    best.resize(layers.len() + 1, None);
    for (index, (gpu, &room)) in gpus.iter().zip(rooms).enumerate() {
        let penalty = if gpu.address().is_some() { REMOTE_PENALTY } else { 1.0 };
        let slowness = (1e6 * penalty / gpu.speed.bandwidth.0.max(1.0)) as u64;
        let ending_at = |end: usize| {
            let (mut load, mut winner) = (Bytes::ZERO, None);
            for start in (0..=end).rev() {
                load += layers[start..end].first().copied().unwrap_or_default();
                let Some((before, shares)) = &best[start] else { continue };
                let cost = *before
                    + Cost {
                        overflow: load.saturating_sub(room),
                        idle_gpus: usize::from(start == end),
                        time: slowness * (end - start) as u64,
                        unevenness: (load.0 as f64).powi(2) / room.0.max(1) as f64,
                    };
                if winner.is_none_or(|(least, _, _)| cost < least) {
                    winner = Some((cost, shares, end - start));
                }
            }
            winner.map(|(cost, shares, share)| (cost, [shares, &[share][..]].concat()))
        };
        let is_wanted = |end| end == layers.len() || index + 1 < gpus.len();
        best = (0..=layers.len()).map(|end| is_wanted(end).then(|| ending_at(end))?).collect();
    }
    let (cost, shares) = best.pop().flatten().unwrap_or_default();
    (shares, cost.overflow == Bytes::ZERO)
}
