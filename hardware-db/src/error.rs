//! What can go wrong, in words that name the cause and the way out.

use lodger_planner::{Api, Bytes};

/// Why a description makes no machine.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The name is neither in the catalog nor that of a GPU here.
    #[error(
        "no GPU is known as {name:?}{}; `lodger gpus` lists the names, \
         and any of them with --vram SIZE plans for a GPU of that size",
        if near.is_empty() { String::new() } else { format!(" (similar: {})", near.join(", ")) }
    )]
    UnknownCard {
        /// What was typed.
        name: String,
        /// Known names that look like it.
        near: Vec<String>,
    },
    /// The name is not that of a system.
    #[error("expected linux, windows or macos")]
    UnknownOs,
    /// macOS drives only Apple's own chips.
    #[error("macOS cannot drive that GPU; name an Apple chip, or use --os linux or windows")]
    GpuOnMac,
    /// Apple's chips are planned only for macOS.
    #[error("an Apple chip is planned for macOS; leave out --os")]
    AppleElsewhere,
    /// A GPU and a back end were both named, and the one lacks the other.
    #[error("lodger cannot use the {gpu} through {api}; leave out --backend, or name another GPU")]
    NoSuchBackend {
        /// The GPU's name.
        gpu: String,
        /// The back end.
        api: Api,
    },
    /// Two chips with unified memory were named for one machine.
    #[error("a machine has one chip with unified memory; name another machine's as NAME@HOST:PORT")]
    TwoPools,
    /// `none` was given beside GPUs.
    #[error("--gpu none leaves out every GPU; give it alone")]
    NoneAmongGpus,
    /// There are no GPUs, or too many.
    #[error("a plan takes from 1 to {0} GPUs")]
    GpuCount(usize),
    /// What follows the `@` is no address.
    #[error("{0:?} is not a host and a port; write the GPU as in 3090@192.168.1.20:50052")]
    BadAddress(String),
    /// One server was named twice.
    #[error("{0} is named twice; write equal GPUs behind one server as in 2x3090@{0}")]
    AddressRepeated(String),
    /// A user's own catalog entry cannot be read.
    #[error("{0}")]
    BadCard(String),
    /// A GPU that is here says nothing of its memory, and is not in the catalog.
    #[error("the {0} does not report its memory; give its size with --vram, or use --gpu none")]
    VramUnknown(String),
    /// A memory was given the size zero.
    #[error("{0} cannot be 0; give a size such as 16GiB")]
    NoMemory(&'static str),
    /// The headroom is the whole GPU.
    #[error(
        "--reserve {reserve} leaves nothing of a GPU of {capacity}; \
         a bare number means GiB, so write smaller sizes as 512MiB"
    )]
    ReserveTooLarge {
        /// What was asked for.
        reserve: Bytes,
        /// The size of the GPU.
        capacity: Bytes,
    },
    /// The system would not say how much RAM there is.
    #[error("cannot read this machine's RAM; give its size with --ram")]
    RamUnknown,
}
