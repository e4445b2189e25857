//! Headers of hybrid models, and machines with round numbers.

use std::num::NonZeroUsize;

use lodger_gguf::{GgmlType, Metadata, TensorInfo};
use lodger_model::{Spec, SpecError};
use lodger_planner::{
    Api, Backend, Bandwidth, Budget, Bytes, EngineKind, Gpu, GpuSpeed, Host, Machine, PlanRequest,
    Site, Tokens,
};

const WIDTH: u64 = 2048;
const VOCABULARY: u64 = 248_320;

/// The sizes that tests vary. The others are always Clover's.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    pub layers: u64,
    pub experts: u64,
    pub head_width: u64,
    pub ty: GgmlType,
    /// The experts' down projection in every third layer.
    pub finer_ty: GgmlType,
}

pub const CLOVER: Sizes = Sizes {
    layers: 40,
    experts: 256,
    head_width: 256,
    ty: GgmlType::Q4_0,
    finer_ty: GgmlType::Q4_0,
};

pub struct Header {
    pub metadata: Metadata,
    pub tensors: Vec<TensorInfo>,
}

impl Sizes {
    pub fn spec(self) -> Spec {
        self.header("clover_moe").read().unwrap()
    }

    pub fn header(self, architecture: &str) -> Header {
        let mut metadata = Metadata::new();
        metadata.insert("general.architecture", architecture);
        for (key, value) in [
            ("block_count", self.layers),
            ("context_length", 131_072),
            ("embedding_length", WIDTH),
            ("full_attention_interval", 4),
            ("attention.head_count", 16),
            ("attention.head_count_kv", 2),
            ("attention.key_length", self.head_width),
            ("attention.value_length", self.head_width),
            ("expert_count", self.experts),
            ("expert_shared_count", 0),
            ("expert_used_count", 8),
            ("expert_feed_forward_length", 512),
            ("ssm.conv_kernel", 4),
            ("ssm.state_size", 128),
            ("ssm.group_count", 16),
            ("ssm.time_step_rank", 32),
        ] {
            metadata.insert(format!("{architecture}.{key}"), value);
        }
        let mut tensors = vec![
            TensorInfo::new("token_embd.weight", [WIDTH, VOCABULARY], self.ty),
            TensorInfo::new("output.weight", [WIDTH, VOCABULARY], self.ty),
            TensorInfo::new("output_norm.weight", [WIDTH], GgmlType::F32),
        ];
        tensors.extend((0..self.layers).flat_map(|index| self.layer(index, index % 4 == 3)));
        Header { metadata, tensors }
    }

    pub fn layer(self, index: u64, attends: bool) -> Vec<TensorInfo> {
        let Self { experts, head_width, ty, .. } = self;
        let tensor =
            |name, dims: &[u64], ty| TensorInfo::new(format!("blk.{index}.{name}"), dims, ty);
        let floats = |name, dims: &[u64]| tensor(name, dims, GgmlType::F32);
        let down_ty = if index.is_multiple_of(3) { self.finer_ty } else { ty };
        let mut all = vec![
            floats("attn_norm.weight", &[WIDTH]),
            floats("post_attention_norm.weight", &[WIDTH]),
            floats("ffn_gate_inp.weight", &[WIDTH, experts]),
            tensor("ffn_gate_exps.weight", &[WIDTH, 512, experts], ty),
            tensor("ffn_up_exps.weight", &[WIDTH, 512, experts], ty),
            tensor("ffn_down_exps.weight", &[512, WIDTH, experts], down_ty),
        ];
        if attends {
            all.extend([
                tensor("attn_q.weight", &[WIDTH, 32 * head_width], ty),
                tensor("attn_k.weight", &[WIDTH, 2 * head_width], ty),
                tensor("attn_v.weight", &[WIDTH, 2 * head_width], ty),
                tensor("attn_output.weight", &[16 * head_width, WIDTH], ty),
            ]);
        } else {
            all.extend([
                tensor("attn_qkv.weight", &[WIDTH, 8192], ty),
                tensor("attn_gate.weight", &[WIDTH, 4096], ty),
                tensor("ssm_alpha.weight", &[WIDTH, 32], ty),
                tensor("ssm_beta.weight", &[WIDTH, 32], ty),
                tensor("ssm_out.weight", &[4096, WIDTH], ty),
                floats("ssm_a", &[32]),
                floats("ssm_dt.bias", &[32]),
                floats("ssm_conv1d.weight", &[4, 8192]),
                floats("ssm_norm.weight", &[128]),
            ]);
        }
        all
    }
}

impl Header {
    pub fn read(&self) -> Result<Spec, SpecError> {
        Spec::read(&self.metadata, &self.tensors)
    }

    pub fn tensor(&mut self, name: &str) -> &mut TensorInfo {
        self.tensors.iter_mut().find(|tensor| tensor.name == name).unwrap()
    }
}

/// A machine all of whose memory is usable.
pub fn machine(vram: Option<Bytes>, ram: Bytes) -> Machine {
    let budget = |capacity| Budget { capacity, ..Budget::default() };
    let speed = GpuSpeed {
        bandwidth: Bandwidth(900.0),
        link: Bandwidth(32.0),
        teraflops: 44.0,
        design: Default::default(),
    };
    let gpu = |size| Gpu {
        name: "GPU".to_owned(),
        uuid: None,
        device: None,
        memory: budget(size),
        speed,
        backend: Backend::Cuda,
        site: Site::Slot,
        api: Some(Api::Cuda),
    };
    let threads = NonZeroUsize::new(8).unwrap();
    Machine {
        gpus: vram.map(gpu).into_iter().collect(),
        host: Host {
            memory: budget(ram),
            bandwidth: Bandwidth(90.0),
            threads,
            efficiency_cores: 0,
            is_apple: false,
            driver_model: Default::default(),
        },
        calibrations: Vec::new(),
    }
}

/// A GPU of this size, and RAM to spare.
pub fn with_gpu(vram: Bytes) -> Machine {
    machine(Some(vram), Bytes::gib(128))
}

/// GPUs of these sizes in GiB, and RAM to spare.
pub fn with_gpus(sizes: &[u64]) -> Machine {
    let gpus = sizes.iter().flat_map(|&gib| with_gpu(Bytes::gib(gib)).gpus).collect();
    Machine { gpus, ..machine(None, Bytes::gib(128)) }
}

pub fn for_llama_cpp(tokens: u32) -> PlanRequest {
    PlanRequest { engine: Some(EngineKind::LlamaCpp), ..context(tokens) }
}

pub fn context(tokens: u32) -> PlanRequest {
    PlanRequest { context: Some(Tokens(tokens)), ..PlanRequest::default() }
}
