//! Running the built command in a scratch folder.

mod hollow;
mod signal;
#[cfg(target_os = "linux")]
mod stand_ins;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use cuda_sim::testing::LIBRARY_PATH;
use lodger_hardware_db::{GPU_VARIABLES, SYSROOT};
use serde_json::Value;
use tempfile::TempDir;

pub use hollow::Hollow;
pub use signal::Signal;
pub use test_support::*;

/// What the developer's own environment must not decide.
const INHERITED_SETTINGS: [&str; 23] = [
    "NO_COLOR",
    "LODGER_CPU",
    "CUDA_SIM_FAULT",
    "CUDA_SIM_INIT_ERROR",
    "CUDA_SIM_SCHEDULE",
    "CUDA_SIM_COMPUTE_CAPABILITY",
    "LODGER_API_KEY",
    "LODGER_CUDA_DISABLE",
    "LODGER_VULKAN_DISABLE",
    "CUDA_MPS_PIPE_DIRECTORY",
    "CLICOLOR_FORCE",
    "HF_ENDPOINT",
    "HF_HUB_CACHE",
    "HF_TOKEN",
    "HUGGINGFACE_HUB_CACHE",
    "LLAMA_CACHE",
    "OLLAMA_MODELS",
    "XDG_CACHE_HOME",
    "HF_TOKEN_PATH",
    "ALL_PROXY",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
];

