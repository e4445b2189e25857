//! The sizes and formats that lodger has kernels for.

use lodger_gguf::GgmlType;

/// The weight formats that lodger has kernels for.
pub const RUNNABLE_TYPES: [GgmlType; 21] = {
    use GgmlType::*;
    [
        F32, F16, BF16, Q8_0, Q4_0, Q4_1, Q5_0, Q5_1, Q2_K, Q3_K, Q4_K, Q5_K, Q6_K, MXFP4, IQ4_NL,
        IQ4_XS, IQ3_XXS, IQ3_S, IQ2_XXS, IQ2_XS, IQ2_S,
    ]
};
/// The most values in an attention head that the kernels have room for.
pub const WIDEST_ATTENTION_HEAD: usize = 512;
/// The same for a DeltaNet head.
pub const WIDEST_DELTA_HEAD: usize = 256;
/// The most experts in a layer that they have room for.
pub const MOST_EXPERTS: usize = 4096;
/// The most rows in a preview.
pub const MOST_BLOCK_ROWS: usize = 256;
