//! Experts, with tokens grouped by the one that they chose.

use fastrand::Rng;
use lodger_kernels::{ExpertJob, Matrix};

use crate::support::{Activations, TYPES, floats, on_every_set, weights};

#[test]
fn every_instruction_set_gives_the_plain_bits() {
    const WIDTH: usize = 256;
    let mut rng = Rng::with_seed(1);
    for (&wide, &narrow) in TYPES.iter().zip(TYPES.iter().rev()) {
        // Float experts may end within a block.
        let hidden = if narrow.is_quantised() { narrow.block_values().max(64) } else { 40 };
        let shapes = [(wide, WIDTH), (wide, WIDTH), (narrow, hidden)];
        let tokens = rng.usize(1..12);
        let experts = [(); 3].map(|()| {
            let members: Vec<u32> = (0..tokens as u32).filter(|_| rng.bool()).collect();
            (members, shapes.map(|(ty, _)| weights(&mut rng, ty, WIDTH * hidden, |rng| rng.u8(..))))
        });
        let mut rows = 0;
        let jobs = [0, 1, 2].map(|index| {
            let (members, parts) = &experts[index];
            let members = (index > 0).then_some(&members[..]);
            let matrices =
                [0, 1, 2].map(|part| Matrix::new(shapes[part].0, shapes[part].1, &parts[part]));
            let first = rows;
            rows += members.map_or(tokens, <[u32]>::len);
            ExpertJob { matrices, members, first }
        });
        let input = floats(&mut rng, tokens * WIDTH);
        let results = on_every_set(&format!("{wide} and {narrow}"), |kernels| {
            let input = Activations::normed(kernels, &input, WIDTH);
            let (mut scratch, mut out) =
                (Activations::new(hidden, rows), vec![f32::NAN; rows * WIDTH]);
            kernels.experts(jobs.into_iter(), input.rows(), scratch.rows_mut(), &mut out);
            out
        });
        assert!(results.iter().all(|value| value.is_finite()));
    }
}
