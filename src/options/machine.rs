//! The options that describe a machine.

use std::num::NonZeroUsize;

use anyhow::Result;
use lodger::parse_threads;
use lodger_hardware_db::{Description, GpuChoice, Os};
use lodger_planner::units::{exact_size, parse_size};
use lodger_planner::{Api, Bandwidth, Bytes};

use super::backend::Backend;
use super::given::{Given, given};

/// What is not given is probed.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Machine")]
pub struct MachineArgs {
    /// A GPU that `lodger gpus` lists, or NAME@HOST:PORT; repeat it, or join names with +, for several; `none` for the CPU
    #[arg(long, value_name = "NAME")]
    gpu: Vec<String>,

    /// How lodger's engine reaches the GPU: auto, cuda or vulkan
    #[arg(long, value_name = "NAME", default_value = "auto")]
    backend: Backend,

    /// The GPU's size, such as 16GiB; for a real GPU, a cap; for a Mac, the GPU's limit
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    vram: Option<Bytes>,

    /// The installed RAM, such as 32GiB
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    ram: Option<Bytes>,

    /// The RAM's speed, such as DDR5-6000x2 or 80GB/s
    #[arg(long, value_name = "SPEED")]
    ram_speed: Option<Bandwidth>,

    /// The system: linux, windows or macos
    #[arg(long, value_name = "OS")]
    os: Option<Os>,

    /// VRAM to leave free [default: 512MiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    reserve: Option<Bytes>,

    /// CPU threads [default: one for each physical core]
    #[arg(long, value_name = "N", value_parser = parse_threads)]
    threads: Option<NonZeroUsize>,
}

impl MachineArgs {
    /// What these options say about the machine.
    pub fn description(&self) -> Result<Description> {
        let gpu = GpuChoice::parse(&self.gpu)?;
        let Self { backend: Backend(backend), vram, ram, ram_speed, os, reserve, threads, .. } =
            *self;
        Ok(Description { gpu, backend, vram, ram, ram_speed, os, reserve, threads })
    }

    /// The options that were given, to be typed again.
    pub fn given(&self) -> Given {
        let gpus = self.gpu.iter().map(|name| ("--gpu", Some(name.clone())));
        let others = [
            ("--backend", self.backend.0.map(Api::word)),
            ("--vram", self.vram.map(exact_size)),
            ("--ram", self.ram.map(exact_size)),
            ("--ram-speed", self.ram_speed.map(|rate| format!("{}GB/s", rate.0))),
            ("--os", self.os.map(|os| os.to_string())),
            ("--reserve", self.reserve.map(exact_size)),
            ("--threads", self.threads.map(|count| count.to_string())),
        ];
        given(gpus.chain(others))
    }
}
