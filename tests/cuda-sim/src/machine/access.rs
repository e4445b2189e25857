//! Loads, stores and atomics, with every check.
//!
//! Rows are passed by reference here, never inside a `Result`, which would copy them in and out.

use super::lanes::{self, LANES, Mask, Row};
use super::program::Area;
use super::registers::{Register, Value, add_halves, compute};
use super::shadow::{Shadow, Touch};
use super::tally::Meter;
use super::target::check_alignment;
use super::{Context, Fault, FaultKind, Outcome};
use crate::memory::{self, Cell, DeviceMemory};
use crate::ptx::Space;

/// The memory that one warp can reach.
pub struct Memories<'a> {
    /// The GPU's.
    pub global: &'a mut DeviceMemory,
    /// The block's, in the order of the program's areas.
    pub areas: &'a mut [AreaMemory],
    /// Where its work is counted.
    pub meter: &'a mut Meter,
    /// The warp's number in its block.
    pub warp: u8,
}

/// The content of an [`Area`] during a launch.
pub struct AreaMemory {
    /// What it is.
    pub area: Area,
    /// Its size as one thread sees it.
    pub bytes: usize,
    /// For a local array, every thread's copy in turn.
    pub cells: Vec<Cell>,
    /// The history of a shared array.
    pub shadow: Option<Shadow>,
}

/// A memory operand.
#[derive(Clone, Copy)]
pub struct Address {
    /// The space that the instruction names, if any.
    pub space: Option<Space>,
    /// The part that varies by lane.
    pub base: Register,
    /// The part that does not.
    pub offset: u64,
}

