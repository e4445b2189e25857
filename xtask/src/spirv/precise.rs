//! What `--fmad=false` is to CUDA. GLSL's own `precise` goes by variable, and stops at a call.

use std::iter;

const HEADER_WORDS: usize = 5;
const DECORATE: u32 = 71;
const NO_CONTRACTION: u32 = 42;
const EXTENDED: u32 = 12;
const FMA: u32 = 50;
/// The sum, difference, product and quotient of floats; and a vector or a matrix times a scalar.
const ARITHMETIC: [u32; 6] = [129, 131, 133, 136, 142, 143];

/// The `module`, with every operation on floats marked as one that may not be fused or reordered.
pub fn mark_all(module: &[u8]) -> Vec<u8> {
    let words = Vec::from_iter(module.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)));
    let (header, mut rest) = words.split_at(HEADER_WORDS);
    let all = Vec::from_iter(iter::from_fn(|| rest.split_off(..*rest.first()? as usize >> 16)));
    let opcode = |instruction: &[u32]| instruction[0] & 0xffff;
    let marks = (all.iter())
        .filter(|it| ARITHMETIC.contains(&opcode(it)) || opcode(it) == EXTENDED && it[4] == FMA)
        .flat_map(|instruction| [3 << 16 | DECORATE, instruction[2], NO_CONTRACTION]);
    let (before, after) = all.split_at(all.iter().take_while(|it| opcode(it) != DECORATE).count());
    let marked = [header, &before.concat(), &Vec::from_iter(marks), &after.concat()].concat();
    marked.into_iter().flat_map(u32::to_le_bytes).collect()
}
