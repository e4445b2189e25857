use std::collections::BTreeSet;
use std::iter;
use std::ops::Range;

use super::*;

fn expert(layer: usize, index: usize) -> Expert {
    Expert { layer, index }
}

/// One layer of 64 experts, of which the first `slots` are on the GPU.
fn filled(slots: usize) -> Policy {
    let mut policy = Policy::new(&[0], 64, None);
    policy.resize(0, slots);
    policy.fill();
    policy
}

/// A pass in which every token chooses `chosen` of layer 0, and the promotions that it starts.
fn pass(policy: &mut Policy, tokens: u32, chosen: Range<usize>) -> Vec<Promotion> {
    policy.observe(0, chosen.map(|index| (index, tokens)));
    policy.end_pass(Tokens(tokens));
    iter::from_fn(|| policy.promote()).collect()
}

/// Many passes whose promotions arrive at once.
fn passes(policy: &mut Policy, count: usize, tokens: u32, chosen: Range<usize>) -> Vec<Promotion> {
    let mut all = Vec::new();
    for _ in 0..count {
        for promotion in pass(policy, tokens, chosen.clone()) {
            policy.arrived(promotion.expert);
            all.push(promotion);
        }
    }
    all
}

#[test]
fn a_cold_fill_spreads_over_each_pools_layers() {
    let mut policy = Policy::new(&[0, 1, 0], 4, None);
    assert_eq!(policy.fill(), []);
    policy.resize(0, 3);
    policy.resize(1, 9);
    let expected = [(0, 0), (2, 0), (0, 1), (1, 0), (1, 1), (1, 2), (1, 3)];
    assert_eq!(policy.fill(), expected.map(|(layer, index)| expert(layer, index)));
    assert_eq!(policy.fill(), []);
}

#[test]
fn a_profile_warms_the_next_start_unless_it_is_of_another_model() {
    let mut earlier = filled(0);
    passes(&mut earlier, 10, 1, 40..41);
    let first = |layers: &[usize], experts| {
        let mut policy = Policy::new(layers, experts, Some(&earlier.profile()));
        policy.resize(0, 1);
        policy.fill()
    };
    assert_eq!(first(&[0], 64), [expert(0, 40)]);
    assert_eq!(first(&[0], 63), [expert(0, 0)]);
    assert_eq!(first(&[0, 0], 64), [expert(0, 0)]);
}

#[test]
fn a_profile_forgets_old_habits() {
    let mut earlier = filled(0);
    passes(&mut earlier, 15_000, 4, 1..2);
    passes(&mut earlier, 5_000, 4, 2..3);
    let mut policy = Policy::new(&[0], 64, Some(&earlier.profile()));
    policy.resize(0, 2);
    assert_eq!(policy.fill(), [expert(0, 2), expert(0, 1)]);
}

#[test]
fn free_slots_fill_at_the_bounded_rate_hottest_first() {
    let mut policy = filled(0);
    policy.resize(0, 20);
    assert_eq!(policy.promote(), None);
    let first = pass(&mut policy, 4096, 50..51);
    assert_eq!(first.len(), PROMOTIONS_PER_TOKEN);
    assert_eq!(first[0].expert, expert(0, 50));
    assert!(first.iter().all(|promotion| promotion.victim.is_none()));
    // What a pass does not use is not saved up.
    policy.end_pass(Tokens(1));
    assert_eq!(pass(&mut policy, 1, 0..0).len(), PROMOTIONS_PER_TOKEN);
    assert_eq!(pass(&mut policy, 1, 0..0).len(), 4);
}

#[test]
fn a_pass_of_a_reply_earns_promotions_for_each_of_its_tokens() {
    for (tokens, earned) in [(2, 2 * PROMOTIONS_PER_TOKEN), (33, PROMOTIONS_PER_TOKEN)] {
        let mut policy = filled(0);
        policy.resize(0, 20);
        assert_eq!(pass(&mut policy, tokens, 0..1).len(), earned);
    }
}