impl Context<'_> {
    /// Reads `BYTES` bytes for each active lane into `rows`.
    #[inline(always)]
    pub fn load<const BYTES: usize, const WORDS: usize>(
        &mut self,
        address: Address,
        rows: &mut [Row; WORDS],
        active: Mask,
    ) -> Outcome {
        let addresses = self.addresses(address);
        check_alignment::<BYTES>(&addresses, active)?;
        let scratch = &mut Row::splat(0);
        let mut pending = active;
        while pending != 0 {
            let mut target =
                self.memories.target::<BYTES>(&addresses, address.space, pending, scratch)?;
            pending &= !target.lanes;
            let (first, joined, space) = (lanes::first(target.lanes), target.lanes, target.space);
            let alike = lanes::select(|lane| target.offsets[lane] == target.offsets[first]);

            // All lanes read one address, as they do a parameter: once is enough.
            if active & !(alike & target.lanes) == 0 {
                target.record::<BYTES>(Touch::Read, 1 << first)?;
                target.read_into::<BYTES, WORDS>(rows, first);
                target.finish_read(rows, 1 << first);
                for row in rows {
                    *row = Row::splat(row[first]);
                }
                self.memories.meter.tally.sectors += u64::from(space == Space::Global);
                break;
            }
            target.record::<BYTES>(Touch::Read, target.lanes)?;
            // A counted loop unrolls, and this is where a matrix product spends its time.
            if target.lanes == Mask::MAX {
                for lane in 0..LANES {
                    target.read_into::<BYTES, WORDS>(rows, lane);
                }
            } else {
                for lane in lanes::each(target.lanes) {
                    target.read_into::<BYTES, WORDS>(rows, lane);
                }
            }
            target.finish_read(rows, joined);
            if space == Space::Global {
                self.memories.meter.count_load(&addresses[0], joined);
            }
        }
        Ok(())
    }

    /// Writes the first `BYTES` bytes of `rows` for each active lane.
    #[inline(always)]
    pub fn store<const BYTES: usize, const WORDS: usize>(
        &mut self,
        address: Address,
        rows: &[Row; WORDS],
        active: Mask,
    ) -> Outcome {
        let addresses = self.addresses(address);
        check_alignment::<BYTES>(&addresses, active)?;
        let scratch = &mut Row::splat(0);
        let mut pending = active;
        while pending != 0 {
            let mut target =
                self.memories.target::<BYTES>(&addresses, address.space, pending, scratch)?;
            pending &= !target.lanes;
            target.record::<BYTES>(Touch::Write, target.lanes)?;
            let flipped = if target.is_mapped { u32::MAX } else { 0 };
            for lane in lanes::each(target.lanes) {
                let offset = target.offsets[lane] as usize;
                let cells = &mut target.cells[offset..offset + BYTES];
                for (word, row) in cells.chunks_mut(4).zip(rows) {
                    let bytes = (row[lane] ^ flipped).to_le_bytes();
                    word.copy_from_slice(&bytes.map(Cell::new)[..word.len()]);
                }
            }
            self.memories.meter.has_stored |= target.space == Space::Global;
        }
        Ok(())
    }

    /// Fills `tiles` with the 16 bytes at the address of each lane in turn, eight lanes to a tile.
    /// Turing wants a valid address even in the lanes that are left over.
    #[inline(always)]
    pub fn load_lines<const N: usize>(
        &mut self,
        address: Address,
        tiles: &mut [Row; N],
    ) -> Outcome {
        const BYTES: usize = 16;
        let addresses = self.addresses(address);
        check_alignment::<BYTES>(&addresses, Mask::MAX)?;
        let scratch = &mut Row::splat(0);
        let mut pending = Mask::MAX;
        while pending != 0 {
            let mut target =
                self.memories.target::<BYTES>(&addresses, address.space, pending, scratch)?;
            pending &= !target.lanes;
            let used = target.lanes & (Mask::MAX >> (LANES - 8 * N));
            target.record::<BYTES>(Touch::Read, used)?;
            for lane in lanes::each(used) {
                let words = &mut tiles[lane / 8].as_chunks_mut::<4>().0[lane % 8];
                let line = &target.cells[target.offsets[lane] as usize..][..BYTES];
                for (word, cells) in words.iter_mut().zip(line.as_chunks::<4>().0) {
                    *word = Cell::word(cells);
                }
            }
        }
        Ok(())
    }

    /// Replaces the value at each active lane's address with what `change` makes of it. The last
    /// lane goes first, so that a kernel that counts on the obvious order gives a wrong answer.
    pub fn update<T: Value, const BYTES: usize>(
        &mut self,
        address: Address,
        active: Mask,
        mut change: impl FnMut(usize, T) -> T,
    ) -> Outcome {
        let addresses = self.addresses(address);
        check_alignment::<BYTES>(&addresses, active)?;
        let scratch = &mut Row::splat(0);
        let mut pending = active;
        while pending != 0 {
            let mut target =
                self.memories.target::<BYTES>(&addresses, address.space, pending, scratch)?;
            pending &= !target.lanes;
            if target.is_mapped || matches!(target.space, Space::Local | Space::Param) {
                let reason = match target.space {
                    Space::Global => "mapped memory has no atomics across PCIe".to_owned(),
                    space => format!("{space:?} memory has no atomics"),
                };
                return Err(Fault::new(
                    FaultKind::IllegalAddress,
                    lanes::first(target.lanes),
                    reason,
                ));
            }
            target.record::<BYTES>(Touch::Update, target.lanes)?;
            for lane in (0..LANES).rev().filter(|lane| target.lanes & (1 << lane) != 0) {
                let cells = &mut target.cells[target.offsets[lane] as usize..][..BYTES];
                let old = T::from_words(Cell::word(cells), Cell::word(&cells[4..]));
                let (low, high) = change(lane, old).to_words();
                memory::write(cells, &u64::from_words(low, high).to_le_bytes());
            }
            self.memories.meter.has_stored |= target.space == Space::Global;
        }
        Ok(())
    }

    /// The low and high halves of each lane's address.
    #[inline(always)]
    fn addresses(&self, address: Address) -> [Row; 2] {
        let base = self.registers.read(address.base);
        compute(|lane| add_halves(base(lane), address.offset.to_words()))
    }
}
