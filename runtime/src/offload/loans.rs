//! The ends of buffers, lent as slots for as long as no pass needs them.

use std::collections::HashSet;

use lodger_buffers::{Buffer, Demand, Workload, in_use, lendable_slots, lending_end};
use lodger_gguf::Bytes;
use lodger_model::{Network, Tokens};

use super::memory::Address;
use super::slots::Slots;

struct Lender {
    buffer: Buffer,
    start: Address,
    /// The pool that has each lent slot, from the buffer's end downwards.
    borrowers: Vec<usize>,
    /// How many it should have lent during the next pass.
    due: usize,
}

impl Lender {
    fn slot(&self, number: usize, size: Bytes) -> Address {
        let offset = lending_end(self.buffer.bytes).0 - (number as u64 + 1) * size.0;
        self.start.after::<u8>(offset as usize)
    }
}

pub(super) struct Loans {
    lenders: Vec<Lender>,
    workload: Workload,
    slot: Bytes,
    most: usize,
}

impl Loans {
    /// No more than `most` slots will be lent.
    pub fn new(
        placed: &[(Buffer, Address)],
        network: &Network,
        workload: Workload,
        most: usize,
    ) -> Self {
        let slot = network.lent_slot_bytes();
        let can_lend = |buffer: Buffer| {
            let least = in_use(buffer, network, &workload, Demand::alone(Tokens(1), Tokens(1)));
            most > 0 && lendable_slots(buffer.bytes, least, slot) > 0
        };
        let lenders = (placed.iter().filter(|(buffer, _)| can_lend(*buffer)))
            .map(|&(buffer, start)| Lender { buffer, start, borrowers: Vec::new(), due: 0 });
        Self { lenders: lenders.collect(), workload, slot, most }
    }

    /// Works out the loans for a pass with this `demand`, and says whether any must be called in.
    pub fn review(&mut self, network: &Network, demand: Demand) -> bool {
        let mut left = self.most;
        for lender in &mut self.lenders {
            let needed = in_use(lender.buffer, network, &self.workload, demand);
            lender.due = lendable_slots(lender.buffer.bytes, needed, self.slot).min(left);
            left -= lender.due;
        }
        self.lenders.iter().any(|lender| lender.due < lender.borrowers.len())
    }

    /// Makes the loans that were worked out, and returns the slots that were called in.
    pub fn settle(&mut self, slots: &mut Slots) -> HashSet<Address> {
        let mut gone = HashSet::new();
        for lender in &mut self.lenders {
            for number in lender.due..lender.borrowers.len() {
                slots.subtract(lender.borrowers[number]);
                gone.insert(lender.slot(number, self.slot));
            }
            lender.borrowers.truncate(lender.due);
        }
        for lender in &mut self.lenders {
            for number in lender.borrowers.len()..lender.due {
                lender.borrowers.push(slots.add(lender.slot(number, self.slot)));
            }
        }
        gone
    }
}
