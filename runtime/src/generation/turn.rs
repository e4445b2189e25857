//! Whose turn it is: which replies have room, and whether the next step prefills or decodes.

use arrayvec::ArrayVec;
use lodger_buffers::MOST_SEQUENCES;

/// A reply that has sat out this many steps for later ones' prompts has the next.
const PATIENCE: usize = 16;

/// A list with a place for each sequence.
pub(super) type Few<T> = ArrayVec<T, MOST_SEQUENCES>;

/// How a reply stands before a step.
#[derive(Clone, Copy)]
pub(super) struct Standing {
    /// The tokens that prefill has yet to run; zero if it can decode.
    pub to_prefill: usize,
    /// The pages of KV that it needs for the step.
    pub pages: usize,
    /// Those for all of its text so far.
    pub whole: usize,
    /// Whether it can take a plain round in a pass of prompts.
    pub can_ride: bool,
    /// The steps in a row that it has sat out for later replies' prompts.
    pub overtaken: usize,
}

/// Those of `all`, which are in order of arrival, that get one of the `seats` and some of the `pages`. An
/// earlier one never waits for a later, so each ends; and a later one goes ahead wherever it fits.
pub(super) fn admit(
    all: impl Iterator<Item = (usize, Standing)>,
    seats: usize,
    mut pages: usize,
) -> Few<(usize, Standing)> {
    let fits = |(_, it): &(usize, Standing)| {
        let fits = it.whole <= pages;
        pages -= if fits { it.pages } else { 0 };
        fits
    };
    all.filter(fits).take(seats).collect()
}

/// What a step does.
#[derive(Debug, PartialEq)]
pub(super) enum Turn {
    /// A round for each that can decode.
    Decode,
    /// A pass of these prompts, none of which is longer, as far as they fit. Plain rounds fill it up.
    Short(Vec<usize>),
    /// A pass of one prompt that has more than a batch to go.
    Long(usize),
}

/// The turn for those that were `admitted`. A long prompt waits while decoding `is_owed` time.
pub(super) fn choose(admitted: &[(usize, Standing)], batch: usize, is_owed: bool) -> Turn {
    let turn_of = |&(index, it): &(usize, Standing)| match it.to_prefill {
        0 => Turn::Decode,
        to_prefill if to_prefill <= batch => Turn::Short(vec![index]),
        _ => Turn::Long(index),
    };
    if let Some(impatient) = admitted.iter().find(|(_, it)| it.overtaken >= PATIENCE) {
        return turn_of(impatient);
    }
    let prompts = || admitted.iter().filter(|(_, it)| it.to_prefill > 0);
    let mut short = Few::from_iter(prompts().filter(|(_, it)| it.to_prefill <= batch));
    if !short.is_empty() {
        short.sort_unstable_by_key(|(index, it)| (it.to_prefill, *index));
        return Turn::Short(short.iter().map(|(index, _)| *index).collect());
    }
    // Prompts of like lengths go in order, so that the later find what they share already cached.
    let long = prompts()
        .reduce(|lead, it| if 2 * it.1.to_prefill <= lead.1.to_prefill { it } else { lead });
    let is_decoding = prompts().count() < admitted.len();
    long.filter(|_| !(is_owed && is_decoding)).map_or(Turn::Decode, turn_of)
}

#[cfg(test)]
mod tests {
    use super::*;

    const IDLE: Standing =
        Standing { to_prefill: 0, pages: 1, whole: 1, can_ride: true, overtaken: 0 };

    #[test]
    fn a_later_reply_takes_the_room_that_an_earlier_one_cannot_use_or_has_yet_to_fill() {
        let admitted = |needs: &[(usize, usize)], seats| {
            let all = needs.iter().map(|&(pages, whole)| Standing { pages, whole, ..IDLE });
            Vec::from_iter(admit(all.enumerate(), seats, 10).into_iter().map(|(index, _)| index))
        };
        assert_eq!(admitted(&[(6, 6), (5, 5), (4, 4), (1, 1)], 4), [0, 2]);
        assert_eq!(admitted(&[(2, 10), (8, 8), (1, 1)], 4), [0, 1]);
        assert_eq!(admitted(&[(1, 1), (1, 1), (1, 1)], 2), [0, 1]);
    }

    #[test]
    fn short_prompts_go_first_and_long_ones_take_turns_with_decoding() {
        let turn = |to_prefill: &[usize], overtaken, is_owed| {
            let mut all = Vec::from_iter(
                to_prefill.iter().map(|&to_prefill| Standing { to_prefill, ..IDLE }).enumerate(),
            );
            all[0].1.overtaken = overtaken;
            choose(&all, 100, is_owed)
        };
        let short = |order: &[usize]| Turn::Short(order.to_vec());
        assert_eq!(turn(&[900, 80, 0, 5], 0, true), short(&[3, 1]));
        assert_eq!(turn(&[900, 80, 0, 5], PATIENCE, true), Turn::Long(0));
        assert_eq!(turn(&[900, 500, 0], 0, false), Turn::Long(0));
        assert_eq!(turn(&[900, 400, 0], 0, false), Turn::Long(1));
        assert_eq!(turn(&[900, 400, 0], 0, true), Turn::Decode);
        assert_eq!(turn(&[900], 0, true), Turn::Long(0));
    }
}
