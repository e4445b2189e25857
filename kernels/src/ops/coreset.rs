//! The few experts that the rows of a masked block agree to choose from.

use super::routing::rank;
use crate::plain::{LANES, sum_lanes};
use crate::{Choice, Mixture, math};

/// Bars the experts outside the smallest set that has `top_p` of the chances of the rows' `choices`.
pub fn narrow_to_coreset(mixture: Mixture, top_p: f32, choices: &[Choice], scores: &mut [f32]) {
    let mut shares = vec![0.0_f32; mixture.experts];
    for (scores, choices) in
        scores.chunks_exact(mixture.score_width()).zip(choices.chunks_exact(mixture.used))
    {
        let (top, mut lanes) = (scores[choices[0].expert as usize], [0.0; LANES]);
        for (expert, score) in scores[..mixture.experts].iter().enumerate() {
            lanes[expert % LANES] += math::exp(score - top);
        }
        let total = sum_lanes(lanes);
        for expert in choices.iter().map(|choice| choice.expert as usize) {
            shares[expert] += math::exp(scores[expert] - top) / total;
        }
    }
    let chosen = || shares.iter().zip(0..).filter(|(share, _)| **share != 0.0);
    let all = chosen().fold(0.0, |sum, (share, _)| sum + share);
    for (&share, expert) in shares.iter().zip(0..) {
        let ahead =
            || chosen().filter(|&(&other, number)| rank(other, number) > rank(share, expert));
        if share == 0.0 || ahead().fold(0.0, |sum, (other, _)| sum + other) / all >= top_p {
            let column = scores[expert as usize..].iter_mut().step_by(mixture.score_width());
            column.take(choices.len() / mixture.used).for_each(|score| *score = f32::NEG_INFINITY);
        }
    }
}

#[test]
fn the_expert_that_crosses_the_share_is_kept_and_ties_go_to_the_lower() {
    let mixture =
        Mixture { width: 1, experts: 4, used: 1, shared: true, shared_gate: true, scale: 1.0 };
    let kept = |top_p| {
        let choices = [3, 3, 2, 1].map(|expert| Choice { expert, weight: 1.0 });
        let row = |choice: Choice| {
            (0..5).map(move |expert| if expert == choice.expert { 200.0 } else { 0.0 })
        };
        let mut scores = Vec::from_iter(choices.into_iter().flat_map(row));
        narrow_to_coreset(mixture, top_p, &choices, &mut scores);
        Vec::from_iter((0..5).filter(|column| scores[15 + column].is_finite()))
    };
    // The last column weighs the shared expert.
    assert_eq!([0.5, 0.51, 0.9].map(kept), [vec![3, 4], vec![1, 3, 4], vec![1, 2, 3, 4]]);
}
