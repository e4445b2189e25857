//! VRAM, pinned RAM and imported pages from the driver. Each has an allocation to itself.

// The driver's allocations are C calls.
#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::sync::Arc;

use ash::ext::external_memory_host;
use ash::prelude::VkResult;
use ash::vk::{self, MemoryPropertyFlags as Kind};
use lodger_gguf::Bytes;

use super::context::{Context, Place, failure, lock};
use crate::offload::{Address, HostMemory, Release, Span, Stream, Vram};
use crate::{Error, Result};

const HOST_PAGES: vk::ExternalMemoryHandleTypeFlags =
    vk::ExternalMemoryHandleTypeFlags::HOST_ALLOCATION_EXT;

/// Its owner must outwait the GPU's use of it.
struct Buffer {
    context: Arc<Context>,
    handle: vk::Buffer,
    memory: vk::DeviceMemory,
    address: Address,
    place: Option<Place>,
}

impl Buffer {
    /// One in the first of these `types` of memory that suits it and has room. With `pages`, it is those.
    ///
    /// # Safety
    /// Any `pages` are aligned as the adapter wants, and outlive it.
    unsafe fn new(
        context: &Arc<Context>,
        size: Bytes,
        types: impl Iterator<Item = usize>,
        pages: Option<*const u8>,
    ) -> VkResult<Self> {
        use vk::BufferUsageFlags as Use;
        let device = &context.device;
        let families = [Stream::Compute, Stream::Copy].map(|stream| context.queue(stream).0);
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(HOST_PAGES);
        let mut info = vk::BufferCreateInfo::default().size(size.0).usage(
            Use::STORAGE_BUFFER
                | Use::SHADER_DEVICE_ADDRESS
                | Use::TRANSFER_SRC
                | Use::TRANSFER_DST,
        );
        if families[0] != families[1] {
            info = info.sharing_mode(vk::SharingMode::CONCURRENT).queue_family_indices(&families);
        }
        if pages.is_some() {
            info = info.push_next(&mut external);
        }
        // SAFETY: the structures are complete, and `drop` takes a buffer without memory too.
        unsafe {
            let (handle, context) = (device.create_buffer(&info, None)?, Arc::clone(context));
            let (memory, address, place) = Default::default();
            let mut buffer = Self { context, handle, memory, address, place };
            let needs = device.get_buffer_memory_requirements(handle);
            let mut allocated = Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY);
            for number in types.filter(|number| needs.memory_type_bits >> number & 1 == 1) {
                let mut flags = vk::MemoryAllocateFlagsInfo::default()
                    .flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
                let mut import =
                    vk::ImportMemoryHostPointerInfoEXT::default().handle_type(HOST_PAGES);
                let mut info = vk::MemoryAllocateInfo::default()
                    .allocation_size(needs.size)
                    .memory_type_index(number as u32)
                    .push_next(&mut flags);
                if let Some(pages) = pages {
                    import = import.host_pointer(pages.cast_mut().cast());
                    info = info.push_next(&mut import);
                }
                allocated = allocated.or_else(|_| device.allocate_memory(&info, None));
            }
            buffer.memory = allocated?;
            device.bind_buffer_memory(handle, buffer.memory, 0)?;
            let info = vk::BufferDeviceAddressInfo::default().buffer(handle);
            buffer.address = Address(device.get_buffer_device_address(&info));
            Ok(buffer)
        }
    }

    /// Lets copies find it at `place`, for as long as the result is kept.
    fn known_at(mut self, place: Place) -> Release {
        lock(&self.context.buffers).insert(place, self.handle);
        self.place = Some(place);
        Release::by(move || drop(self))
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(place) = self.place {
            lock(&self.context.buffers).remove(&place);
        }
        // SAFETY: its owner has outwaited the GPU.
        unsafe {
            self.context.device.destroy_buffer(self.handle, None);
            self.context.device.free_memory(self.memory, None);
        }
    }
}

/// The buffer that has `place`, and how far into it that is.
pub fn locate(context: &Context, place: Place) -> Result<(vk::Buffer, u64)> {
    match (lock(&context.buffers).range(..=place).next_back(), place) {
        (Some((Place::Gpu(start), &buffer)), Place::Gpu(at))
        | (Some((Place::Host(start), &buffer)), Place::Host(at)) => Ok((buffer, at - start)),
        _ => Err(Error::Misuse("a copy names memory that the GPU does not have")),
    }
}

fn ensure_allowed(context: &Context, size: Bytes) -> Result<()> {
    match context.adapter.largest_allocation {
        most if size <= most => Ok(()),
        most => Err(failure(
            "allocating memory",
            format!(
                "a buffer of {size} is over the driver's limit of {most}, so lower --ctx or --batch"
            ),
        )),
    }
}

