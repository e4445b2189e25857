//! Experts: choosing them, running them on their tokens, and summing their results.

use bytemuck::Zeroable;
use fastrand::Rng;
use lodger_kernels::{Choice, ExpertJob, Group, Matrix, Mixture, sort_choices};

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

#[test]
fn choosing_and_combining_give_the_plain_bits() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..24 {
        let (rows, used, width, shared) =
            (rng.usize(1..6), rng.usize(1..9), rng.usize(1..600), rng.bool());
        let experts = rng.usize(used..300);
        let mixture =
            Mixture { width, experts, used, shared, shared_gate: shared && rng.bool(), scale: 0.7 };
        let [scores, results, residual] = [mixture.score_width(), (used + 1) * width, width]
            .map(|width| floats(&mut rng, rows * width));
        on_every_set(&format!("{mixture:?}"), |kernels| {
            let (mut choices, mut residual) =
                (vec![Choice::zeroed(); rows * used], residual.clone());
            let [mut places, mut members] = [(); 2].map(|()| vec![0; rows * used]);
            kernels.choose(mixture, &scores, &mut choices);
            sort_choices(
                &choices,
                used,
                &mut vec![Group::zeroed(); experts],
                &mut places,
                &mut members,
            );
            kernels.combine(mixture, &scores, &choices, &places, &results, &mut residual);
            residual
        });
    }
}
