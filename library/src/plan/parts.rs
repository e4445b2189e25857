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

/// What a plan allocates or maps. These add up to its total.
pub const PLANNED: [Part; 15] = [
    Part { label: "Dense weights", glyph: '█', colour: BLUE, size: Ledger::dense },
    Part { label: "Routed experts", glyph: '▓', colour: CYAN, size: |device| device.experts },
    Part { label: "KV cache", glyph: '▒', colour: GREEN, size: |device| device.kv },
    Part {
        label: "Recurrent state", glyph: '▀', colour: MAGENTA, size: |device| device.recurrent
    },
    Part { label: "Scratch", glyph: '▄', colour: YELLOW, size: Ledger::scratch },
    Part { label: "Program", glyph: '■', colour: MAGENTA, size: |device| device.program },
    Part { label: "GPU-only buffers", glyph: '▚', colour: YELLOW, size: |it| it.extras.gpu_only },
    Part { label: "Expert cache", glyph: '▐', colour: CYAN, size: |it| it.extras.expert_cache },
    Part { label: "Pinned, if spare", glyph: '▬', colour: CYAN, size: |it| it.pinned_copies },
    Part { label: "Projector", glyph: '▞', colour: BLUE, size: |it| it.extras.projector },
    Part { label: "Held by the GPU", glyph: '▌', colour: CYAN, size: |it| it.extras.shared },
    Part { label: "llama-server", glyph: '■', colour: MAGENTA, size: |it| it.extras.server },
    Part { label: "Checkpoints", glyph: '▪', colour: GREEN, size: |it| it.extras.checkpoints },
    Part {
        label: "Prompt cache",
        glyph: '▫',
        colour: GREEN,
        size: |it| it.conversations + it.extras.prompt_cache,
    },
    Part { label: "Requests", glyph: '▭', colour: YELLOW, size: |it| it.requests },
];

/// Usable memory that the plan leaves empty.
pub const SPARE: Part = Part { label: "Spare", glyph: '·', colour: GREY, size: Ledger::spare };

/// What the plan needs beyond the usable memory.
pub const SHORT: Part =
    Part { label: "Short by", glyph: '×', colour: RED, size: Ledger::shortfall };

/// What a plan may not use. With the usable memory, these add up to the capacity.
pub const WITHHELD: [Part; 3] = [
    Part { label: "Headroom", glyph: '░', colour: GREY, size: |device| device.budget.reserve },
    Part { label: "Driver", glyph: '░', colour: GREY, size: |device| device.budget.driver },
    Part {
        label: "Other programs", glyph: '░', colour: GREY, size: |device| device.budget.in_use
    },
];
