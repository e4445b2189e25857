//! Development tasks, run as `cargo xtask NAME`.

mod clients;
mod committed;
mod compare;
mod decoders;
mod demo;
mod dist;
mod fit_speed;
mod gpu_check;
mod llama_memory;
mod lodger;
mod plan_time;
mod presets;
mod ptx;
mod routing;
mod running;
mod sample;
mod spirv;
mod tools;
mod workspace;

use clap::Parser;

/// Development tasks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Time several clients of a server against one, and against llama-server
    Clients(clients::Options),
    /// Time lodger and llama-bench, or programs like it, alternately on the same files
    Compare(compare::Options),
    /// Build the stand-in CUDA driver, and print the folder to put on LD_LIBRARY_PATH
    CudaSim,
    /// Time drafts against plain decoding, on a real model and on a twin
    Decoders(decoders::Options),
    /// Plan Clover for a 16 GB GPU, then fetch a small real model and ask it a question
    Demo(demo::Options),
    /// Build the archive of a release for this system, and print its path
    Dist(dist::Options),
    /// Fit the speed model's constants to the published measurements
    FitSpeed(fit_speed::Options),
    /// Build a folder that checks lodger on a real GPU, and print its path
    GpuCheck(gpu_check::Options),
    /// Ask llama-server for its memory figures on random cases, and compare lodger's
    LlamaMemory(llama_memory::Options),
    /// Time whole runs of `lodger plan`
    PlanTime,
    /// Compile the CUDA kernels to the PTX that lodger embeds
    Ptx(ptx::Options),
    /// Compare the expert cache's policy with others, on a real model's routing
    Routing(routing::Options),
    /// Compile the Vulkan shaders to the SPIR-V that lodger embeds
    Spirv(spirv::Options),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Clients(options) => clients::run(&options),
        Task::Compare(options) => compare::run(&options),
        Task::CudaSim => workspace::cuda_sim().map(|folder| println!("{folder}")),
        Task::Decoders(options) => decoders::run(&options),
        Task::Demo(options) => demo::run(&options),
        Task::Dist(options) => dist::run(&options),
        Task::FitSpeed(options) => fit_speed::run(&options),
        Task::GpuCheck(options) => gpu_check::run(&options),
        Task::LlamaMemory(options) => llama_memory::run(&options),
        Task::PlanTime => plan_time::run(),
        Task::Ptx(options) => ptx::run(&options),
        Task::Routing(options) => routing::run(&options),
        Task::Spirv(options) => spirv::run(&options),
    }
}
