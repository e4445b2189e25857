//! The driver's own rules: identity, limits, copies and handles.

use std::{ptr, thread};

use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use cudarc::driver::sys::CUresult::*;
use cudarc::driver::{CudaContext, DevicePtr, LaunchConfig, result, sys};
use nvml_wrapper::Nvml;

use crate::harness::{code, context, in_child, load, shape, stream};

const MIB: usize = 1 << 20;

#[test]
fn cuda_and_nvml_find_the_same_gpu_on_the_library_path() {
    in_child(&[("CUDA_SIM_VRAM_MIB", "8192"), ("CUDA_SIM_COMPUTE_CAPABILITY", "12.0")], || {
        let (context, nvml) = (CudaContext::new(0).unwrap(), Nvml::init().unwrap());
        let gpu = nvml.device_by_index(0).unwrap();
        assert_eq!((CudaContext::device_count(), nvml.device_count().unwrap()), (Ok(1), 1));
        assert!(context.name().unwrap().contains("emulated"));
        assert_eq!(context.name().unwrap(), gpu.name().unwrap());

        let uuid = context.uuid().unwrap().bytes.map(|byte| format!("{byte:02x}")).concat();
        assert_eq!(gpu.uuid().unwrap().replace('-', ""), format!("GPU{uuid}"));
        let mut address = [0u8; 13];
        // SAFETY: the buffer has the size given.
        unsafe { sys::cuDeviceGetPCIBusId(address.as_mut_ptr().cast(), 13, 0) }.result().unwrap();
        assert_eq!(&address, b"0000:01:00.0\0");
        assert_eq!(gpu.pci_info().unwrap().bus_id, "00000000:01:00.0");

        let capability = gpu.cuda_compute_capability().unwrap();
        assert_eq!((capability.major, capability.minor), (12, 0));
        assert_eq!(context.compute_capability(), Ok((12, 0)));
        assert_eq!(context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT), Ok(76));

        let _held = context.default_stream().alloc_zeros::<u8>(192 * MIB).unwrap();
        let memory = gpu.memory_info().unwrap();
        assert_eq!((memory.free as usize, memory.total as usize), (8000 * MIB, 8192 * MIB));
        assert_eq!(context.mem_get_info(), Ok((8000 * MIB, 8192 * MIB)));
    });
}

#[test]
fn initialisation_fails_as_asked_or_on_a_bad_setting() {
    let run = || eprintln!("{:?}", CudaContext::device_count());
    for (variable, value, message) in [
        ("CUDA_SIM_INIT_ERROR", "no-device", "CUDA_ERROR_NO_DEVICE"),
        ("CUDA_SIM_INIT_ERROR", "stub-library", "CUDA_ERROR_STUB_LIBRARY"),
        ("CUDA_SIM_INIT_ERROR", "driver-mismatch", "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"),
        ("CUDA_SIM_VRAM_MIB", "16GB", "CUDA_SIM_VRAM_MIB is \"16GB\""),
        ("CUDA_SIM_SCHEDULE", "soon", "must be lazy, others-first or eager"),
        ("CUDA_SIM_FAULT", "pin,alloc:0", "N counts from 1"),
        ("CUDA_SIM_FAULT", "wrong:add", "CUDA_SIM_FAULT is \"wrong:add\""),
    ] {
        in_child(&[(variable, value)], run).assert_said(&["Err(", message]);
    }
}

#[test]
fn the_gpu_fills_to_the_byte_and_recovers() {
    in_child(&[("CUDA_SIM_VRAM_MIB", "1")], || {
        let _context = context();
        // SAFETY: the memory is never used.
        unsafe {
            let most = result::malloc_sync(MIB - 1).unwrap();
            assert_eq!(code(result::malloc_sync(2)), CUDA_ERROR_OUT_OF_MEMORY);
            assert_eq!(code(result::malloc_sync(1)), CUDA_SUCCESS);
            assert_eq!(code(result::free_sync(most + 1)), CUDA_ERROR_INVALID_VALUE);
            assert_eq!(code(result::free_sync(most)), CUDA_SUCCESS);
            assert_eq!(code(result::free_sync(most)), CUDA_ERROR_INVALID_VALUE);
            assert_eq!(code(result::malloc_sync(MIB - 1)), CUDA_SUCCESS);
        }
    });
}

