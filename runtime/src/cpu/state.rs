//! What lasts from pass to pass, in RAM.

use lodger_buffers::PAGE;

use super::Cpu;
use crate::Result;
use crate::device::{State, StatePart};

impl Cpu {
    /// The whole buffer that `part` lies in.
    fn buffer(&mut self, part: StatePart) -> &mut [u8] {
        match part {
            StatePart::Recurrent(_) => bytemuck::cast_slice_mut(&mut self.buffers.recurrent),
            StatePart::Kv { layer, .. } => &mut self.buffers.layers[layer].kv,
            StatePart::Index { layer, .. } => &mut self.buffers.layers[layer].index,
        }
    }

    /// Shows `visit` the first `length` bytes of `part`, in the order in which devices exchange them. It gets
    /// a run at a time, after the number of bytes that came before.
    fn for_each_run(
        &mut self,
        part: StatePart,
        length: usize,
        mut visit: impl FnMut(usize, &mut [u8]),
    ) {
        let (heads, offset) = (self.model.attention, self.model.offset(part));
        let buffer = self.buffer(part);
        let StatePart::Kv { from, .. } = part else {
            return visit(0, &mut buffer[offset..][..length]);
        };
        let (positions, size) = (from..from + length / heads.entry_bytes(), buffer.len());
        for (number, place) in positions.flat_map(|it| heads.places(size, it)).enumerate() {
            visit(number * place.len(), &mut buffer[place]);
        }
    }
}

impl State for Cpu {
    fn install(&mut self, layer: usize, weights: &[f32]) -> Result<()> {
        self.buffers.layers[layer].diffusion_weights.copy_from_slice(weights);
        Ok(())
    }

    fn reset(&mut self, state: usize) -> Result<()> {
        let floats = self.model.recurrent_floats();
        self.buffers.recurrent[state * floats..][..floats].fill(0.0);
        Ok(())
    }

    fn save(&mut self, part: StatePart, bytes: &mut [u8]) -> Result<()> {
        self.for_each_run(part, bytes.len(), |at, run| {
            bytes[at..][..run.len()].copy_from_slice(run)
        });
        Ok(())
    }

    fn restore(&mut self, part: StatePart, bytes: &[u8]) -> Result<()> {
        self.for_each_run(part, bytes.len(), |at, run| {
            run.copy_from_slice(&bytes[at..][..run.len()])
        });
        Ok(())
    }

    fn shift(&mut self, from: StatePart, to: StatePart, bytes: usize) -> Result<()> {
        let [source, target] = [from, to].map(|part| self.model.offset(part));
        // A page lies head by head, so its first positions are all over it.
        let page = PAGE * self.model.attention.entry_bytes();
        let bytes =
            bytes.next_multiple_of(if matches!(from, StatePart::Kv { .. }) { page } else { 1 });
        self.buffer(from).copy_within(source..source + bytes, target);
        Ok(())
    }
}
