//! The attention and recurrent layers of a pass.

use lodger_model::{Attention, Cache, Recurrence};

use super::graph::{Id, Kind, capped};
use super::pass::{Input, Pass};
use crate::llama_cpp::{Seat, cache};
use crate::{Bytes, KvType};

impl Pass<'_> {
    pub fn attend(&mut self, layer: &Attention, normed: Id) -> Id {
        let attended = match layer.cache {
            Cache::Latent { query_width, output_width } => {
                self.latent(layer, [query_width, output_width], normed)
            }
            _ if self.block.parts.has("attn_kv_b") => self.expanded_latent(layer, normed),
            _ => self.plain(layer, normed),
        };
        self.project("attn_output", self.spec.width, attended)
    }

    fn plain(&mut self, layer: &Attention, normed: Id) -> Id {
        let width = layer.query_heads * layer.head_width;
        let (parts, kv_width) =
            (&self.block.parts, layer.kv_heads * (layer.head_width + layer.value_width));
        let is_gated = parts.rows("attn_q") == Some(2 * width)
            || parts.rows("attn_qkv") == Some(2 * width + kv_width);
        let projected = self.project("attn_q", if is_gated { 2 * width } else { width }, normed);
        let queries = self.turn(width, projected);
        let queries = self.rotate(queries, layer.head_width);
        let values = |pass: &mut Self| {
            let values = pass.project("attn_v", layer.kv_heads * layer.value_width, normed);
            pass.rotate(values, layer.value_width)
        };
        let early_values = (!self.has_windows).then(|| values(self));
        let keys = self.project("attn_k", layer.kv_heads * layer.head_width, normed);
        let keys = self.turn(layer.kv_heads * layer.head_width, keys);
        let keys = self.rotate(keys, layer.head_width);
        let values = early_values.unwrap_or_else(|| values(self));
        self.keep(layer, keys, Some(values));
        let attended = self.flash_attention(layer, queries);
        let attended = self.rotate(attended, layer.value_width);
        if !is_gated {
            return attended;
        }
        let (attended, gate) = (self.graph.view(attended), self.fresh(width, &[projected]));
        self.graph.map(&[attended, gate])
    }

    fn latent(&mut self, layer: &Attention, [query, output]: [usize; 2], normed: Id) -> Id {
        let (heads, positional) = (layer.query_heads, layer.head_width.abs_diff(layer.value_width));
        let projected = self.low_rank_queries(heads * query, normed);
        let absorbed = self.project("attn_k_b", heads * layer.value_width, projected);
        let turned = self.turn(heads * positional, projected);
        let queries = self.fresh(heads * layer.head_width, &[absorbed, turned]);
        let compressed = self.project("attn_kv_a_mqa", layer.head_width, normed);
        let halves =
            [self.fresh(layer.value_width, &[compressed]), self.turn(positional, compressed)];
        let keys = self.fresh(layer.head_width, &halves);
        self.keep(layer, keys, None);
        let attended = self.flash_attention(layer, queries);
        let mapped = self.project("attn_v_b", heads * output, attended);
        self.fresh(heads * output, &[mapped])
    }

    /// Older DeepSeek files expand the latent into whole keys and values, and cache those.
    fn expanded_latent(&mut self, layer: &Attention, normed: Id) -> Id {
        let [key_width, value_width] =
            [layer.head_width, layer.value_width].map(|width| layer.query_heads * width);
        let rows = |name| self.block.parts.rows(name).unwrap_or(0);
        let (latent_width, both_width) = (rows("attn_kv_a_mqa"), rows("attn_kv_b"));
        let projected = self.low_rank_queries(key_width, normed);
        let queries = self.turn(key_width, projected);
        let queries = self.rotate(queries, layer.head_width);
        let compressed = self.project("attn_kv_a_mqa", latent_width, normed);
        let latent = self.fresh(latent_width, &[compressed]);
        let both = self.project("attn_kv_b", both_width, latent);
        let values = self.fresh(value_width, &[both]);
        let values = self.rotate(values, layer.value_width);
        let turned = self.turn((key_width + value_width).abs_diff(both_width), compressed);
        let keys = self.fresh(key_width, &[both, turned]);
        let keys = self.rotate(keys, layer.head_width);
        self.keep(layer, keys, Some(values));
        let attended = self.flash_attention(layer, queries);
        self.rotate(attended, layer.value_width)
    }

    fn low_rank_queries(&mut self, width: usize, normed: Id) -> Id {
        let Some(rank) = self.block.parts.rows("attn_q_a") else {
            return self.project("attn_q", width, normed);
        };
        let narrow = self.project("attn_q_a", rank, normed);
        self.project("attn_q_b", width, narrow)
    }

    /// RoPE, on a view of `heads`.
    fn turn(&mut self, width: usize, heads: Id) -> Id {
        let positions = self.input(Input::Positions, self.floats(1));
        self.fresh(width, &[heads, positions])
    }

    fn keep(&mut self, layer: &Attention, keys: Id, values: Option<Id>) {
        let is_windowed = layer.window.is_some();
        let values = values.map(|values| (values, Input::ValueCells { is_windowed }));
        for (rows, cells) in [(keys, Input::KeyCells { is_windowed })].into_iter().chain(values) {
            let cells = self.input(cells, self.floats(2));
            self.store(&[rows, cells]);
        }
    }

    /// The Hadamard rotation that comes before quantising.
    fn rotate(&mut self, heads: Id, head_width: usize) -> Id {
        if cache::is_rotated(head_width, self.workload) {
            let rotated = self.graph.add(Kind::Fresh, self.graph.bytes(heads), &[heads]);
            self.weigh(rotated, Bytes(4) * (head_width * head_width) as u64, self.seat)
        } else {
            heads
        }
    }

    fn flash_attention(&mut self, layer: &Attention, queries: Id) -> Id {
        let (kv, cells) = (self.workload.kv, cache::cells(layer, self.workload));
        let all_cells = (cells * self.slots) as u64;
        let mut caches =
            layer.entry_parts(kv).map(|entry| self.stored(entry * all_cells, self.seat));
        if kv == KvType::F32 {
            let halved = |cache| (Bytes(self.graph.bytes(cache).0 / 2), cache);
            caches = caches.map(halved).map(|(size, c)| self.graph.add(Kind::Fresh, size, &[c]));
        }
        let is_windowed = layer.window.is_some();
        let mask =
            self.input(Input::Mask { is_windowed }, Bytes(2) * cells as u64 * self.rows as u64);
        let width = layer.query_heads * layer.value_width;
        let attended = self.fresh(width, &[queries, caches[0], caches[1], mask]);
        if !matches!(kv, KvType::F16 | KvType::F32) {
            self.graph.node(attended).expansion = capped(layer.read_bytes(KvType::F16) * all_cells);
        }
        self.settle_if_dense();
        attended
    }

    fn settle_if_dense(&mut self) {
        if self.block.experts().is_none() {
            self.settle();
        }
    }

    fn stored(&mut self, bytes: Bytes, seat: Seat) -> Id {
        let stored = self.graph.add(Kind::Stored, bytes, &[]);
        self.graph.pin(stored, seat)
    }

    pub fn recur(&mut self, layer: &Recurrence, normed: Id) -> Id {
        let early = self.early_history.take();
        let history = early.unwrap_or_else(|| self.recall(layer.history_values(), self.seat));
        if layer.head_width == 0 {
            let projected = self.project("shortconv.in_proj", 3 * layer.channels(), normed);
            let gated = self.fresh(layer.channels(), &[projected]);
            let joined = self.append(history, gated);
            self.settle_if_dense();
            let convolved = self.project("shortconv.conv", layer.channels(), joined);
            let result = self.graph.map(&[convolved, projected]);
            return self.project("shortconv.out_proj", self.spec.width, result);
        }
        let inner = layer.inner_width;
        let projected = self.project("attn_qkv", layer.channels(), normed);
        let joined = self.append(history, projected);
        let state = self.recall(layer.state_values(), self.seat);
        let convolved = self.project("ssm_conv1d", layer.channels(), joined);
        let key_width = layer.channels().abs_diff(inner) / 2;
        let [queries, keys] = [(); 2].map(|()| self.fresh(key_width, &[convolved]));
        let [alpha, beta] = ["ssm_alpha", "ssm_beta"]
            .map(|name| self.project(name, inner / layer.head_width, normed));
        let size = self.floats(inner) + self.graph.bytes(state);
        let scanned =
            self.graph.add(Kind::Fresh, size, &[queries, keys, convolved, alpha, beta, state]);
        self.store(&[scanned]);
        let result = self.fresh(inner, &[scanned]);
        let gate = self.project("attn_gate", inner, normed);
        let gate = self.fresh(inner, &[gate]);
        let gated = self.graph.map(&[result, gate]);
        self.project("ssm_out", self.spec.width, gated)
    }

    /// Gathers each conversation's `values` from the layer's state.
    pub fn recall(&mut self, values: usize, seat: Seat) -> Id {
        let bytes = Bytes(4) * values as u64 * self.slots as u64;
        let state = self.stored(bytes, seat);
        let cleared = self.graph.add(Kind::Fresh, Bytes::ZERO, &[]);
        self.graph.pin(cleared, seat);
        let owners = self.input(Input::States, Bytes(4) * self.slots as u64);
        self.graph.add(Kind::Fresh, bytes, &[state, owners])
    }

    /// Puts `rows` after the convolution's `history`, and keeps the end as the next history.
    fn append(&mut self, history: Id, rows: Id) -> Id {
        let size = self.graph.bytes(history) + self.graph.bytes(rows);
        let joined = self.graph.add(Kind::Fresh, size, &[history, rows]);
        self.store(&[joined]);
        joined
    }
}
