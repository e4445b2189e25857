//! The sizes of the buffers whose contents last no longer than a pass.

use lodger_constants::{
    ATTENTION_SPLIT, BLOCK_BYTES, BLOCK_VALUES, EXACT_ROWS, RULES_HEADER, SHORTLIST,
    SHORTLIST_SPAN, TILE_TOKENS,
};
use lodger_gguf::Bytes;
use lodger_model::{Attention, Geometry, Indexer, Network, Tokens};

use crate::streaming::{rows_streamed_ahead, staging_slots};
use crate::{LOGIT_ROWS, Role, SEGMENT_EXPERTS, THIN_TOKENS, Workload};

/// How many rows' partial attention sums fit at the full context; more fit at less.
pub const PARTIAL_ROWS: usize = 8;
/// A short pass's grid has at least this many splits and grows by doubling, so that its graphs last.
const FEWEST_SPLITS: usize = 16;
/// Passes of over [`EXACT_ROWS`] split attention's positions until their rows times their splits reach this.
pub const BUSY_ROWS: usize = 2048;
/// The rows that a GPU's indexer scores at a time.
pub const SCORED_ROWS: usize = 256;
/// The entries that the GPU's counts take, ahead of its groups.
pub const GROUPS_HEADER: usize = 3;

/// The size of a buffer when the CPU runs alone; zero for one that is not its scratch.
pub(crate) fn on_cpu(role: Role, network: &Network, workload: &Workload) -> Bytes {
    let sizes = &network.geometry;
    let Geometry { width, vocabulary, attention, delta_net, experts, streams, ngrams, .. } = *sizes;
    let (rows, indexer) = (workload.widest_pass().get(), attention.indexer);
    let choices = rows * experts.used;
    let (count, rank) = streams.map_or((0, 0), |streams| (streams.count, streams.rank));
    let draft_streams = if workload.draft_layer { sizes.stream_count() } else { 0 };
    let index_queries = indexer.map_or(0, |it| it.query_width());
    let normed = padded(width.max(rank).max(ngrams.map_or(0, |it| it.width())));
    let mixed = attention.output_width().max(delta_net.output_width()).max(sizes.dense_width);
    let mixed = padded(mixed.max(count * width)).max(draft_streams * padded(2 * width));
    let hidden = padded(experts.width.max(experts.shared_width));
    match role {
        Role::Angles => {
            let pools = indexer.map_or(0, |it| rows.div_ceil(it.pool()) + workload.parallel - 1);
            words(rows + pools, sizes.rope.rotated)
        }
        Role::Residual => words(rows, width),
        Role::Streams => words(rows, count * width),
        Role::Gains => words(rows, count),
        Role::Normed => words(rows, normed),
        Role::NormedBlocks => blocks(rows, normed),
        Role::Projected => {
            let mixer = attention.projected_width().max(delta_net.projected_width());
            let streams = (count + usize::from(ngrams.is_some())) * width;
            // A draft layer's states follow that of the pass before.
            let states = words(rows + 1, padded(draft_streams * width));
            words(rows, mixer.max(experts.count + 1).max(streams).max(index_queries)).max(states)
        }
        Role::Prepared => {
            let convolved = delta_net.channels() + 2 * delta_net.value_heads;
            words(
                rows,
                attention.output_width().max(convolved).max(rank + count).max(index_queries),
            )
        }
        Role::Scores => scores(indexer, workload, rows.min(EXACT_ROWS)),
        Role::Picks => {
            words(rows, indexer.map_or(0, |it| it.picks().min(workload.context.get() / it.pool())))
        }
        Role::Partials => {
            let splits = workload.context.get().div_ceil(ATTENTION_SPLIT);
            partials(attention, rows.min(PARTIAL_ROWS) * splits)
        }
        Role::Mixed => words(rows, mixed),
        Role::MixedBlocks => blocks(rows, mixed),
        Role::Choices => words(choices, 2),
        Role::Places | Role::Members => words(choices, 1),
        Role::Groups => words(experts.count, 3),
        Role::Hidden => words(choices + rows, hidden),
        Role::HiddenBlocks => blocks(choices + rows, hidden),
        Role::ExpertOutputs if experts.count > 0 => words(choices + rows, width),
        Role::Logits => words(workload.logit_rows(), vocabulary),
        Role::NgramTaps => words(ngrams.map_or(0, |it| it.taps), count * width),
        _ => Bytes::ZERO,
    }
}

