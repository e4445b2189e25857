//! Planted mistakes in the order of a pipeline, and the schedules that catch each.

use cudarc::driver::{DevicePtr, PushKernelArg, result};

use crate::harness::{context, kernel, load, shape, wrong_by_schedule};

#[derive(Clone, Copy, PartialEq)]
enum Bug {
    None,
    ComputeDoesNotWaitForTheUpload,
    UploadOverwritesASlotInUse,
    HostRefillsThePinnedBufferTooEarly,
}

/// Sends 1 and then 2 through pinned memory and one slot, to a kernel that appends each as a
/// decimal digit. Done properly, that makes 12.
fn pipeline(bug: Bug) -> u32 {
    let context = context();
    let (upload, compute) = (context.new_stream().unwrap(), context.new_stream().unwrap());
    let append = "ld.global.v2.u32 {r1, r2}, [data]; mad.lo.u32 r2, r2, 10, r1;
        st.global.u32 [data+4], r2;";
    let append = load(&compute, &kernel(append)).unwrap();
    let slot_and_total = compute.alloc_zeros::<u32>(2).unwrap();
    let slot = slot_and_total.device_ptr(&compute).0;
    compute.synchronize().unwrap();

    // SAFETY: each buffer outlives its copies, and the stand-in runs them on this thread.
    unsafe {
        let pinned = result::malloc_host(8, 0).unwrap().cast::<[u32; 1]>();
        for (round, digit) in [1, 2].into_iter().enumerate() {
            // With two pinned words the host never needs to wait, which would hide the other bugs.
            let word =
                pinned.add(if bug == Bug::HostRefillsThePinnedBufferTooEarly { 0 } else { round });
            word.write([digit]);
            if bug != Bug::UploadOverwritesASlotInUse {
                upload.wait(&compute.record_event(None).unwrap()).unwrap();
            }
            result::memcpy_htod_async(slot, &*word, upload.cu_stream()).unwrap();
            if bug != Bug::ComputeDoesNotWaitForTheUpload {
                compute.wait(&upload.record_event(None).unwrap()).unwrap();
            }
            compute.launch_builder(&append).arg(&slot).launch(shape(1, 1)).unwrap();
        }
    }
    compute.clone_dtoh(&slot_and_total).unwrap()[1]
}

/// Checks under which of the schedules lazy, others-first and eager the answer is wrong.
#[track_caller]
fn caught_by(bug: Bug, expected: [bool; 3]) {
    assert_eq!(wrong_by_schedule(|| pipeline(bug), 12), expected);
}

#[test]
fn a_sound_pipeline_is_right_under_every_schedule() {
    caught_by(Bug::None, [false, false, false]);
}

#[test]
fn compute_does_not_wait_for_the_upload() {
    caught_by(Bug::ComputeDoesNotWaitForTheUpload, [true, false, false]);
}

#[test]
fn upload_overwrites_a_slot_in_use() {
    caught_by(Bug::UploadOverwritesASlotInUse, [false, true, false]);
}

#[test]
fn host_refills_the_pinned_buffer_too_early() {
    caught_by(Bug::HostRefillsThePinnedBufferTooEarly, [true, true, false]);
}
