//! Random values in any type that lodger runs.

use half::{bf16, f16};
use lodger_gguf::GgmlType::{self, BF16, F16, F32};
use lodger_gguf::blocks::{Spread, fill_random};

/// A linear congruential generator. A crate's could change its sequence, and with it the models.
pub(super) struct Noise(u64);

impl Noise {
    pub fn seeded_by(name: &str) -> Self {
        Self(name.bytes().fold(0, |seed: u64, byte| seed.wrapping_mul(257) ^ u64::from(byte)))
    }

    /// `count` values of type `ty`. Quantised ones have a mean of about 0, whatever `mean` is.
    pub fn values(&mut self, ty: GgmlType, count: usize, mean: f32, spread: f32) -> Vec<u8> {
        let values = (0..count).map(|_| mean + spread * self.centred());
        match ty {
            F32 => values.flat_map(f32::to_le_bytes).collect(),
            F16 => values.flat_map(|value| f16::from_f32(value).to_le_bytes()).collect(),
            BF16 => values.flat_map(|value| bf16::from_f32(value).to_le_bytes()).collect(),
            _ => self.quantised(ty, count, spread),
        }
    }

    fn next(&mut self) -> u16 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 48) as u16
    }

    /// Uniform, with a mean of 0 and a variance of 1.
    fn centred(&mut self) -> f32 {
        (f32::from(self.next()) / 32768.0 - 1.0) * 3_f32.sqrt()
    }

    fn quantised(&mut self, ty: GgmlType, count: usize, spread: f32) -> Vec<u8> {
        let mut bytes = vec![0; ty.row_bytes(count)];
        fill_random(ty, Spread::centred(spread), &mut bytes, |bytes| {
            bytes.fill_with(|| self.next() as u8)
        });
        bytes
    }
}