/// The same on a GPU, which has some of its own.
pub(crate) fn on_gpu(role: Role, network: &Network, workload: &Workload) -> Bytes {
    let Geometry { vocabulary, attention, delta_net, experts, .. } = network.geometry;
    let rows = workload.widest_pass().get();
    match role {
        Role::SlotTable => words(network.total_experts(), 2),
        Role::Staging(turn) => {
            network.lent_slot_bytes() * staging_slots(experts, rows, turn) as u64
        }
        Role::Position => words(1, workload.parallel),
        Role::Ngrams => words(rows, network.geometry.ngrams.map_or(0, |it| it.width())),
        // A dense network's gates and ups.
        Role::Projected => {
            on_cpu(role, network, workload).max(words(rows, 2 * network.geometry.dense_width))
        }
        Role::Scores => scores(attention.indexer, workload, rows.min(SCORED_ROWS)),
        Role::Tickets => words(1, 1 + 2 * delta_net.key_heads),
        // A lone row keeps its gate's and its up projection's results apart.
        Role::Hidden => {
            words(rows.max(2) * (experts.used + 1), padded(experts.width.max(experts.shared_width)))
        }
        Role::Partials if rows > EXACT_ROWS => {
            let splits = workload.context.get().div_ceil(ATTENTION_SPLIT);
            let busy = partials(attention, (rows * splits).min(BUSY_ROWS).max(rows));
            busy.max(on_cpu(role, network, workload))
        }
        Role::Groups if experts.count > 0 => words(GROUPS_HEADER + experts.count, 3),
        Role::Tiles => words(most_tiles(rows * experts.used, experts.count), 4),
        // A header, a bit for each token, and a token and a count for each that may have been used.
        Role::SamplerRules => words(1, RULES_HEADER + vocabulary.div_ceil(32) + 2 * vocabulary),
        Role::Shortlist => words((1 + vocabulary.div_ceil(SHORTLIST_SPAN)) * SHORTLIST, 2),
        _ => on_cpu(role, network, workload),
    }
}

/// The same in the RAM beside a GPU.
pub(crate) fn beside_gpu(role: Role, network: &Network, workload: &Workload) -> Bytes {
    let Geometry { width, experts, .. } = network.geometry;
    let rows = workload.widest_pass().get().min(rows_streamed_ahead(experts).saturating_sub(1));
    let missed = (rows * experts.used).min(THIN_TOKENS * experts.count);
    let hidden = padded(experts.width.max(experts.shared_width));
    match role {
        Role::Ring(_) => network.lent_slot_bytes() * SEGMENT_EXPERTS as u64,
        Role::Normed | Role::NormedBlocks => {
            on_cpu(role, network, &Workload { batch: Tokens(rows as u32), ..*workload })
        }
        Role::Members => words(missed, 1),
        Role::Hidden => words(missed, hidden),
        Role::HiddenBlocks => blocks(missed, hidden),
        Role::ExpertOutputs => words(missed, width),
        Role::Logits => words(workload.logit_rows().min(LOGIT_ROWS), network.geometry.vocabulary),
        Role::Shortlist => words(SHORTLIST, 2),
        _ => on_gpu(role, network, workload),
    }
}

/// How many splits attention has on a GPU, in a pass of up to [`EXACT_ROWS`] that ends at `end`.
pub fn short_pass_splits(end: Tokens, context: Tokens) -> usize {
    let [needed, most] = [end, context].map(|tokens| tokens.get().div_ceil(ATTENTION_SPLIT));
    needed.next_power_of_two().max(FEWEST_SPLITS).min(most)
}

/// Attention's sums, for this many `splits` of all rows together.
pub(crate) fn partials(attention: Attention, splits: usize) -> Bytes {
    words(splits * attention.query_heads, attention.head_width + 2)
}

/// An indexer's scores for this many `rows`, if the context is long enough to need any.
fn scores(indexer: Option<Indexer>, workload: &Workload, rows: usize) -> Bytes {
    let sparse = indexer.filter(|it| workload.context.get() > it.reach());
    words(rows, sparse.map_or(0, |it| workload.context.get() / it.pool()))
}

/// The distance between rows of activations that are `width` wide.
pub const fn padded(width: usize) -> usize {
    width.next_multiple_of(BLOCK_VALUES)
}

/// The most tiles that `choices` can make when they fall on at most `experts` experts.
pub fn most_tiles(choices: usize, experts: usize) -> usize {
    choices.min(experts + choices / TILE_TOKENS)
}

/// Rows of 32-bit values.
pub(crate) fn words(rows: usize, width: usize) -> Bytes {
    Bytes(4) * rows as u64 * width as u64
}

/// Rows of quantised activations.
fn blocks(rows: usize, width: usize) -> Bytes {
    Bytes(BLOCK_BYTES as u64) * rows as u64 * (width / BLOCK_VALUES) as u64
}
