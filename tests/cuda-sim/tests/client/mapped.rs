//! Mapped pinned memory, which a kernel reads and writes when it runs, and no sooner.

use cudarc::driver::sys::CUresult::*;
use cudarc::driver::{DriverError, PushKernelArg, result, sys};

use crate::harness::{code, in_child, kernel, load, shape, stream, wrong_by_schedule};

fn pinned(flags: u32) -> (*mut u32, Result<u64, DriverError>) {
    let mut address = 0;
    // SAFETY: the pointers are to a new allocation and to a live integer.
    unsafe {
        let start = result::malloc_host(8, flags).unwrap();
        let asked = sys::cuMemHostGetDevicePointer_v2(&mut address, start, 0).result();
        (start.cast(), asked.map(|()| address))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Bug {
    None,
    HostReadsWithoutWaiting,
    HostAnswersAfterTheLaunch,
    HostOverwritesItsAnswer,
}

/// A kernel asks with 3, the host answers with twice that, and a kernel adds one. That makes 7.
fn handoff(bug: Bug) -> u32 {
    let stream = stream();
    let ask = load(&stream, &kernel("st.global.u32 [data], 3;")).unwrap();
    let add = "ld.global.u8 r0, [data]; add.u32 r0, r0, 1; st.global.u32 [data+4], r0;";
    let add = load(&stream, &kernel(add)).unwrap();
    let (words, address) = pinned(sys::CU_MEMHOSTALLOC_DEVICEMAP);
    let address = address.unwrap();
    // SAFETY: the memory is never freed, and the stand-in runs kernels on this thread.
    unsafe {
        stream.launch_builder(&ask).arg(&address).launch(shape(1, 1)).unwrap();
        let asked = stream.record_event(None).unwrap();
        if bug != Bug::HostReadsWithoutWaiting {
            asked.synchronize().unwrap();
        }
        let answer = words.read_volatile().wrapping_mul(2);
        if bug != Bug::HostAnswersAfterTheLaunch {
            words.write_volatile(answer);
        }
        stream.launch_builder(&add).arg(&address).launch(shape(1, 1)).unwrap();
        words.write_volatile(if bug == Bug::HostOverwritesItsAnswer { 0 } else { answer });
        stream.synchronize().unwrap();
        words.add(1).read_volatile()
    }
}

/// Checks under which of the schedules lazy, others-first and eager the answer is wrong.
#[track_caller]
fn caught_by(bug: Bug, expected: [bool; 3]) {
    assert_eq!(wrong_by_schedule(|| handoff(bug), 7), expected);
}

#[test]
fn a_sound_handoff_is_right_under_every_schedule() {
    caught_by(Bug::None, [false, false, false]);
}

#[test]
fn host_reads_without_waiting() {
    caught_by(Bug::HostReadsWithoutWaiting, [true, true, false]);
}

#[test]
fn host_answers_after_the_launch() {
    caught_by(Bug::HostAnswersAfterTheLaunch, [false, false, true]);
}

#[test]
fn host_overwrites_its_answer() {
    caught_by(Bug::HostOverwritesItsAnswer, [true, true, false]);
}

#[test]
fn only_memory_that_was_allocated_as_mapped_has_an_address() {
    let _context = stream();
    assert_eq!(code(pinned(0).1), CUDA_ERROR_INVALID_VALUE);
}

#[test]
fn atomics_overruns_and_freed_memory_are_faults() {
    for (body, reason) in [
        ("red.global.add.u32 [data], 1;", "no atomics"),
        ("st.global.u32 [data+8], 1;", "overrun"),
        ("st.global.u32 [data], 1;", "was freed"),
    ] {
        let run = || {
            let (body, stream) = (std::env::var("BODY").unwrap(), stream());
            let function = load(&stream, &kernel(&body)).unwrap();
            let (words, address) = pinned(sys::CU_MEMHOSTALLOC_DEVICEMAP);
            // SAFETY: the stand-in checks what is done with the address.
            unsafe {
                if body.starts_with("st.global.u32 [data],") {
                    result::free_host(words.cast()).unwrap();
                }
                stream
                    .launch_builder(&function)
                    .arg(&address.unwrap())
                    .launch(shape(1, 1))
                    .unwrap();
            }
            assert_eq!(code(stream.synchronize()), CUDA_ERROR_ILLEGAL_ADDRESS);
        };
        in_child(&[("BODY", body)], run).assert_said(&[reason]);
    }
}
