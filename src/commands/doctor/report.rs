//! The report, in plain lines that survive being pasted.

use std::collections::BTreeMap;
use std::env;

use lodger::{Switches, printable};
use lodger_hardware_db::{GPU_VARIABLES, Probe, SYSROOT, SeenGpu, about};
use lodger_planner::Bytes;
use lodger_runtime::{Api, Isa};
use serde::{Serialize, Serializer};

use super::gpus::{Check, Gpu, PINNED};
use crate::commands::gpus::{anonymous_json, present_line};
use crate::report::screen;

/// The variables that change how a GPU is driven, or the CPU's kernels.
const SETTINGS: [&str; 8] = [
    Switches::disable(Api::Cuda),
    Switches::disable(Api::Vulkan),
    Switches::SELF_CHECK,
    Switches::CPU,
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_MODULE_LOADING",
    "CUDA_CACHE_DISABLE",
    "CUDA_FORCE_PTX_JIT",
];
/// Those that hold paths, and so a user's name. The report says only that they are set.
const PATHS: [&str; 7] = [
    "LODGER_HOME",
    SYSROOT,
    "CUDA_CACHE_PATH",
    "CUDA_MPS_PIPE_DIRECTORY",
    "VK_DRIVER_FILES",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
];
const UNKNOWN: &str = "unknown";

/// All that is printed. Nothing in it may identify a person.
#[derive(Serialize)]
pub struct Report {
    version: &'static str,
    kernels: String,
    shaders: String,
    os: String,
    cpu: Option<String>,
    architecture: &'static str,
    instruction_set: String,
    cores: usize,
    efficiency_cores: usize,
    ram: Option<Bytes>,
    ram_free: Option<Bytes>,
    driver: Option<String>,
    cuda: Option<String>,
    variables: BTreeMap<&'static str, String>,
    /// The GPUs that plans see, of every maker.
    #[serde(serialize_with = "anonymously")]
    present: Vec<SeenGpu>,
    /// Why they see none.
    none_present: Option<String>,
    #[serde(rename = "cards")]
    pub gpus: Vec<Gpu>,
    /// Why there are no GPUs.
    #[serde(rename = "no_card")]
    no_gpu: Option<String>,
}

impl Report {
    pub fn of(isa: Isa, probe: Probe, gpus: Vec<Gpu>, no_gpu: Option<String>) -> Self {
        let Probe { os, ram, cores, efficiency_cores, gpus: present, .. } = probe;
        let value = |name| Some((name, env::var_os(name)?.to_string_lossy().into_owned()));
        let presence = |name| env::var_os(name).map(|_| (name, "(set)".to_owned()));
        let variables =
            SETTINGS.into_iter().chain(GPU_VARIABLES).map(value).chain(PATHS.map(presence));
        Self {
            version: env!("CARGO_PKG_VERSION"),
            kernels: lodger_runtime::kernels_hash(Api::Cuda),
            shaders: lodger_runtime::kernels_hash(Api::Vulkan),
            os: about::system().unwrap_or(os.to_string()),
            cpu: about::processor(),
            architecture: env::consts::ARCH,
            instruction_set: isa.to_string(),
            cores: cores.get(),
            efficiency_cores,
            ram: ram.map(|ram| ram.capacity),
            ram_free: ram.map(|ram| ram.usable()),
            driver: about::nvidia_driver(),
            cuda: lodger_runtime::cuda_version(),
            variables: variables.flatten().collect(),
            none_present: present.clone().err(),
            present: present.unwrap_or_default(),
            gpus,
            no_gpu,
        }
    }

    pub fn text(&self) -> String {
        let Self { version, kernels, shaders, architecture, instruction_set, cores, .. } = self;
        let cpu = self.cpu.as_deref().unwrap_or(UNKNOWN);
        let slow = match self.efficiency_cores {
            0 => String::new(),
            count => format!(" ({count} efficiency cores)"),
        };
        let driver = match (&self.driver, &self.cuda) {
            (None, None) => "none for CUDA".to_owned(),
            (version, cuda) => {
                let [version, cuda] = [version, cuda].map(|it| it.as_deref().unwrap_or(UNKNOWN));
                format!("{version}, for CUDA {cuda}")
            }
        };
        let mut lines = vec![
            line("lodger", format!("{version}, kernels {kernels}, shaders {shaders}")),
            line("System", &self.os),
            line("CPU", format!("{cpu}; {cores} cores{slow}, {architecture}, {instruction_set}")),
            line("RAM", memory(self.ram, self.ram_free)),
            line("Driver", driver),
        ];
        let variable = |(name, value)| line("Variable", format!("{name}={value}"));
        lines.extend(self.variables.iter().map(variable));
        lines.extend(self.present.iter().map(|gpu| line("Found", present_line(gpu))));
        lines.extend(self.none_present.iter().map(|reason| line("Found", reason)));
        let no_gpu = |reason| match self.present.is_empty() {
            true => line("GPU", format!("none: {reason}; models run on the CPU")),
            false => line(
                "GPU",
                format!("none for lodger's engine: {reason}; `lodger flags` plans for llama.cpp"),
            ),
        };
        lines.extend(self.no_gpu.iter().map(no_gpu));
        lines.extend(self.gpus.iter().flat_map(Gpu::lines));
        lines.join("\n")
    }
}

impl Gpu {
    fn lines(&self) -> Vec<String> {
        let pinning = match &self.pinning_refused {
            None => format!("works, for {PINNED}"),
            Some(reason) => format!("refused, so copies are slower ({reason})"),
        };
        let mut lines = vec![
            String::new(),
            line("GPU", &self.name),
            line("Back end", format!("{}, {}", self.backend, self.driver)),
            line("Memory", memory(Some(self.total), self.free)),
            line("Pinning", pinning),
        ];
        lines.extend(self.checks.iter().map(|check| line("Check", check.text())));
        lines.extend(
            self.unchecked.iter().map(|reason| line("Check", format!("not run: {reason}"))),
        );
        lines.extend(self.warnings.iter().map(|warning| line("Warning", warning)));
        lines
    }
}

impl Check {
    fn text(&self) -> String {
        let result = match (&self.failure, self.deviation.unwrap_or_default()) {
            (Some(failure), _) => format!("FAILED: {failure}"),
            (None, deviation) => format!("passed; the long pass is {:.3}% off", 100.0 * deviation),
        };
        format!("{:4} weights, {:4} KV: {result}", self.weights, self.kv)
    }
}

fn anonymously<S: Serializer>(gpus: &[SeenGpu], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(gpus.iter().map(anonymous_json))
}

fn line(label: &str, text: impl AsRef<str>) -> String {
    screen::labelled(&format!("{label:10}"), &printable(text.as_ref()))
}

fn memory(total: Option<Bytes>, free: Option<Bytes>) -> String {
    let [total, free] = [total, free].map(|size| size.map_or(UNKNOWN.into(), |it| it.to_string()));
    format!("{total}, {free} free")
}
