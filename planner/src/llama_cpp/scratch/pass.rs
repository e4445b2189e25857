//! Lays out the largest pass that llama-server prepares for: a whole batch, at the full context.

use lodger_model::{Experts, Layer, Recurrence, Spec};

use super::graph::{Graph, Id, Kind, capped};
use crate::llama_cpp::{Seat, Setup, UPLOAD_ROWS};
use crate::{Bytes, Workload};

/// The graph so far, and the layer that is being added to it.
pub(super) struct Pass<'a> {
    pub graph: Graph,
    pub spec: &'a Spec,
    pub workload: &'a Workload,
    pub slots: usize,
    /// Whether any layer has a window. Such models compute keys before values.
    pub has_windows: bool,
    /// The tokens that are left. Past the last layer's mixer, only those whose logits are wanted.
    pub rows: usize,
    pub block: &'a Layer,
    pub seat: Seat,
    /// The next layer and its device, if that layer only convolves.
    next_convolution: Option<(Recurrence, Seat)>,
    /// The history that such a layer has already gathered.
    pub early_history: Option<Id>,
    inputs: Vec<(Input, Id)>,
}

/// What the host gives to many layers. The small ones matter too, as they keep holes apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Input {
    Positions,
    /// Where the keys go, in the whole cache or in the windowed one.
    KeyCells {
        is_windowed: bool,
    },
    ValueCells {
        is_windowed: bool,
    },
    Mask {
        is_windowed: bool,
    },
    /// Which state is whose.
    States,
    /// The rows whose logits are wanted.
    Outputs,
}

pub(super) fn graph(spec: &Spec, workload: &Workload, setup: &Setup) -> Graph {
    let (split, slots) = (&setup.split, setup.slots.get());
    let mut attending = spec.layers.iter().filter_map(|layer| layer.mixer.attention);
    let mut pass = Pass {
        graph: Graph { nodes: Vec::with_capacity(64 * spec.layers.len()) },
        spec,
        workload,
        slots,
        has_windows: attending.any(|layer| layer.window.is_some()),
        rows: workload.batch.get().next_multiple_of(slots),
        block: &spec.layers[0],
        seat: Seat::Host,
        next_convolution: None,
        early_history: None,
        inputs: Vec::new(),
    };
    // A sum overwrites its first term, which in the models that convolve is the residual.
    let convolves = spec.layers.iter().any(|block| convolution_of(block).is_some());
    let in_order = |new, residual| if convolves { [residual, new] } else { [new, residual] };
    let mut residual = pass.embed();
    for (index, block) in spec.layers.iter().enumerate() {
        (pass.block, pass.seat) = (block, split.seat(spec, index));
        let convolution = spec.layers.get(index + 1).and_then(convolution_of);
        pass.next_convolution = convolution.map(|layer| (layer, split.seat(spec, index + 1)));
        let normed = pass.norm(residual);
        let mut mixed = pass.mix(normed);
        if index + 1 == spec.layers.len() {
            pass.rows = slots;
            let wanted = pass.input(Input::Outputs, pass.floats(1));
            [mixed, residual] =
                [mixed, residual].map(|rows| pass.fresh(spec.width, &[rows, wanted]));
        }
        residual = pass.graph.map(&in_order(mixed, residual));
        let normed = pass.norm(residual);
        if let Some(result) = pass.feed_forward(normed, split.expert_seat(spec, index)) {
            residual = pass.graph.map(&in_order(result, residual));
        }
    }
    pass.seat = split.output_seat(spec);
    let normed = pass.norm(residual);
    let logits = pass.fresh(spec.vocabulary, &[normed]);
    pass.weigh(logits, spec.output.bytes, pass.seat);
    pass.graph
}

fn convolution_of(block: &Layer) -> Option<Recurrence> {
    block.mixer.recurrence.filter(|layer| layer.head_width == 0)
}

