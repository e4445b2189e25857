//! Runs scraps of PTX, and reruns tests in processes of their own.

use std::process::{self, Command};
use std::sync::Arc;
use std::{env, fs, thread};

use cudarc::driver::sys::CUresult;
use cudarc::driver::{
    CudaContext, CudaFunction, CudaStream, DriverError, LaunchConfig, PushKernelArg,
};

pub const HEADER: &str = ".version 8.0\n.target sm_75\n.address_size 64\n";

pub const SCHEDULES: [&str; 3] = ["lazy", "others-first", "eager"];

pub fn context() -> Arc<CudaContext> {
    cuda_sim::testing::load_into_this_process();
    let context = CudaContext::new(0).unwrap();
    // SAFETY: tests order their streams themselves, or fail to on purpose.
    unsafe { context.disable_event_tracking() };
    context
}

pub fn stream() -> Arc<CudaStream> {
    context().new_stream().unwrap()
}

pub fn code<T>(result: Result<T, DriverError>) -> CUresult {
    result.map_or_else(|error| error.0, |_| CUresult::CUDA_SUCCESS)
}

/// The kernel `test` of a module, given without its header.
pub fn load(stream: &CudaStream, module: &str) -> Result<CudaFunction, DriverError> {
    stream.context().load_module(format!("{HEADER}{module}").into())?.load_function("test")
}

/// A kernel around `body`, with registers `p`, `h`, `r` and `x` of 1, 16, 32 and 64 bits. It starts
/// with the buffer in `data`, the thread's number in `tid`, and in `own` the address of word `tid`.
pub fn kernel(body: &str) -> String {
    format!(
        ".visible .entry test(.param .u64 buffer) {{
            .reg .pred p<5>; .reg .b16 h<5>; .reg .b32 r<9>, tid; .reg .b64 x<9>, data, own;
            ld.param.u64 data, [buffer];
            mov.u32 tid, %tid.x;
            mad.wide.u32 own, tid, 4, data;
            {body}
        }}"
    )
}

pub fn shape(blocks: u32, threads: u32) -> LaunchConfig {
    LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (threads, 1, 1), shared_mem_bytes: 0 }
}

/// Runs a module's kernel on a copy of `words`, and returns what it made of them.
pub fn launch(module: &str, shape: LaunchConfig, words: &[u32]) -> Result<Vec<u32>, DriverError> {
    let stream = stream();
    let function = load(&stream, module)?;
    let mut buffer = stream.clone_htod(words)?;
    // SAFETY: the kernel takes one pointer, and the stand-in checks what is done with it.
    unsafe { stream.launch_builder(&function).arg(&mut buffer).launch(shape) }?;
    stream.clone_dtoh(&buffer)
}

/// The value of `r0` in each thread of one block, after `body`.
pub fn per_thread(threads: u32, body: &str) -> Vec<u32> {
    let module = kernel(&format!("{body} st.global.u32 [own], r0;"));
    launch(&module, shape(1, threads), &vec![0; threads as usize]).unwrap()
}

/// The result of `instruction` for each set of inputs. Input `n` is in `pn`, `hn`, `rn` and `xn`,
/// counting from 1, and the result goes to register 0 of any width.
pub fn evaluate(instruction: &str, inputs: &[[u64; 4]]) -> Vec<u64> {
    let load = |n: usize| {
        let offset = 8 * (n - 1);
        format!(
            "ld.global.u64 x{n}, [own+{offset}]; cvt.u32.u64 r{n}, x{n}; cvt.u16.u64 h{n}, x{n};
             setp.ne.u64 p{n}, x{n}, 0;"
        )
    };
    let widen = match ["p0", "h0", "r0"].into_iter().find(|&name| instruction.contains(name)) {
        Some("p0") => "selp.u64 x0, 1, 0, p0;",
        Some("h0") => "cvt.u64.u16 x0, h0;",
        Some("r0") => "cvt.u64.u32 x0, r0;",
        _ => "",
    };
    let loads: String = (1..=4).map(load).collect();
    let module = kernel(&format!(
        "mov.u32 r8, %ctaid.x; mad.lo.u32 r8, r8, 32, tid; mad.wide.u32 own, r8, 32, data;
         setp.ge.u32 p0, r8, {}; @p0 ret;
         {loads} {instruction}; {widen} st.global.u64 [own], x0;",
        inputs.len()
    ));
    let words: Vec<u32> =
        inputs.iter().flatten().flat_map(|&bits| [bits as u32, (bits >> 32) as u32]).collect();
    let words = launch(&module, shape(inputs.len().div_ceil(32) as u32, 32), &words).unwrap();
    words.chunks(8).map(|words| u64::from(words[1]) << 32 | u64::from(words[0])).collect()
}

/// Checks rows of an instruction, its inputs and its result.
pub fn check(cases: &[(&str, &[u64], u64)]) {
    let mut wrong = String::new();
    for &(instruction, inputs, expected) in cases {
        let inputs = std::array::from_fn(|index| inputs.get(index).copied().unwrap_or(0));
        let found = evaluate(instruction, &[inputs])[0];
        if found != expected {
            wrong += &format!("{instruction} of {inputs:x?}: {found:#x}, not {expected:#x}\n");
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

/// What a process left behind.
pub struct Finished {
    pub stderr: String,
    pub report: serde_json::Value,
}

/// Runs `body` in a new process with these variables, for a GPU of its own. The process reruns
/// the calling test, so every call in one test must pass the same body.
pub fn in_child(variables: &[(&str, &str)], body: impl FnOnce()) -> Finished {
    const MARKER: &str = "CUDA_SIM_TEST_CHILD";
    const REACHED_THE_END: i32 = 42;
    if env::var_os(MARKER).is_some() {
        body();
        process::exit(REACHED_THE_END);
    }

    let folder = tempfile::tempdir().unwrap();
    let report = folder.path().join("report.json");
    let output = Command::new(env::current_exe().unwrap())
        .args([thread::current().name().unwrap(), "--exact", "--nocapture"])
        .env_clear()
        .env(MARKER, "1")
        .env("CUDA_SIM_REPORT", &report)
        .env("LD_LIBRARY_PATH", cuda_sim::testing::library_dir())
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(REACHED_THE_END), "{stderr}");
    let report = fs::read(report).map(|bytes| serde_json::from_slice(&bytes).unwrap());
    Finished { stderr, report: report.unwrap_or_default() }
}

/// For each of the [`SCHEDULES`], whether `answer` misses the `right` one in a process of its own.
pub fn wrong_by_schedule(answer: impl Fn() -> u32, right: u32) -> [bool; 3] {
    SCHEDULES.map(|schedule| {
        let run = || eprint!("{}", answer());
        in_child(&[("CUDA_SIM_SCHEDULE", schedule)], run).stderr != right.to_string()
    })
}

impl Finished {
    #[track_caller]
    pub fn assert_said(&self, parts: &[&str]) {
        for part in parts {
            assert!(self.stderr.contains(part), "`{part}` is missing from:\n{}", self.stderr);
        }
    }
}
