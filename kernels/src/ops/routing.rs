//! Choosing each token's experts, sorting the choices by expert, and summing the results.

use bytemuck::{Pod, Zeroable};

use crate::{Kernels, math};

/// One of the experts that a token uses.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Choice {
    /// Its number within the layer.
    pub expert: u32,
    /// Its share of the token's result.
    pub weight: f32,
}

/// The run of sorted choices that fell on one expert.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Group {
    /// Its number within the layer.
    pub expert: u32,
    /// Where the run starts.
    pub first: u32,
    /// Its length.
    pub count: u32,
}

/// How a layer's experts are weighed.
#[derive(Clone, Copy, Debug)]
pub struct Mixture {
    /// The width of an expert's result.
    pub width: usize,
    /// Routed experts.
    pub experts: usize,
    /// How many of them a token uses.
    pub used: usize,
    /// Whether each token also has a result from a shared expert.
    pub shared: bool,
    /// Whether a row of scores ends with one that weighs the shared expert.
    pub shared_gate: bool,
    /// The factor on the sum as it joins the residual.
    pub scale: f32,
}

impl Mixture {
    /// The length of a row of router scores.
    pub fn score_width(&self) -> usize {
        self.experts + usize::from(self.shared_gate)
    }
}

impl Kernels {
    /// Fills `choices` with each row's best experts, best first, weighed by a softmax over them.
    pub fn choose(&self, mixture: Mixture, scores: &[f32], choices: &mut [Choice]) {
        self.for_each(
            scores.chunks_exact(mixture.score_width()).zip(choices.chunks_exact_mut(mixture.used)),
            #[inline(always)]
            |_, (scores, choices)| choose_row(&scores[..mixture.experts], choices),
        );
    }

    /// Adds each row's results to `residual` in router order, then the shared expert's.
    ///
    /// `places` gives the row of `results` for each choice; the shared expert's rows follow those.
    pub fn combine(
        &self,
        mixture: Mixture,
        scores: &[f32],
        choices: &[Choice],
        places: &[u32],
        results: &[f32],
        residual: &mut [f32],
    ) {
        const RUN: usize = 256;
        let Mixture { width, used, .. } = mixture;
        self.for_each(
            residual.chunks_exact_mut(width).enumerate(),
            #[inline(always)]
            |_, (row, residual)| {
                let routed = choices[row * used..][..used].iter().zip(&places[row * used..]);
                let routed = routed.map(|(choice, &place)| (choice.weight, place as usize));
                let gate =
                    mixture.shared_gate.then(|| scores[(row + 1) * mixture.score_width() - 1]);
                let shared = (gate.map_or(1.0, math::sigmoid), choices.len() + row);
                let terms = routed.chain(mixture.shared.then_some(shared));
                for (run, residual) in residual.chunks_mut(RUN).enumerate() {
                    let mut sums = [0.0; RUN];
                    for (weight, place) in terms.clone() {
                        let result = &results[place * width + run * RUN..][..residual.len()];
                        for (sum, value) in sums.iter_mut().zip(result) {
                            *sum = weight.mul_add(*value, *sum);
                        }
                    }
                    for (value, sum) in residual.iter_mut().zip(sums) {
                        *value = mixture.scale.mul_add(sum, *value);
                    }
                }
            },
        );
    }
}

#[inline(always)]
fn choose_row(scores: &[f32], choices: &mut [Choice]) {
    let mut ceiling = i64::MAX;
    for choice in &mut *choices {
        let mut best = i64::MIN;
        for (expert, &score) in scores.iter().enumerate() {
            let rank = rank(score, expert as u32);
            best = best.max(if rank < ceiling { rank } else { i64::MIN });
        }
        ceiling = best;
        choice.expert = !(best as u32) & u32::MAX >> 1;
    }
    let (top, mut total) = (scores[choices[0].expert as usize], 0.0);
    for choice in &mut *choices {
        choice.weight = math::exp(scores[choice.expert as usize] - top);
        total += choice.weight;
    }
    choices.iter_mut().for_each(|choice| choice.weight /= total);
}

/// Orders experts by score, then by lower number. Even NaN scores give distinct, real experts.
#[inline(always)]
pub(super) fn rank(score: f32, expert: u32) -> i64 {
    let bits = (score + 0.0).to_bits() as i32;
    let ordered = if bits < 0 { bits ^ i32::MAX } else { bits };
    i64::from(ordered) << 32 | i64::from(!expert & u32::MAX >> 1)
}

/// Sorts `choices`, `used` to a row, by expert. Each expert gets its entry of `groups`, each choice
/// its place in the order, and each place the row that it came from.
pub fn sort_choices(
    choices: &[Choice],
    used: usize,
    groups: &mut [Group],
    places: &mut [u32],
    members: &mut [u32],
) {
    groups.fill(Group::zeroed());
    choices.iter().for_each(|choice| groups[choice.expert as usize].count += 1);
    let mut first = 0;
    for (group, expert) in groups.iter_mut().zip(0..) {
        first += std::mem::replace(group, Group { expert, first, count: 0 }).count;
    }
    for (index, (choice, place)) in choices.iter().zip(places).enumerate() {
        let group = &mut groups[choice.expert as usize];
        *place = group.first + group.count;
        members[*place as usize] = (index / used) as u32;
        group.count += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(scores: &[f32], used: usize) -> Vec<Choice> {
        let mut choices = vec![Choice::zeroed(); used];
        choose_row(scores, &mut choices);
        choices
    }

    fn experts(choices: &[Choice]) -> Vec<u32> {
        choices.iter().map(|choice| choice.expert).collect()
    }

    #[test]
    fn ties_go_to_the_lower_expert() {
        assert_eq!(experts(&chosen(&[-1.0, -0.0, 2.0, 0.0, 2.0, -3.0], 5)), [2, 4, 1, 3, 0]);
    }

    #[test]
    fn weights_are_a_softmax_over_the_chosen_alone() {
        let choices = chosen(&[0.0, 3_f32.ln(), -0.1], 2);
        assert!((choices[0].weight - 0.75).abs() < 1e-6 && (choices[1].weight - 0.25).abs() < 1e-6);
    }

    #[test]
    fn nan_scores_still_name_real_experts() {
        for nan in [f32::NAN, f32::from_bits(u32::MAX), f32::from_bits(u32::MAX >> 1)] {
            assert_eq!(experts(&chosen(&[nan; 3], 3)), [0, 1, 2]);
        }
    }

    #[test]
    fn choices_are_sorted_by_expert_then_row() {
        let choices = [2, 0, 0, 3, 2, 0].map(|expert| Choice { expert, weight: 0.5 });
        let (mut groups, mut places, mut members) = ([Group::zeroed(); 4], [0; 6], [0; 6]);
        sort_choices(&choices, 2, &mut groups, &mut places, &mut members);
        assert_eq!(
            groups.map(|group| (group.first, group.count)),
            [(0, 3), (3, 0), (3, 2), (5, 1)]
        );
        assert_eq!((places, members), ([3, 0, 1, 5, 4, 2], [0, 1, 2, 0, 2, 1]));
    }
}