#[test]
fn experts_that_take_turns_do_not_swap() {
    let mut policy = filled(1);
    for token in 0..1000 {
        assert_eq!(pass(&mut policy, 1, token % 2..token % 2 + 1), []);
    }
}

#[test]
fn the_cache_follows_a_change_however_long_it_has_run() {
    let mut policy = filled(1);
    passes(&mut policy, 20_000, 1, 0..1);
    let swap = Promotion { expert: expert(0, 9), victim: Some(expert(0, 0)) };
    assert_eq!(passes(&mut policy, 2 * HALF_LIFE as usize, 1, 9..10), [swap]);
}

#[test]
fn a_newcomer_is_left_alone_until_it_arrives() {
    let mut policy = filled(0);
    policy.resize(0, 1);
    assert_eq!(pass(&mut policy, 1, 5..6).len(), 1);
    assert_eq!(passes(&mut policy, 100, 1, 7..8), []);
    policy.arrived(expert(0, 5));
    let swap = Promotion { expert: expert(0, 7), victim: Some(expert(0, 5)) };
    assert_eq!(policy.promote(), Some(swap));
}

#[test]
fn shrinking_evicts_the_coldest() {
    let mut policy = filled(4);
    pass(&mut policy, 1, 1..4);
    pass(&mut policy, 1, 2..4);
    assert_eq!(policy.resize(0, 4), []);
    assert_eq!(policy.resize(0, 2), [expert(0, 0), expert(0, 1)]);
    assert_eq!(policy.resize(0, 3), []);
    assert_eq!(policy.fill(), [expert(0, 1)]);
}

#[test]
fn a_prompt_does_not_flush_the_cache() {
    for (count, tokens) in [(1, 8192), (8, 4096), (16, 512)] {
        let mut policy = filled(16);
        passes(&mut policy, 200, 1, 0..16);
        assert_eq!(passes(&mut policy, count, tokens, 16..32), [], "{count} x {tokens}");
    }
}

/// Plays the runtime's part at random, with a record of its own of what the slots hold.
#[test]
fn slots_are_never_overfilled_shared_or_taken_while_written() {
    const POOLS: [usize; 5] = [0, 1, 0, 0, 1];
    let mut random = fastrand::Rng::with_seed(1);
    let mut policy = Policy::new(&POOLS, 12, None);
    let (mut held, mut arriving) = (BTreeSet::new(), BTreeSet::new());
    let (mut sizes, mut swaps) = ([0; 2], 0);
    for step in 0..10_000 {
        let resizes = random.usize(..100) == 0;
        for expert in arriving.extract_if(.., |_| resizes || random.bool()) {
            policy.arrived(expert);
            held.insert(expert);
        }
        if resizes {
            let pool = random.usize(..2);
            sizes[pool] = random.usize(..30);
            for evicted in policy.resize(pool, sizes[pool]) {
                assert!(POOLS[evicted.layer] == pool && held.remove(&evicted));
            }
        }
        let tokens = if random.usize(..20) == 0 { random.u32(2..2000) } else { 1 };
        for layer in 0..POOLS.len() {
            policy.observe(layer, [((step / 50 + random.usize(..4)) % 12, tokens)]);
        }
        policy.end_pass(Tokens(tokens));

        let promotions: Vec<_> = iter::from_fn(|| policy.promote()).collect();
        let counted = if Tokens(tokens) > Policy::LONGEST_REPLY_PASS { 1 } else { tokens as usize };
        assert!(promotions.len() <= PROMOTIONS_PER_TOKEN * counted);
        for Promotion { expert, victim } in promotions {
            assert!(!held.contains(&expert) && arriving.insert(expert));
            if let Some(victim) = victim {
                assert!(POOLS[victim.layer] == POOLS[expert.layer] && held.remove(&victim));
                swaps += 1;
            }
        }
        for (pool, size) in sizes.into_iter().enumerate() {
            assert!(held.union(&arriving).filter(|e| POOLS[e.layer] == pool).count() <= size);
        }
    }
    assert!(swaps > 300, "only {swaps} swaps were tried");
}