impl Pass<'_> {
    /// The size of rows of `width` floats.
    pub fn floats(&self, width: usize) -> Bytes {
        Bytes(4) * width as u64 * self.rows as u64
    }

    pub fn fresh(&mut self, width: usize, from: &[Id]) -> Id {
        self.graph.add(Kind::Fresh, self.floats(width), from)
    }

    /// The input of this `kind`, which is made when it is first used.
    pub fn input(&mut self, kind: Input, bytes: Bytes) -> Id {
        if let Some(&(_, input)) = self.inputs.iter().find(|(known, _)| *known == kind) {
            return input;
        }
        let input = self.graph.add(Kind::Input, bytes, &[]);
        self.inputs.push((kind, input));
        input
    }

    /// Multiplies by the layer's matrix `name`, for a result that is `width` wide.
    pub fn project(&mut self, name: &str, width: usize, from: Id) -> Id {
        let result = self.fresh(width, &[from]);
        self.weigh(result, self.part_bytes(name), self.seat)
    }

    /// An RMS norm, and the product with its weights.
    pub fn norm(&mut self, of: Id) -> Id {
        let scaled = self.graph.map(&[of]);
        let weighted = self.graph.map(&[scaled]);
        self.weigh(weighted, Bytes(4) * self.spec.width as u64, self.seat)
    }

    /// Writes to the layer's cache or state.
    pub fn store(&mut self, from: &[Id]) {
        let write = self.graph.add(Kind::Fresh, Bytes::ZERO, from);
        self.graph.pin(write, self.seat);
    }

    /// Marks the last point of a layer that llama.cpp puts in order at once. A convolution that
    /// follows gathers its history here, and so draws the operations before it to its own device.
    pub fn settle(&mut self) {
        if let Some((layer, seat)) = self.next_convolution.take() {
            self.early_history = Some(self.recall(layer.history_values(), seat));
        }
    }

    /// Says that `node` reads weights of this size, which lie at `seat`.
    pub fn weigh(&mut self, node: Id, bytes: Bytes, seat: Seat) -> Id {
        self.graph.node(node).upload = (self.rows >= UPLOAD_ROWS).then_some(capped(bytes));
        self.graph.pin(node, seat)
    }

    fn part_bytes(&self, name: &str) -> Bytes {
        self.block.parts.get(name).map_or(Bytes::ZERO, |part| part.mass.bytes)
    }

    /// The graph also has room for batches that are embeddings, or a mix of those and tokens.
    fn embed(&mut self) -> Id {
        let width = self.spec.width;
        let [tokens, mixed_tokens, _embeddings, mix, places] = [1, 1, width, width, 2]
            .map(|width| self.graph.add(Kind::Input, self.floats(width), &[]));
        let [looked_up, for_the_mix] = [tokens, mixed_tokens].map(|tokens| {
            let rows = self.fresh(width, &[tokens]);
            self.graph.pin(rows, Seat::Host)
        });
        self.fresh(width, &[mix]);
        self.graph.add(Kind::Fresh, Bytes::ZERO, &[for_the_mix, places]);
        looked_up
    }

    fn mix(&mut self, normed: Id) -> Id {
        let recurrent = self.block.mixer.recurrence.map(|layer| self.recur(&layer, normed));
        let attended = self.block.mixer.attention.map(|layer| self.attend(&layer, normed));
        match (recurrent, attended) {
            (Some(first), Some(second)) => self.graph.map(&[first, second]),
            (only, None) | (None, only) => only.unwrap_or(normed),
        }
    }

    fn feed_forward(&mut self, normed: Id, expert_seat: Seat) -> Option<Id> {
        let routed =
            self.block.experts().map(|experts| self.experts(&experts, normed, expert_seat));
        let (hidden, width) = (self.block.dense_width(), self.spec.width);
        if hidden == 0 {
            return routed;
        }
        let [gate, up, down] = match self.block.parts.has("ffn_up_shexp") {
            true => ["ffn_gate_shexp", "ffn_up_shexp", "ffn_down_shexp"],
            false => ["ffn_gate", "ffn_up", "ffn_down"],
        };
        let halves = [gate, up].map(|name| self.project(name, hidden, normed));
        let activated = self.fresh(hidden, &halves);
        let mut dense = self.project(down, width, activated);
        if self.block.parts.has("ffn_gate_inp_shexp") {
            let weight = self.project("ffn_gate_inp_shexp", 1, normed);
            dense = self.graph.map(&[dense, weight]);
        }
        Some(routed.map_or(dense, |routed| self.graph.map(&[routed, dense])))
    }

    fn experts(&mut self, experts: &Experts, normed: Id, seat: Seat) -> Id {
        let Experts { count, used, width: hidden, .. } = *experts;
        let scores = self.project("ffn_gate_inp", count, normed);
        let has_bias = self.block.parts.has("exp_probs_b.bias");
        let ranked =
            if has_bias { self.project("exp_probs_b.bias", count, scores) } else { scores };
        let order = self.fresh(count, &[ranked]);
        let chosen = self.fresh(used, &[scores, order]);
        let total = self.fresh(1, &[chosen]);
        let weights = self.fresh(used, &[chosen, total]);
        let input = self.graph.view(normed);

        let product = |pass: &mut Self, [matrix, bias]: [&str; 2], width: usize, from: Id| {
            let result = pass.fresh(width.saturating_mul(used), &[from, order]);
            pass.weigh(result, pass.part_bytes(matrix), seat);
            if !pass.block.parts.has(bias) {
                return result;
            }
            let biased = pass.graph.map(&[result, order]);
            pass.weigh(biased, pass.part_bytes(bias), seat)
        };
        let halves = if self.block.parts.has("ffn_gate_up_exps") {
            [product(self, ["ffn_gate_up_exps", "ffn_gate_up_exps.bias"], 2 * hidden, input); 2]
        } else {
            [["ffn_gate_exps", "ffn_gate_exps.bias"], ["ffn_up_exps", "ffn_up_exps.bias"]]
                .map(|names| product(self, names, hidden, input))
        };
        let activated = self.fresh(hidden * used, &halves);
        let width = self.spec.width;
        let results = product(self, ["ffn_down_exps", "ffn_down_exps.bias"], width, activated);
        let weighted = self.graph.map(&[results, weights]);
        let sum = self.fresh(width, &[weighted]);
        self.settle();
        sum
    }
}
