//! What a GPU back end may use.

/// The ways of driving a GPU that have a plainer one to fall back on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Features {
    /// A token's kernels are launched as graphs or as recorded command buffers, not one by one.
    pub graphs: bool,
    /// Passes of several tokens run on tensor cores, not on integer dot products.
    pub tensor_cores: bool,
    /// Kernels hand experts to the CPU through its own memory, not through copies.
    pub mapped_memory: bool,
    /// The GPU reads the file's pages itself: the experts that the plan pins, or with unified memory all weights.
    pub pinned_experts: bool,
}

impl Features {
    /// The fastest choice.
    pub const ALL: Self =
        Self { graphs: true, tensor_cores: true, mapped_memory: true, pinned_experts: true };
}
