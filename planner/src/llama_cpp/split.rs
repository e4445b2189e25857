//! Where llama.cpp puts each layer, given `-ngl`, `-ts` and `--n-cpu-moe`.

use lodger_model::Spec;

/// A device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seat {
    /// The CPU and its RAM.
    Host,
    /// One of the machine's GPUs, by its index.
    Gpu(usize),
}

impl Seat {
    /// Its place in a list of the host and then the GPUs.
    pub(crate) fn index(self) -> usize {
        match self {
            Self::Host => 0,
            Self::Gpu(gpu) => 1 + gpu,
        }
    }
}

/// How a model is divided. llama.cpp counts draft layers and the output head as layers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Split {
    /// The layers on each GPU. The GPUs take the last ones, in order.
    pub shares: Vec<usize>,
    /// How many of the first layers keep their routed experts in RAM.
    pub n_cpu_moe: usize,
    /// Whether to stop several GPUs from working on a prompt at once, which takes more scratch.
    pub no_pipeline: bool,
}

impl Split {
    /// The layers of `spec`, as llama.cpp counts them.
    pub fn all_layers(spec: &Spec) -> usize {
        spec.layers.len() + spec.draft_layers + 1
    }

    /// The layers on all GPUs together.
    pub fn gpu_layers(&self) -> usize {
        self.shares.iter().sum()
    }

    /// Whether every layer is on a GPU, if not all of its experts.
    pub fn is_complete(&self, spec: &Spec) -> bool {
        self.gpu_layers() >= Self::all_layers(spec)
    }

    /// Where `layer` is, but for its routed experts.
    pub fn seat(&self, spec: &Spec, layer: usize) -> Seat {
        let mut first = Self::all_layers(spec);
        for (gpu, share) in self.shares.iter().enumerate().rev() {
            first = first.saturating_sub(*share);
            if layer >= first {
                return Seat::Gpu(gpu);
            }
        }
        Seat::Host
    }

    /// Where its weights are: for a layer that runs again, where it first ran.
    pub fn weight_seat(&self, spec: &Spec, layer: usize) -> Seat {
        self.seat(spec, spec.layers[layer].repeats.unwrap_or(layer))
    }

    /// Where the routed experts of `layer` are.
    pub fn expert_seat(&self, spec: &Spec, layer: usize) -> Seat {
        let layer = spec.layers[layer].repeats.unwrap_or(layer);
        if layer < self.n_cpu_moe { Seat::Host } else { self.seat(spec, layer) }
    }

    /// Where the output head is.
    pub fn output_seat(&self, spec: &Spec) -> Seat {
        self.seat(spec, Self::all_layers(spec) - 1)
    }

    /// The layers whose routed experts are in RAM.
    pub fn host_expert_layers<'a>(&'a self, spec: &'a Spec) -> impl Iterator<Item = usize> + 'a {
        (0..spec.layers.len()).filter(|&layer| {
            spec.layers[layer].experts().is_some() && self.expert_seat(spec, layer) == Seat::Host
        })
    }

    /// Whether the GPUs hold everything but the embedding table.
    pub fn is_resident(&self, spec: &Spec) -> bool {
        self.is_complete(spec) && self.host_expert_layers(spec).next().is_none()
    }

    /// llama.cpp pipelines whenever several GPUs hold every layer and no tensor is overridden.
    pub fn would_pipeline(&self, spec: &Spec) -> bool {
        self.shares.len() > 1 && self.is_complete(spec) && self.n_cpu_moe == 0
    }

    /// Whether it is left to. A layer that runs again on another GPU would keep copies without end.
    pub fn is_pipelined(&self, spec: &Spec) -> bool {
        let loops = spec.layers.iter().any(|layer| layer.repeats.is_some());
        self.would_pipeline(spec) && !self.no_pipeline && !loops
    }
}
