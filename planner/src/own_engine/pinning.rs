//! The experts that are pinned in RAM, so that a prompt streams them without the ring.
//!
//! Whole layers are pinned, the first ones first. That keeps in RAM even their experts that have a slot.

use lodger_model::Network;

use super::ladder::GPU_BATCH;
use crate::buffers::cached_in_layer;
use crate::{Api, Bytes, DriverModel, Host, Plan, PlanRequest};

impl Plan {
    /// Gives the spare RAM to conversations, and what those could not want to pinned experts.
    /// The verdict stands.
    pub fn with_spare_ram_used(
        mut self,
        network: &Network,
        request: &PlanRequest,
        host: &Host,
    ) -> Self {
        let spare = self.host.spare();
        let wanted = self.keep_conversations(network, request);
        // Vulkan's back end pins none.
        if self.fits()
            && self.api == Some(Api::Cuda)
            && self.cached_experts() < network.total_experts()
        {
            self.pin(network, request, most_pinned(host), spare.saturating_sub(wanted));
        }
        self
    }

    fn pin(&mut self, network: &Network, request: &PlanRequest, most: Bytes, room: Bytes) {
        // A batch that was cut leaves more RAM spare. It pins only if that is not why it can, lest less
        // memory prefill faster than more.
        let is_cut =
            self.workload.batch < request.batch.unwrap_or(GPU_BATCH).min(self.workload.context);
        if is_cut && room < self.gpus[0].experts {
            return;
        }
        let (cached, count, ram) =
            (self.cached_experts(), network.geometry.experts.count, &mut self.host);
        for (index, &one) in network.expert_bytes.iter().enumerate() {
            let pinned = ram.pinned_experts + one * count as u64;
            let copies = ram.pinned_copies + one * cached_in_layer(network, cached, index) as u64;
            if pinned > most || copies > room {
                break;
            }
            (ram.pinned_experts, ram.pinned_copies) = (pinned, copies);
        }
        ram.compute += ram.pinned_copies;
        ram.add_up();
    }

    /// How many layers have their experts pinned.
    pub fn pinned_layers(&self, network: &Network) -> usize {
        let count = network.geometry.experts.count as u64;
        let sums = network.expert_bytes.iter().scan(Bytes::ZERO, |sum, &one| {
            *sum += one * count;
            Some(*sum)
        });
        sums.take_while(|&sum| sum <= self.host.pinned_experts).count()
    }
}

/// Pinned RAM is lost to other programs however much they need it, so half is the most anywhere.
/// Windows was seen to refuse more than 13.8 GB of 32, and WSL more than 1 to 4 GB.
fn most_pinned(host: &Host) -> Bytes {
    let tenths = match host.driver_model {
        DriverModel::Direct => 5,
        DriverModel::Wddm => 4,
        DriverModel::Wsl => 0,
    };
    Bytes(host.memory.capacity.0 / 10) * tenths
}
