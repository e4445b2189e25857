//! Random values in any type that lodger runs.

use half::{bf16, f16};
use lodger_gguf::GgmlType::{BF16, F16, F32};
use lodger_gguf::TensorInfo;
use lodger_gguf::blocks::{Spread, fill_random};

/// A linear congruential generator. A crate's could change its sequence, and with it the models.
pub(super) struct Noise(u64);

impl Noise {
    /// The values of `tensor`, which follow from its name. Quantised ones have a mean of about 0.
    pub fn values_of(tensor: &TensorInfo, spread: Spread) -> Vec<u8> {
        let (ty, count) = (tensor.ty, tensor.values() as usize);
        let mix = |seed: u64, byte| seed.wrapping_mul(257) ^ u64::from(byte);
        let mut noise = Self(tensor.name.bytes().fold(0, mix));
        let values = (0..count).map(|_| spread.mean + spread.deviation * noise.centred());
        match ty {
            F32 => values.flat_map(f32::to_le_bytes).collect(),
            F16 => values.flat_map(|value| f16::from_f32(value).to_le_bytes()).collect(),
            BF16 => values.flat_map(|value| bf16::from_f32(value).to_le_bytes()).collect(),
            _ => {
                let mut bytes = vec![0; ty.row_bytes(count)];
                fill_random(ty, spread, &mut bytes, |bytes| bytes.fill_with(|| noise.next() as u8));
                bytes
            }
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
}