pub fn allocate(context: &Arc<Context>, size: Bytes) -> Result<Vram> {
    if size == Bytes::ZERO {
        return Ok(Vram::default());
    }
    ensure_allowed(context, size)?;
    let (types, heaps) = context.adapter.memory(context.loader);
    let mut suited = plain_types(&types, Kind::empty());
    suited.retain(|&number| {
        let heap = &heaps[types[number].heap_index as usize];
        heap.holds_model && size <= heap.size
    });
    suited.sort_by_key(|&number| !types[number].property_flags.contains(Kind::DEVICE_LOCAL));
    // SAFETY: it has no pages.
    let buffer = match unsafe { Buffer::new(context, size, suited.into_iter(), None) } {
        Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY | vk::Result::ERROR_OUT_OF_HOST_MEMORY) => {
            return Err(Error::OutOfVram(size));
        }
        allocated => context.check("allocating VRAM", allocated)?,
    };
    let span = Span { address: buffer.address, bytes: size.0 as usize };
    Ok(Vram { span, _release: buffer.known_at(Place::Gpu(span.address.0)) })
}

/// Zeroed and pinned RAM.
pub fn allocate_host(context: &Arc<Context>, size: Bytes, is_mapped: bool) -> Result<HostMemory> {
    ensure_allowed(context, size)?;
    let (types, _) = context.adapter.memory(context.loader);
    let mut suited = plain_types(&types, Kind::HOST_VISIBLE | Kind::HOST_COHERENT);
    // Memory that is not cached is very slow to read.
    suited.sort_by_key(|&number| {
        let has = |kind| types[number].property_flags.contains(kind);
        (!has(Kind::HOST_CACHED), has(Kind::DEVICE_LOCAL))
    });
    // SAFETY: it has no pages. The mapping is checked, then initialised, and lasts as long as the memory.
    unsafe {
        let buffer = Buffer::new(context, size, suited.into_iter(), None);
        let buffer = context.check("pinning RAM", buffer)?;
        let start =
            context.device.map_memory(buffer.memory, 0, size.0, vk::MemoryMapFlags::empty());
        let start = context.check("pinning RAM", start)?;
        let first = NonNull::new(start.cast::<u8>()).ok_or(Error::OutOfRam(size))?;
        first.write_bytes(0, size.0 as usize);
        let (bytes, mapped) = (
            NonNull::slice_from_raw_parts(first, size.0 as usize),
            is_mapped.then_some(buffer.address),
        );
        Ok(HostMemory::new(bytes, mapped, buffer.known_at(Place::of(bytes.as_ptr()))))
    }
}

/// # Safety
/// As for [`Queue::import`](crate::gpu::Queue::import).
pub unsafe fn import(context: &Arc<Context>, bytes: *const [u8]) -> Option<Vram> {
    let alignment = context.adapter.import_alignment?;
    let skew = bytes.addr() % alignment;
    let pages = bytes.cast::<u8>().wrapping_sub(skew);
    let size = Bytes((skew + bytes.len()).next_multiple_of(alignment) as u64);
    ensure_allowed(context, size).ok()?;
    let calls = external_memory_host::Device::new(&context.loader.instance, &context.device);
    let (mut allowed, ask) = (
        vk::MemoryHostPointerPropertiesEXT::default(),
        calls.fp().get_memory_host_pointer_properties_ext,
    );
    // SAFETY: the caller's promise. A driver refuses pages that are not mapped.
    let buffer = unsafe {
        ask(calls.device(), HOST_PAGES, pages.cast(), &mut allowed).result().ok()?;
        let types = (0..vk::MAX_MEMORY_TYPES).filter(|it| allowed.memory_type_bits >> it & 1 == 1);
        Buffer::new(context, size, types, Some(pages)).ok()?
    };
    let span = Span { address: buffer.address.after::<u8>(skew), bytes: bytes.len() };
    Some(Vram { span, _release: Release::by(move || drop(buffer)) })
}

/// The numbers of the `types` that are at least of this `kind`, and need no feature.
fn plain_types(types: &[vk::MemoryType], kind: Kind) -> Vec<usize> {
    let plain = Kind::DEVICE_LOCAL | Kind::HOST_VISIBLE | Kind::HOST_COHERENT | Kind::HOST_CACHED;
    let suits = |flags: Kind| flags.contains(kind) && plain.contains(flags);
    (0..types.len()).filter(|&number| suits(types[number].property_flags)).collect()
}