#[test]
fn copies_and_fills_stay_in_bounds() {
    let stream = stream();
    let queue = stream.cu_stream();
    // SAFETY: the stand-in checks device pointers, and its new memory reads as 0xFF.
    unsafe {
        let buffer = stream.alloc::<u8>(12).unwrap();
        let start = buffer.device_ptr(&stream).0;
        sys::cuMemsetD32Async(start, 0x0403_0201, 1, queue).result().unwrap();
        result::memset_d8_async(start + 5, 9, 2, queue).unwrap();
        result::memcpy_dtod_async(start + 8, start + 1, 3, queue).unwrap();
        for refused in [
            result::memset_d8_async(start + 5, 0, 8, queue),
            result::memcpy_htod_async(start, &[0u8; 13], queue),
            result::memcpy_dtoh_async(&mut [0u8], start + 12, queue),
            result::memcpy_dtod_async(start + 1, start, 2, queue),
        ] {
            assert_eq!(code(refused), CUDA_ERROR_INVALID_VALUE);
        }
        assert_eq!(stream.clone_dtoh(&buffer).unwrap(), [1, 2, 3, 4, 255, 9, 9, 255, 2, 3, 4, 255]);
    }
}

#[test]
fn pageable_memory_is_used_during_the_call_and_pinned_memory_later() {
    in_child(&[], || {
        let stream = stream();
        let queue = stream.cu_stream();
        let host = Box::into_raw(Box::new([1u32]));
        // SAFETY: the host word is never freed, and the stand-in runs copies on this thread.
        unsafe {
            let device = result::malloc_sync(4).unwrap();
            result::memcpy_htod_async(device, &*host, queue).unwrap();
            host.write([2]);
            result::memcpy_dtoh_async(&mut *host, device, queue).unwrap();
            assert_eq!(host.read_volatile(), [1]);

            let register = || sys::cuMemHostRegister_v2(host.cast(), 4, 0);
            assert_eq!(register(), CUDA_SUCCESS);
            assert_eq!(register(), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
            host.write([3]);
            result::memcpy_dtoh_async(&mut *host, device, queue).unwrap();
            assert_eq!(host.read_volatile(), [3]);
            stream.synchronize().unwrap();
            assert_eq!(host.read_volatile(), [1]);
            assert_eq!(sys::cuMemHostUnregister(host.cast()), CUDA_SUCCESS);
        }
    });
}

#[test]
fn only_blocking_streams_wait_for_a_plain_upload() {
    in_child(&[], || {
        let _context = context();
        let read_on = |kind| {
            let (stream, mut word) = (result::stream::create(kind).unwrap(), [0u32]);
            // SAFETY: the copies are of pageable memory, which is done with when they return.
            unsafe {
                let device = result::malloc_sync(4).unwrap();
                result::memcpy_htod_sync(device, &[5u32]).unwrap();
                result::memcpy_dtoh_async(&mut word, device, stream).unwrap();
            }
            word[0]
        };
        assert_eq!(read_on(result::stream::StreamKind::Default), 5);
        assert_eq!(read_on(result::stream::StreamKind::NonBlocking), u32::MAX);
    });
}

#[test]
fn launches_keep_to_the_limits_of_the_gpu() {
    in_child(&[("CUDA_SIM_COMPUTE_CAPABILITY", "8.6")], || {
        let stream = stream();
        let module = ".entry test() .maxntid 128, 1, 1 { .shared .b8 fixed[1024]; }";
        let function = load(&stream, module).unwrap();
        // SAFETY: the kernel takes nothing and does nothing.
        let launch = |shape| code(unsafe { stream.launch_builder(&function).launch(shape) });
        let with_shared = |kib: u32| LaunchConfig { shared_mem_bytes: kib << 10, ..shape(1, 128) };
        let allow = |kib: i32| {
            code(function.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, kib << 10))
        };

        assert_eq!(launch(with_shared(47)), CUDA_SUCCESS);
        let tall = LaunchConfig { grid_dim: (1, 65_536, 1), ..shape(1, 1) };
        for refused in [shape(0, 1), shape(1, 129), tall, with_shared(48)] {
            assert_eq!(launch(refused), CUDA_ERROR_INVALID_VALUE, "{refused:?}");
        }
        assert_eq!(allow(99), CUDA_ERROR_INVALID_VALUE);
        assert_eq!(allow(98), CUDA_SUCCESS);
        assert_eq!(launch(with_shared(98)), CUDA_SUCCESS);
    });
}

#[test]
fn each_thread_needs_the_context_made_current() {
    let context = context();
    let other_thread = thread::spawn(move || {
        assert_eq!(code(result::mem_get_info()), CUDA_ERROR_INVALID_CONTEXT);
        context.bind_to_thread().unwrap();
        assert_eq!(code(result::mem_get_info()), CUDA_SUCCESS);
    });
    other_thread.join().unwrap();
}

#[test]
fn stale_handles_and_null_results_are_refused() {
    let _context = context();
    let stream = result::stream::create(result::stream::StreamKind::NonBlocking).unwrap();
    // SAFETY: the stand-in never dereferences a handle, and checks for null.
    unsafe {
        result::stream::destroy(stream).unwrap();
        assert_eq!(code(result::stream::synchronize(stream)), CUDA_ERROR_INVALID_HANDLE);
        assert_eq!(sys::cuDeviceGetCount(ptr::null_mut()), CUDA_ERROR_INVALID_VALUE);
    }
}
