//! What loads, and how the rest is refused.

use std::fs;
use std::path::Path;

use cudarc::driver::sys::CUresult::*;

use crate::harness::{HEADER, code, context, in_child, kernel, load, stream};

#[test]
fn every_module_of_the_runtime_loads() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../runtime/src/cuda/ptx");
    let paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty());
    for path in paths {
        let loaded = context().load_module(fs::read_to_string(&path).unwrap().into());
        assert_eq!(code(loaded), CUDA_SUCCESS, "{}", path.display());
    }
}

#[test]
fn what_is_not_understood_is_refused_by_name() {
    let cases = [
        ("sad.u32 r0, r1, r2, r3;", "PTX line 9: `sad.u32`: unknown instruction"),
        ("add.sat.s32 r0, r1, r2;", "unknown modifier `.sat`"),
        ("mul.rn.ftz.f32 r0, r1, r2;", "unknown modifier `.ftz`"),
        ("mov.u32 r0, %clock;", "unknown register or variable `%clock`"),
        ("div.approx.f32 r0, r1, r2;", "`div.approx.f32`: without a rounding"),
        ("add.f32 r0, r1, r2;", "`add.f32`: without a rounding"),
        ("mul.f16x2 r0, r1, r2;", "`mul.f16x2`: without a rounding"),
        ("red.global.add.f32 [own], r1;", "only integers"),
        ("mma.sync.aligned.m8n8k16.row.col.s32.u8.s8.s32 r0;", "u8.s8.s32`: this form is not"),
        ("add.s32 r0, r1;", "expected 3 operands, found 2"),
        ("add.s64 r0, x1, x2;", "needs a 64-bit register"),
        ("ld.global.v4.u32 {r0, r1}, [data];", "the vector has the wrong length"),
        ("bra NOWHERE;", "unknown label `NOWHERE`"),
        (".shared .b8 large[49153];", "over the 49152 allowed"),
        ("} .func helper() {", "calls are not supported"),
    ];
    let run = || {
        for (body, _) in cases {
            assert_eq!(code(load(&stream(), &kernel(body))), CUDA_ERROR_INVALID_PTX, "{body}");
        }
    };
    in_child(&[], run).assert_said(&cases.map(|(_, message)| message));
}

#[test]
fn a_module_cut_short_anywhere_is_an_error() {
    let body = ".shared .align 4 .b8 s[8]; /* é */ L: @!p0 ld.shared.v2.u32 {r0, r1}, [s+-0x0];";
    let module = kernel(body);
    in_child(&[], || {
        let stream = stream();
        for (end, _) in module.char_indices() {
            assert!(load(&stream, &module[..end]).is_err(), "{}", &module[..end]);
        }
        assert!(load(&stream, &module).is_ok());
    });
}

#[test]
fn a_module_must_suit_the_driver_and_the_gpu() {
    let run = || {
        let load = |header: String| code(context().load_module(header.into()));
        assert_eq!(load(HEADER.to_owned()), CUDA_SUCCESS);
        assert_eq!(load(HEADER.replace("sm_75", "sm_80")), CUDA_ERROR_INVALID_PTX);
        assert_eq!(load(HEADER.replace("8.0", "8.4")), CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
    };
    in_child(&[("CUDA_SIM_COMPUTE_CAPABILITY", "7.5")], run)
        .assert_said(&["needs compute capability 8.0", "PTX 8.4 is too new"]);
}
