//! The cache, its loans, staging and the handoff, with no back end.

mod fake;

use std::num::NonZeroUsize;
use std::rc::Rc;
use std::sync::Arc;

use lodger_buffers::{Buffer, Demand, Memory, Placement, Role, Workload, in_use};
use lodger_kernels::{Group, Isa, Kernels};
use lodger_model::{KvType, Tokens};
use test_support::{Recipe, assert_close};

use super::slots::slot_contents;
use super::{Address, Allocations, Allocator, Cache, CacheSettings, GpuQueue, Handoff, Stream};
use crate::allocation::Unallocated;
use crate::loading::Meter;
use crate::model::{Expert, MappedModel};
use fake::{Fake, range};

const EXPERTS: usize = 32;
const OWN_SLOTS: usize = 8;
const WORKLOAD: Workload = Workload::causal(Tokens(4096), KvType::F16, Tokens(512));

struct Rig {
    cache: Cache,
    handoff: Handoff,
    _allocations: Allocations,
    placed: Vec<(Buffer, Address)>,
    gpu: Rc<Fake>,
    model: Arc<MappedModel>,
}

fn experts() -> impl Iterator<Item = Expert> {
    (0..2).flat_map(|layer| (0..EXPERTS).map(move |index| Expert { layer, index }))
}

fn assert_lies_at(model: &MappedModel, expert: Expert, vram: &[u8], place: Address) {
    for (bytes, offset) in slot_contents(model, expert) {
        assert!(vram[range(place.after::<u8>(offset), bytes.len())] == *bytes, "{expert:?}");
    }
}

impl Rig {
    fn new(most_lent: usize, pinned_layers: usize) -> Self {
        let dummy = Recipe { experts: [EXPERTS, 2, 32, 0], ..Recipe::GRANITE }.dummy(101);
        let file = Arc::new(dummy.open().unwrap());
        let model = Arc::new(MappedModel::new(file, dummy.network, WORKLOAD).unwrap());
        let placement =
            Placement::Gpu { cached_experts: OWN_SLOTS, most_experts: OWN_SLOTS + most_lent };
        let buffers = lodger_buffers::list(&model.network, &WORKLOAD, placement);
        let (gpu, mut list) = (Rc::new(Fake::default()), Unallocated::new(&buffers));

        let mut from = Allocator::new(gpu.clone(), &mut list).unwrap();
        // The cache takes its slots itself.
        let others = buffers.iter().filter(|buffer| !matches!(buffer.role, Role::Slots(_)));
        for buffer in others.filter(|buffer| buffer.memory == Memory::Vram) {
            from.span(buffer.role).unwrap();
        }
        let staging = [0, 1].map(|turn| from.vram(Role::Staging(turn)).unwrap());
        let kernels = Kernels::new(NonZeroUsize::MIN, Isa::best()).unwrap();
        let handoff = Handoff::allocate(&mut from, model.clone(), kernels, false).unwrap();
        let settings =
            CacheSettings { workload: WORKLOAD, most_lent, pinned_layers, profile: None };
        let mut cache =
            Cache::allocate(&mut from, model.clone(), staging, settings, false).unwrap();
        let meter = Meter::new(&model, &|_| {});
        cache.load(&meter).unwrap();
        cache.load_uncached(&meter, true);
        Self { cache, handoff, placed: from.placed, _allocations: from.allocations, gpu, model }
    }

    fn held(&self) -> Vec<Expert> {
        experts().filter(|&expert| self.cache.holds(expert)).collect()
    }

    fn address(&self, role: Role) -> Address {
        self.placed.iter().find(|(buffer, _)| buffer.role == role).unwrap().1
    }

    /// A pass that writes all the KV and scratch that it may, and then finds every cached expert whole.
    fn pass(&mut self, rows: u32, end: u32, chosen: &[u32]) {
        self.cache.prepare(Demand::alone(Tokens(rows), Tokens(end))).unwrap();
        let (model, placed, held) = (self.model.clone(), self.placed.clone(), self.held());
        let table = self.address(Role::SlotTable);
        self.gpu.launch(move |vram| {
            for (buffer, start) in placed {
                if !matches!(buffer.role, Role::Slots(_) | Role::SlotTable | Role::Staging(_)) {
                    let used = in_use(
                        buffer,
                        &model.network,
                        &WORKLOAD,
                        Demand::alone(Tokens(rows), Tokens(end)),
                    );
                    vram[range(start, used.0 as usize)].fill(0);
                }
            }
            for (entry, expert) in experts().enumerate() {
                let slot = bytemuck::pod_read_unaligned(&vram[range(table.after::<u64>(entry), 8)]);
                assert_eq!(slot != Address::NULL, held.contains(&expert));
                if slot != Address::NULL {
                    assert_lies_at(&model, expert, vram, slot);
                }
            }
        });
        let groups =
            Vec::from_iter(chosen.iter().map(|&expert| Group { expert, first: 0, count: rows }));
        for layer in 0..2 {
            self.cache.send_promotions().unwrap();
            self.cache.observe(layer, &groups);
        }
        self.gpu.finish(Stream::Compute);
    }

