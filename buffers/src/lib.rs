//! Every buffer that running a model takes. A plan adds up this [`list`], and the runtime allocates it.

mod lending;
mod list;
mod role;
mod scratch;
mod state;
mod streaming;
mod workload;

pub use lending::{Demand, in_use, lendable_slots, lending_end};
pub use list::{LARGE_BUFFER, Placement, cached_in_layer, draft_table_bytes, list};
pub use role::{Buffer, Memory, Role};
pub use scratch::{
    BUSY_ROWS, GROUPS_HEADER, PARTIAL_ROWS, SCORED_ROWS, most_tiles, padded, short_pass_splits,
};
pub use state::{index_keys, kv_entry_bytes, recurrent_bytes, recurrent_parts};
pub use streaming::{CROWDED_TOKENS, RING_SEGMENTS, SEGMENT_EXPERTS, Streaming, THIN_TOKENS};
pub use workload::{LOGIT_ROWS, MOST_SEQUENCES, PAGE, Workload};
