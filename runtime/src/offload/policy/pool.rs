//! Slots of one size, and the experts that compete for them.

use std::cmp::Reverse;

use super::tournament::Tournament;
use crate::Expert;

/// An upload that should start now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Promotion {
    /// The newcomer.
    pub expert: Expert,
    /// The expert whose slot it takes, unless one is free.
    pub victim: Option<Expert>,
}

/// Where an expert is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Place {
    Ram,
    /// It has a slot, which is being written.
    Arriving,
    Vram,
}

/// Orders experts by heat, and equally hot ones by seat, the lowest on top.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// Floats that are not negative sort as their bits do.
    heat_bits: u32,
    seat: Reverse<u32>,
}

impl Rank {
    fn seat(self) -> usize {
        self.seat.0 as usize
    }
}

/// The best promotion that a pool can offer.
#[derive(Clone, Copy, Debug)]
pub(super) struct Offer {
    pub promotion: Promotion,
    /// The newcomer's heat.
    pub gained: f32,
    /// The victim's.
    pub lost: f32,
}

/// An expert's *seat* is its number in the pool: first every layer's expert 0, then every layer's
/// expert 1, and so on. Ties that go by seat therefore spread over the layers.
#[derive(Clone, Debug)]
pub(super) struct Pool {
    /// In ascending order.
    layers: Vec<usize>,
    heat: Vec<f32>,
    places: Vec<Place>,
    hottest_in_ram: Tournament<Rank>,
    coldest_in_vram: Tournament<Reverse<Rank>>,
    slots: usize,
    taken: usize,
}

impl Pool {
    /// One with no slots, for all the experts of `layers`.
    pub fn new(layers: Vec<usize>, experts_per_layer: usize, heat: impl Fn(Expert) -> f32) -> Self {
        let seats = layers.len() * experts_per_layer;
        let mut pool = Self {
            layers,
            heat: Vec::new(),
            places: vec![Place::Ram; seats],
            hottest_in_ram: Tournament::new(seats),
            coldest_in_vram: Tournament::new(seats),
            slots: 0,
            taken: 0,
        };
        pool.heat = (0..seats).map(|seat| heat(pool.expert(seat))).collect();
        (0..seats).for_each(|seat| pool.rank(seat));
        pool
    }

    pub fn warm(&mut self, expert: Expert, heat: f32) {
        let seat = self.seat(expert);
        self.heat[seat] += heat;
        self.rank(seat);
    }

    /// Multiplies every expert's heat by `factor`.
    pub fn scale(&mut self, factor: f32) {
        for seat in 0..self.heat.len() {
            self.heat[seat] *= factor;
            self.rank(seat);
        }
    }

    /// Returns the experts that no longer fit, coldest first.
    pub fn resize(&mut self, slots: usize) -> Vec<Expert> {
        self.slots = slots;
        let mut evicted = Vec::new();
        while self.taken > slots
            && let Some(Reverse(coldest)) = self.coldest_in_vram.winner()
        {
            evicted.push(self.expert(coldest.seat()));
            self.put(coldest.seat(), Place::Ram);
        }
        evicted
    }

    /// Puts the hottest expert in RAM straight into a free slot, if there are both.
    pub fn fill_one(&mut self) -> Option<Expert> {
        let seat = self.hottest_in_ram.winner().filter(|_| self.taken < self.slots)?.seat();
        self.put(seat, Place::Vram);
        Some(self.expert(seat))
    }

    /// The hottest expert in RAM, for a free slot or else for that of the coldest in VRAM.
    pub fn offer(&self) -> Option<Offer> {
        let newcomer = self.hottest_in_ram.winner()?.seat();
        let is_full = self.taken >= self.slots;
        let victim = if is_full { Some(self.coldest_in_vram.winner()?.0.seat()) } else { None };
        let lost = victim.map_or(0.0, |seat| self.heat[seat]);
        let (expert, victim) = (self.expert(newcomer), victim.map(|seat| self.expert(seat)));
        Some(Offer { promotion: Promotion { expert, victim }, gained: self.heat[newcomer], lost })
    }

    pub fn start(&mut self, Promotion { expert, victim }: Promotion) {
        if let Some(victim) = victim {
            self.put(self.seat(victim), Place::Ram);
        }
        self.put(self.seat(expert), Place::Arriving);
    }

    pub fn arrived(&mut self, expert: Expert) {
        let seat = self.seat(expert);
        if self.places[seat] == Place::Arriving {
            self.put(seat, Place::Vram);
        }
    }

    fn put(&mut self, seat: usize, place: Place) {
        self.taken += usize::from(place != Place::Ram);
        self.taken -= usize::from(self.places[seat] != Place::Ram);
        self.places[seat] = place;
        self.rank(seat);
    }

    /// Brings both tournaments up to date with the heat and place of `seat`.
    fn rank(&mut self, seat: usize) {
        let rank = Rank { heat_bits: self.heat[seat].to_bits(), seat: Reverse(seat as u32) };
        let place = self.places[seat];
        self.hottest_in_ram.set(seat, (place == Place::Ram).then_some(rank));
        self.coldest_in_vram.set(seat, (place == Place::Vram).then_some(Reverse(rank)));
    }

    fn seat(&self, Expert { layer, index }: Expert) -> usize {
        index * self.layers.len() + self.layers.partition_point(|&earlier| earlier < layer)
    }

    fn expert(&self, seat: usize) -> Expert {
        Expert { layer: self.layers[seat % self.layers.len()], index: seat / self.layers.len() }
    }
}
