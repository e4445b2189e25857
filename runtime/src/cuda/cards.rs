//! Finding the cards that the CUDA driver offers.

// The driver's queries are C calls, on handles that it has just returned.
#![allow(unsafe_code)]

use std::sync::Arc;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use cudarc::driver::{CudaContext, DriverError, result};
use lodger_gguf::Bytes;

use super::driver::{Doing, describe};
use super::launchers::{MODULES, TENSOR_MODULES};
use crate::Error;
use crate::fingerprint::fingerprint;

/// The PTX is generated for this compute capability, by the CUDA release of this version number.
const OLDEST_CARD: (i32, i32) = (7, 5);
const OLDEST_DRIVER: i32 = 12_000;

/// A card, by the CUDA driver's numbering.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CardId(pub(super) usize);

/// A card that lodger can run on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CardInfo {
    /// What to load a model on.
    pub id: CardId,
    /// Its name, as the driver gives it.
    pub name: String,
    /// Its UUID, as NVML and nvidia-smi spell it.
    pub uuid: String,
    /// All of its memory.
    pub total: Bytes,
}

/// Why no card can be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoCard {
    /// The driver's library is not installed.
    #[error("no NVIDIA driver was found")]
    NoDriver,
    /// The library that was found is a toolkit's link stub.
    #[error("the CUDA library here is a stub, not a driver")]
    Stub,
    /// The driver predates the PTX.
    #[error("the NVIDIA driver is older than version 525")]
    OldDriver,
    /// There is no card, or all are hidden.
    #[error("the NVIDIA driver sees no card")]
    NoDevice,
    /// The card predates the PTX.
    #[error("the {0} is older than the GTX 16 and RTX 20 series")]
    OldCard(String),
    /// The driver did not start.
    #[error("the NVIDIA driver failed to start ({0})")]
    Failed(String),
}

impl From<DriverError> for NoCard {
    fn from(error: DriverError) -> Self {
        match error.0 {
            CUresult::CUDA_ERROR_NO_DEVICE => Self::NoDevice,
            CUresult::CUDA_ERROR_STUB_LIBRARY => Self::Stub,
            _ => Self::Failed(describe(error)),
        }
    }
}

/// A card with a context, which engines share while this is kept: making one takes a moment.
/// A failed kernel spoils the context until nobody keeps it.
pub struct OpenCard(Arc<CudaContext>);

impl CardId {
    /// Makes a context on the card, or joins the one that there is.
    pub fn open(self) -> Result<OpenCard, Error> {
        self.context().map(OpenCard).doing("opening the card")
    }

    /// With cudarc's tracking on, a first stream would wait for the whole context, which spoils a
    /// graph that another engine is capturing.
    pub(super) fn context(self) -> Result<Arc<CudaContext>, DriverError> {
        // SAFETY: tracking guards only cudarc's own buffers, and none is ever made.
        CudaContext::new(self.0).inspect(|context| unsafe { context.disable_event_tracking() })
    }

    /// Some Turing cards have none. They accept the instructions, and run them slowly.
    pub(super) fn has_tensor_cores(self) -> Result<bool, Error> {
        let name = result::device::get(self.0 as i32).and_then(result::device::get_name);
        Ok(!lacks_tensor_cores(&name.doing("opening the card")?))
    }

    /// The memory that is free once a context has taken its share.
    pub fn free_memory(self) -> Result<Bytes, Error> {
        self.open()?.free_memory()
    }
}

fn lacks_tensor_cores(name: &str) -> bool {
    const MODELS: [&str; 9] =
        ["MX450", "MX550", "T400", "T500", "T550", "T600", "T1000", "T1200", "T2000"];
    name.contains("GTX 16") || name.split(' ').any(|word| MODELS.contains(&word))
}

impl OpenCard {
    /// The memory that the driver has left to give.
    pub fn free_memory(&self) -> Result<Bytes, Error> {
        let asked = self.0.bind_to_thread().and_then(|()| result::mem_get_info());
        Ok(Bytes(asked.doing("asking for the card's free memory")?.0 as u64))
    }

    /// Pins this much RAM, and lets it go again.
    pub fn try_pinning(&self, size: Bytes) -> Result<(), Error> {
        // SAFETY: the memory is freed at once, and never touched.
        let pin = |()| unsafe { result::free_host(result::malloc_host(size.0 as usize, 0)?) };
        self.0.bind_to_thread().and_then(pin).doing("pinning RAM")
    }
}

/// The newest CUDA release that the driver supports, such as `13.0`, if there is a driver.
pub fn cuda_version() -> Option<String> {
    driver_version().ok().map(|version| format!("{}.{}", version / 1000, version % 1000 / 10))
}

/// Names this build of the kernels: the start of their PTX's SHA-256.
pub fn kernels_hash() -> String {
    fingerprint(MODULES.iter().chain(&TENSOR_MODULES))
}

fn driver_version() -> Result<i32, NoCard> {
    // SAFETY: this only opens the driver's library. Without it, any other call would panic.
    if !unsafe { sys::is_culib_present() } {
        return Err(NoCard::NoDriver);
    }
    let mut version = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result()?;
    Ok(version)
}

/// The usable cards, of which there is at least one, in the driver's order. No context is made.
pub fn cards() -> Result<Vec<CardInfo>, NoCard> {
    let (version, count) = (driver_version()?, CudaContext::device_count()?);
    if version < OLDEST_DRIVER {
        return Err(NoCard::OldDriver);
    }
    let (mut usable, mut refusal) = (Vec::new(), NoCard::NoDevice);
    for ordinal in 0..count {
        match describe_card(ordinal) {
            Ok(card) => usable.push(card),
            Err(reason) => refusal = reason,
        }
    }
    if usable.is_empty() { Err(refusal) } else { Ok(usable) }
}

fn describe_card(ordinal: i32) -> Result<CardInfo, NoCard> {
    let device = result::device::get(ordinal)?;
    let name = result::device::get_name(device)?;
    // SAFETY: `device` came from the driver.
    let (major, minor, total) = unsafe {
        (
            result::device::get_attribute(
                device,
                Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
            )?,
            result::device::get_attribute(
                device,
                Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            )?,
            result::device::total_mem(device)?,
        )
    };
    if (major, minor) < OLDEST_CARD {
        return Err(NoCard::OldCard(name));
    }
    let hex = format!(
        "{:032x}",
        u128::from_be_bytes(bytemuck::cast(result::device::get_uuid(device)?.bytes))
    );
    let uuid = format!(
        "GPU-{}-{}-{}-{}-{}",
        &hex[..8],
        &hex[8..12],
        &hex[12..16],
        &hex[16..20],
        &hex[20..]
    );
    Ok(CardInfo { id: CardId(ordinal as usize), name, uuid, total: Bytes(total as u64) })
}

#[test]
fn small_turing_cards_are_told_from_those_with_tensor_cores() {
    let without =
        ["NVIDIA GeForce GTX 1660 SUPER", "NVIDIA T400 4GB", "Quadro T2000 with Max-Q Design"];
    let with = ["Tesla T4", "Quadro RTX 4000", "NVIDIA GeForce RTX 2060", "NVIDIA GeForce MX570"];
    assert_eq!(
        (without.map(lacks_tensor_cores), with.map(lacks_tensor_cores)),
        ([true; 3], [false; 4])
    );
}