/// The command, in a scratch folder that holds the tiny Clover as `model.gguf`.
pub struct Lodger {
    folder: TempDir,
    pub environment: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct Answer {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Lodger {
    /// On a machine with no GPU.
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        fs::copy(fixture("clover-tiny/model.gguf"), folder.path().join("model.gguf")).unwrap();
        let lodger = Self { folder, environment: vec![("CUDA_VISIBLE_DEVICES", String::new())] };
        // Measuring it anew for each test would take most of their time.
        for name in ["home/ram-rate.txt", "home/ram-rate.checked"] {
            lodger.write(name, "40 GB/s");
        }
        lodger
    }

    /// With an emulated GPU of this size, which leaves its counts in `report.json`.
    pub fn with_gpu(mib: u64) -> Self {
        let environment = vec![
            (LIBRARY_PATH, cuda_sim::testing::library_dir().display().to_string()),
            ("CUDA_SIM_VRAM_MIB", mib.to_string()),
            ("CUDA_SIM_REPORT", "report.json".into()),
        ];
        Self { environment, ..Self::new() }
    }

    /// With the real Vulkan driver, if the tests have one. The spy before it is told these `words`,
    /// and leaves its counts in `report.json`.
    pub fn with_spy(words: &str) -> Option<Self> {
        let mut lodger = Self::new();
        lodger.environment.extend([
            ("VULKAN_SPY_LOADER", vulkan_loader()?),
            ("VULKAN_SPY", words.into()),
            ("VULKAN_SPY_REPORT", "report.json".into()),
            ("VK_DRIVER_FILES", std::env::var("VK_DRIVER_FILES").unwrap()),
            ("LD_LIBRARY_PATH", lodger.path("").display().to_string()),
        ]);
        let spy = vulkan_sim::library().with_file_name("libvulkan_spy.so");
        fs::copy(spy, lodger.path("libvulkan.so.1")).unwrap();
        Some(lodger)
    }

    /// On a machine for `place`, with the options that select it.
    pub fn at(place: Place) -> (Self, String) {
        match place {
            Place::Cpu => (Self::new(), "--gpu none".into()),
            Place::Gpu(cached) => match Self::with_spy("card") {
                Some(lodger) => (lodger, format!("--backend vulkan --cached-experts {cached}")),
                None => (Self::with_gpu(4096), format!("--cached-experts {cached}")),
            },
        }
    }

    /// Holds a run to having used `place`: a fallback to the CPU would pass most tests.
    #[track_caller]
    pub fn assert_used(&self, place: Place, printed: &Value, experts: usize) {
        let rate = printed["cache_hit_rate"].as_f64().unwrap();
        let as_expected = match place {
            Place::Cpu | Place::Gpu(0) => rate == 0.0,
            Place::Gpu(cached) if cached < experts => rate > 0.0 && rate < 1.0,
            Place::Gpu(_) => rate == 1.0,
        };
        assert!(as_expected, "{place:?} had a hit rate of {rate}");
        if place != Place::Cpu {
            assert!(read_json(self.path("report.json"))["kernels"].as_u64().unwrap() > 0);
        }
    }

    pub fn with(mut self, variable: &'static str, value: &str) -> Self {
        self.environment.push((variable, value.to_owned()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name.replace('/', std::path::MAIN_SEPARATOR_STR))
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// `arguments` are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_lodger"));
        for name in INHERITED_SETTINGS.into_iter().chain(GPU_VARIABLES).chain(["ROCM_PATH"]) {
            command.env_remove(name).env_remove(name.to_lowercase());
        }
        command.env("LODGER_HOME", self.path("home")).env("HF_HOME", self.path("huggingface"));
        // Other programs keep their models there.
        command.envs(["HOME", "USERPROFILE", "LOCALAPPDATA"].map(|name| (name, self.path("user"))));
        command.env("LODGER_LLAMA_SERVER", "none");
        // The GPUs that the kernel shows are those that a test writes there.
        command.env(SYSROOT, self.path("root"));
        // A real loader finds no driver, under either name of the variable, unless a test gives one.
        command.env("VK_DRIVER_FILES", "none.json").env("VK_ICD_FILENAMES", "none.json");
        // Each test has a fresh home, so each would pay for the self-check and count its launches.
        command.env("HF_HUB_OFFLINE", "1").env("LODGER_SELF_CHECK", "off");
        command.current_dir(&self.folder).envs(self.environment.clone());
        command.args(arguments.split_whitespace());
        command
    }

    pub fn run(&self, arguments: &str) -> Answer {
        self.command(arguments).output().unwrap().into()
    }

    /// With these `words` after the `arguments`, and this on stdin.
    pub fn feed(&self, arguments: &str, words: &[&str], input: impl Into<Vec<u8>>) -> Answer {
        let mut command = assert_cmd::Command::from_std(self.command(arguments));
        command.args(words).write_stdin(input).output().unwrap().into()
    }

    /// `program`, in the command's folder and environment, with its path as `$LODGER`.
    pub fn through(&self, program: &str) -> Command {
        let (plain, mut outer) = (self.command(""), Command::new(program));
        for (name, value) in plain.get_envs() {
            match value {
                Some(value) => outer.env(name, value),
                None => outer.env_remove(name),
            };
        }
        outer.env("LODGER", plain.get_program()).current_dir(&self.folder);
        outer
    }

    /// Runs the command under `script`, which gives it a terminal and merges its output.
    #[cfg(target_os = "linux")]
    pub fn on_a_terminal(&self, columns: u16, arguments: &str, typed: &str) -> Answer {
        let mut script = self.through("script");
        let line = format!("stty cols {columns} rows 50; \"$LODGER\" {arguments}");
        script.env("SHELL", "/bin/sh").env("TERM", "xterm").args(["-qec", &line, "/dev/null"]);
        assert_cmd::Command::from_std(script).write_stdin(typed).output().unwrap().into()
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        self.run(&format!("{arguments} --json")).json()
    }

    /// Every position's logits, and what `eval` printed.
    #[track_caller]
    pub fn logits(&self, arguments: &str, tokens: &[u32]) -> (Vec<f32>, Value) {
        let printed = self.json(&format!(
            "eval {arguments} --ram 8 --logits out.f32 --tokens {}",
            listed(tokens)
        ));
        (read_floats(self.path("out.f32")), printed)
    }
}

pub fn listed(tokens: &[u32]) -> String {
    tokens.iter().map(u32::to_string).collect::<Vec<_>>().join(",")
}

impl From<Output> for Answer {
    fn from(output: Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap(), stdout, stderr }
    }
}

impl Answer {
    #[track_caller]
    pub fn succeeds(&self) {
        assert_eq!(self.code, 0, "{self:?}");
    }

    #[track_caller]
    pub fn refuses(&self, code: i32, words: &[&str]) {
        assert_eq!(self.code, code, "{self:?}");
        // Under --json it is told there too, and nothing else is.
        if !self.stdout.is_empty() {
            assert_eq!(self.json()["error"]["exit_code"], code, "{self:?}");
        }
        assert!(words.iter().all(|word| self.stderr.contains(word)), "{words:?} in {self:?}");
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{self:?}"))
    }
}
