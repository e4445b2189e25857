//! The failures that `CUDA_SIM_FAULT` asks for. They are silent, as a GPU's would be.

/// What goes wrong, and when. Calls are numbered from 1, over the life of the process.
#[derive(Default)]
pub struct Faults {
    /// The device allocations that fail.
    pub allocations: Vec<u64>,
    /// Memory that another program holds, unseen by NVML.
    pub taken_bytes: u64,
    /// As on Windows, no allocation is refused, and what lies beyond so many bytes is in RAM.
    pub spills_beyond: Option<u64>,
    /// The client's own memory cannot be pinned.
    pub registering: bool,
    /// The attempt to pin memory from which on all fail.
    pub pins_from: Option<u64>,
    /// The kernels that fault.
    pub kernels: Vec<u64>,
    /// No graph can be instantiated.
    pub graphs: bool,
    /// The mnemonics that give wrong results.
    pub wrong: Vec<String>,
}

impl Faults {
    /// What [`Self::parse`] accepts.
    pub const SYNTAX: &str = "a list, with commas, of alloc:N, taken:MIB, spill:MIB, pin, pin:N, \
        register, kernel:N, graph, wrong:mma, wrong:ldmatrix and wrong:dp4a, where N counts from 1";

    /// Reads the variable's value.
    pub fn parse(list: &str) -> Option<Self> {
        let ordinal = |text: &str| text.parse::<u64>().ok().filter(|&number| number > 0);
        let mib = |text: &str| text.parse::<u64>().ok()?.checked_mul(1 << 20);
        let mut faults = Self::default();
        for fault in list.split_terminator(',') {
            match fault.split_once(':') {
                None if fault == "pin" => faults.pins_from = Some(1),
                None if fault == "register" => faults.registering = true,
                None if fault == "graph" => faults.graphs = true,
                Some(("alloc", number)) => faults.allocations.push(ordinal(number)?),
                Some(("pin", number)) => faults.pins_from = Some(ordinal(number)?),
                Some(("kernel", number)) => faults.kernels.push(ordinal(number)?),
                Some(("taken", size)) => faults.taken_bytes = mib(size)?,
                Some(("spill", size)) => faults.spills_beyond = Some(mib(size)?),
                Some(("wrong", mnemonic @ ("mma" | "ldmatrix" | "dp4a"))) => {
                    faults.wrong.push(mnemonic.to_owned());
                }
                _ => return None,
            }
        }
        Some(faults)
    }
}
