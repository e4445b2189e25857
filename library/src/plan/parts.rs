//! The parts into which a device's memory falls. The bar draws them, and the table is its legend.

use lodger_planner::{Bytes, Ledger};

/// One use of memory.
pub struct Part {
    /// Its row in the table.
    pub label: &'static str,
    /// Its cell in the bar. Each use has its own, so that the bar reads without colour.
    pub glyph: char,
    /// Its colour, from the terminal's own palette.
    pub colour: u8,
    /// Its size on a device.
    pub size: fn(&Ledger) -> Bytes,
}

/// The colour of what does not fit.
pub const RED: u8 = 1;
/// The colour of what fits well.
pub const GREEN: u8 = 2;
/// The colour of what fits with a cost.
pub const YELLOW: u8 = 3;
const BLUE: u8 = 4;
const MAGENTA: u8 = 5;
const CYAN: u8 = 6;
const GREY: u8 = 8;

const fn part(label: &'static str, glyph: char, colour: u8, size: fn(&Ledger) -> Bytes) -> Part {
    Part { label, glyph, colour, size }
}

/// What a plan allocates or maps. These add up to its total.
pub const PLANNED: [Part; 15] = [
    part("Dense weights", '█', BLUE, Ledger::dense),
    part("Routed experts", '▓', CYAN, |it| it.experts),
    part("KV cache", '▒', GREEN, |it| it.kv),
    part("Recurrent state", '▀', MAGENTA, |it| it.recurrent),
    part("Scratch", '▄', YELLOW, Ledger::scratch),
    part("Program", '■', MAGENTA, |it| it.program),
    part("GPU-only buffers", '▚', YELLOW, |it| it.extras.gpu_only),
    part("Expert cache", '▐', CYAN, |it| it.extras.expert_cache),
    part("Pinned, if spare", '▬', CYAN, |it| it.pinned_copies),
    part("Projector", '▞', BLUE, |it| it.extras.projector),
    part("Held by the GPU", '▌', CYAN, |it| it.extras.shared),
    part("llama-server", '■', MAGENTA, |it| it.extras.server),
    part("Checkpoints", '▪', GREEN, |it| it.extras.checkpoints),
    part("Prompt cache", '▫', GREEN, |it| it.conversations + it.extras.prompt_cache),
    part("Requests", '▭', YELLOW, |it| it.requests),
];

/// Usable memory that the plan leaves empty.
pub const SPARE: Part = part("Spare", '·', GREY, Ledger::spare);

/// What the plan needs beyond the usable memory.
pub const SHORT: Part = part("Short by", '×', RED, Ledger::shortfall);

/// What a plan may not use. With the usable memory, these add up to the capacity.
pub const WITHHELD: [Part; 3] = [
    part("Headroom", '░', GREY, |device| device.budget.reserve),
    part("Driver", '░', GREY, |device| device.budget.driver),
    part("Other programs", '░', GREY, |device| device.budget.in_use),
];
