//! A kernel in the form that the machine runs.

use std::sync::Arc;

use super::Step;
use super::registers::Register;
use super::waits::Stretch;
use crate::ptx::Space;

/// A decoded kernel.
pub struct Program {
    /// The kernel's name.
    pub name: String,
    /// The text of its module, for messages.
    pub source: Arc<str>,
    /// Ends in an exit.
    pub code: Vec<Instruction>,
    /// The same code, as the count of waits sees it.
    pub stretches: Vec<Stretch>,
    /// What each row of a warp's registers starts as.
    pub rows: Vec<Preset>,
    /// Its parameters in order, then its shared and local arrays.
    pub areas: Vec<Area>,
    /// The largest block that it can be launched with.
    pub max_threads: u32,
}

impl Program {
    /// The size of each area in `space`, leaving out shared memory that the launch sizes.
    pub fn sizes(&self, space: Space) -> impl Iterator<Item = usize> {
        self.areas.iter().filter(move |area| area.space == space).filter_map(|area| area.bytes)
    }
}

/// One decoded instruction.
pub struct Instruction {
    /// What it does.
    pub action: Action,
    /// A predicate, and the value for which a lane takes part.
    pub guard: Option<(Register, bool)>,
    /// The number of the stretch that it starts, if any.
    pub stretch: Option<usize>,
    /// Its line in the module.
    pub line: usize,
}

/// What the warp's scheduler needs to know about an instruction.
pub enum Action {
    /// Changes registers or memory, lane by lane.
    Compute(Step),
    /// Runs once all the living lanes that `members` names have arrived.
    Collective {
        /// For each lane, the mask of those that it waits for.
        members: Register,
        /// What they do together.
        step: Step,
    },
    /// Continues at this position.
    Branch(usize),
    /// Waits for the whole block.
    Barrier,
    /// Ends the thread.
    Exit,
}

/// The first content of a row. The numbers are axes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Preset {
    /// An ordinary register.
    Unwritten,
    /// An immediate operand.
    Constant(u32),
    /// `%tid`.
    Thread(usize),
    /// `%ntid`.
    BlockSize(usize),
    /// `%ctaid`.
    Block(usize),
    /// `%nctaid`.
    GridSize(usize),
    /// `%laneid`.
    Lane,
}

/// A parameter, a shared array or a local array.
///
/// Each has its own range of addresses below 4 GiB, where VRAM has none. So one
/// cannot overrun into the next, and its generic address is the same as its address in its space.
#[derive(Clone)]
pub struct Area {
    /// Its symbol.
    pub name: String,
    /// Which kind it is.
    pub space: Space,
    /// Its address.
    pub start: u32,
    /// Its size, or nothing for shared memory that the launch sizes.
    pub bytes: Option<usize>,
}

impl Area {
    /// The size of an area's address range.
    pub const RANGE: u32 = 1 << 20;

    /// The address of the area at `index`, if it fits its range. It is aligned as promised and no
    /// better, so that a wide access that would work only by luck is caught.
    pub fn place(index: usize, alignment: usize, bytes: usize) -> Option<u32> {
        let range = Self::RANGE as usize;
        (alignment + bytes < range).then(|| u32::try_from((index + 1) * range + alignment).ok())?
    }

    /// The index of the area in whose range `address` lies. Null lies in none.
    #[inline(always)]
    pub fn index_of(address: u32) -> usize {
        ((address / Self::RANGE) as usize).wrapping_sub(1)
    }
}
