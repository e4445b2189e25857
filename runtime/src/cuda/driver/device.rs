//! What the driver says of a GPU, without a context.

// The queries are C calls.
#![allow(unsafe_code)]

use lodger_gguf::Bytes;

use super::api::{self, DriverError, out};

/// Some of `CUdevice_attribute`.
#[derive(Clone, Copy)]
pub enum Attribute {
    Multiprocessors = 16,
    MapsHostMemory = 19,
    MemoryKilohertz = 36,
    MemoryBusBits = 37,
    CapabilityMajor = 75,
    CapabilityMinor = 76,
    /// Zero under Windows' driver model, in WSL too.
    ConcurrentManagedAccess = 89,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Device(pub(super) i32);

/// The newest CUDA release that the driver supports, such as 12000.
pub fn version() -> Result<i32, DriverError> {
    // SAFETY: it only writes its result.
    out(0, |version| unsafe { api::cuDriverGetVersion(version) })
}

impl Device {
    /// Starts the driver, and says how many GPUs it sees.
    pub fn count() -> Result<usize, DriverError> {
        // SAFETY: it only writes its result.
        unsafe { api::cuInit(0).and_then(|()| out(0, |count| api::cuDeviceGetCount(count))) }
            .map(|count| count as usize)
    }

    pub fn new(ordinal: usize) -> Result<Self, DriverError> {
        // SAFETY: it only writes its result.
        out(0, |device| unsafe { api::cuDeviceGet(device, ordinal as i32) }).map(Self)
    }

    pub fn name(self) -> Result<String, DriverError> {
        let mut name = [0; 256];
        // SAFETY: it only writes its result.
        unsafe { api::cuDeviceGetName(name.as_mut_ptr(), name.len() as i32, self.0) }?;
        Ok(String::from_utf8_lossy(name.split(|&byte| byte == 0).next().unwrap_or_default())
            .into_owned())
    }

    pub fn uuid(self) -> Result<u128, DriverError> {
        // SAFETY: it only writes its result.
        out([0; 16], |uuid| unsafe { api::cuDeviceGetUuid_v2(uuid, self.0) })
            .map(u128::from_be_bytes)
    }

    pub fn total_memory(self) -> Result<Bytes, DriverError> {
        // SAFETY: it only writes its result.
        out(0, |bytes| unsafe { api::cuDeviceTotalMem_v2(bytes, self.0) })
            .map(|bytes| Bytes(bytes as u64))
    }

    pub fn attribute(self, attribute: Attribute) -> Result<usize, DriverError> {
        // SAFETY: it only writes its result.
        out(0, |value| unsafe { api::cuDeviceGetAttribute(value, attribute as u32, self.0) })
            .map(|value| value as usize)
    }

    /// Its compute capability.
    pub fn capability(self) -> Result<(usize, usize), DriverError> {
        use Attribute::*;
        Ok((self.attribute(CapabilityMajor)?, self.attribute(CapabilityMinor)?))
    }
}