    /// Decodes at `position` until `is_done`. Copies arrive only after every fifth token.
    fn decode_until(&mut self, position: u32, chosen: &[u32], is_done: impl Fn(&Self) -> bool) {
        let took = (1..100_000).find(|token| {
            self.pass(1, position, chosen);
            if token % 5 == 0 {
                self.gpu.finish(Stream::Copy);
            }
            is_done(self)
        });
        assert!(took.is_some(), "the cache holds {:?}", self.held());
    }
}

#[test]
fn experts_in_use_are_promoted_and_mapped_only_once_they_have_arrived() {
    for pinned_layers in [0, 1] {
        let mut rig = Rig::new(0, pinned_layers);
        for chosen in [[30, 31, 28, 29], [10, 11, 12, 13]] {
            let is_chosen = |expert: &&Expert| chosen.contains(&(expert.index as u32));
            rig.decode_until(1, &chosen, |rig| {
                rig.held().iter().filter(is_chosen).count() == OWN_SLOTS
            });
        }
    }
}

#[test]
fn lent_slots_are_called_in_from_the_coldest_and_lent_again() {
    let (mut rig, hot) = (Rig::new(40, 0), Expert { layer: 1, index: 31 });
    assert_eq!(rig.held().len(), OWN_SLOTS + 40);
    rig.decode_until(1, &[31], |rig| rig.cache.holds(hot));
    rig.pass(512, 4096, &[31]);
    assert!(rig.held().len() == OWN_SLOTS && rig.cache.holds(hot), "{:?}", rig.held());
    let all = Vec::from_iter(0..EXPERTS as u32);
    rig.decode_until(1, &all, |rig| rig.held().len() == OWN_SLOTS + 40);
}

#[test]
fn staged_experts_are_there_for_the_next_kernel_and_leave_the_cache_alone() {
    let mut rig = Rig::new(0, 1);
    let before = rig.held();
    rig.cache.prepare(Demand::alone(Tokens(512), Tokens(512))).unwrap();
    for layer in 0..2 {
        let uncached = Vec::from_iter(rig.cache.uncached(layer));
        assert_eq!(uncached.len(), EXPERTS - OWN_SLOTS / 2);
        rig.cache.stage(layer, 512, uncached.clone()).unwrap();
        let (model, lookup) = (rig.model.clone(), rig.cache.lookup(layer, 512));
        rig.gpu.launch(move |vram| {
            for (place, index) in uncached.into_iter().enumerate() {
                let place = lookup.staging.after::<u8>(place * lookup.slot_bytes);
                assert_lies_at(&model, Expert { layer, index }, vram, place);
            }
        });
    }
    rig.gpu.finish(Stream::Compute);
    assert_eq!(rig.held(), before);
}

#[test]
fn the_cpu_computes_a_miss_from_what_the_router_left_in_vram() {
    let mut rig = Rig::new(0, 0);
    let input = Vec::from_iter((0..64).map(|index| (index as f32).sin()));
    let missed = rig.model.expert_parts(Expert { layer: 1, index: 20 });
    let [gate, up, down] = missed.map(bytemuck::pod_collect_to_vec::<u8, f32>);
    let times = |matrix: &[f32], vector: &[f32]| -> Vec<f32> {
        let dot = |row: &[f32]| row.iter().zip(vector).map(|(a, b)| a * b).sum();
        matrix.chunks(vector.len()).map(dot).collect()
    };
    let hidden = times(&gate, &input).into_iter().zip(times(&up, &input));
    let expected = times(&down, &Vec::from_iter(hidden.map(|(g, u)| g / (1.0 + (-g).exp()) * u)));

    // Where the misses, the hits and the staged experts end; then a miss, and a hit.
    let sorted: [u32; 15] = [1, 1, 0, 2, 2, 1, 2, 2, 1, 20, 0, 1, 0, 1, 1];
    let (groups, normed) = (rig.address(Role::Groups), rig.address(Role::Normed));
    rig.cache.prepare(Demand::alone(Tokens(1), Tokens(1))).unwrap();
    rig.gpu.launch(move |vram| {
        vram[range(groups, 60)].copy_from_slice(bytemuck::bytes_of(&sorted));
        vram[range(normed, 256)].copy_from_slice(bytemuck::cast_slice(&input));
    });
    rig.handoff.request(1, 1).unwrap();
    assert_eq!(rig.handoff.receive(&mut rig.cache, 1, 1).unwrap().cache_hits, 1);
    rig.handoff.compute_misses(1, 1).unwrap();
    let results = rig.handoff.results();
    rig.gpu.launch(move |vram| {
        assert_close(
            &bytemuck::pod_collect_to_vec(&vram[range(results, 256)]),
            &expected,
            1e-5,
            "a miss",
        );
    });
    rig.gpu.finish(Stream::Compute);
}
