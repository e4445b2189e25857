//! The model of a GPU's speed, on Clover and an RTX 5070 Ti.

use std::num::NonZeroUsize;

use lodger_hardware_db::{Catalog, Description, GpuChoice, Os, Probe};
use lodger_model::Spec;
use lodger_planner::{Bytes, GpuPass, Kernel, Machine, Plan, PlanRequest, Stage, Tokens, Trip};
use lodger_presets::{Library, Named};

fn planned(os: Os, is_wsl: bool) -> (Plan, Spec, Machine) {
    let library = Library::default();
    let Some(Named::Preset(preset)) = library.find("clover:q4_0").unwrap() else { panic!() };
    let gpu = GpuChoice::parse(&["RTX 5070 Ti"]).unwrap();
    let said =
        Description { gpu, ram: Some(Bytes::gib(32)), os: Some(os), ..Description::default() };
    let (gpus, cores) = (Err(String::new()), NonZeroUsize::MIN);
    let nowhere = Probe {
        os: Os::Linux,
        is_wsl,
        gpus,
        ram: None,
        cores,
        efficiency_cores: 0,
        ram_rate: || None,
    };
    let (spec, machine) =
        (preset.spec().unwrap(), said.resolve(&nowhere, &Catalog::default()).unwrap().machine);
    (PlanRequest::default().plan(&spec, &machine).unwrap(), spec, machine)
}

/// The launches that did a `kernel`'s work at commit 093f77b, with cuda-sim's counts of their blocks
/// and waits. The first of them does its reading and its arithmetic.
fn unfused(kernel: Kernel, rows: usize) -> Vec<Kernel> {
    let main = |blocks, waits| Kernel { blocks, waits, at_once: 2, ..kernel };
    // These had few registers.
    let light = |blocks, waits| Kernel { at_once: 6, trip: Trip::Cache, ..main(blocks, waits) };
    let idle = |blocks, waits| Kernel { bytes: 0.0, flops: 0.0, ..light(blocks, waits) };
    let norm = |width: f64| Kernel {
        bytes: 9.5 * width * rows as f64,
        ..if rows == 1 { idle(8, 65) } else { idle(rows, 72) }
    };
    match (kernel.name, kernel.stage) {
        ("rms_norm", _) => vec![norm(2048.0)],
        ("combine", _) => {
            vec![light(8 * rows, 5), Kernel { bytes: 4.0 * 2048.0 * rows as f64, ..norm(2048.0) }]
        }
        ("norm_and_route", _) => vec![main(17, 72), norm(2048.0), idle(1, 85)],
        ("project_vector", Stage::Head) => vec![main(3880, 4)],
        ("project_vector", Stage::MixerOutput) => vec![main(128, 4)],
        ("project_vector", _) => vec![main(if kernel.bytes > 12e6 { 386 } else { 288 }, 2)],
        ("open_experts", _) => vec![main(144, 6)],
        ("close_experts", _) => vec![main(288, 3)],
        ("delta_net", _) => vec![main(128, 1), idle(8, 32), idle(32, 5)],
        ("rotate_and_cache", _) => vec![light(kernel.blocks, 28)],
        ("attend_over_all", _) => vec![main(kernel.blocks, 89)],
        ("merge_splits", _) => vec![light(kernel.blocks, 10)],
        ("convolve", _) => vec![light(kernel.blocks, 20)],
        ("scan", _) => vec![main(kernel.blocks, rows)],
        ("gated_norm", _) => vec![light(32 * rows, 5)],
        ("choose", _) => vec![light(kernel.blocks, 80)],
        ("route", _) => vec![light(1, 2 * 8 * rows / 256)],
        // 280 instructions did the work of 205, and a step made five trips.
        ("tiles", _) => {
            vec![Kernel {
                flops: kernel.flops * 280.0 / 205.0,
                ..main(kernel.blocks, 5 * kernel.waits)
            }]
        }
        _ => vec![kernel],
    }
}

/// Tokens a second: as forecast, and with those kernels, a handoff by three copies and nothing pinned.
fn speeds(os: Os, rows: u32, depth: u32) -> [f64; 2] {
    let (plan, spec, machine) = planned(os, false);
    let pass = GpuPass::new(&plan, &spec, &machine, Tokens(rows), Tokens(depth)).unwrap();
    let mut earlier = pass.clone();
    for kernels in earlier.layers.iter_mut().chain([&mut earlier.ends]) {
        *kernels = kernels.iter().flat_map(|&kernel| unfused(kernel, rows as usize)).collect();
    }
    (earlier.handoff, earlier.pinned_layers) = (pass.handoff + 15e-6, 0);
    let speeds = [pass, earlier].map(|pass| f64::from(rows) / pass.seconds());
    println!(
        "{os}, {rows} rows at {depth}: {:.0} tokens/s, and {:.0} unfused",
        speeds[0], speeds[1]
    );
    speeds
}

/// Those kernels were also estimated without this model, from their machine code: 154 tokens/s, 110 to
/// 130 on Windows, and for a prompt 456 ms of the GPU's time beside 320 to 480 of copying.
#[test]
fn the_model_agrees_with_a_reading_of_other_kernels_and_credits_the_gain_to_the_kernels() {
    let prompt = [480.0_f64, 320.0].map(|copying| 4096e3 / copying.hypot(456.0));
    for (os, rows, depth, [least, most]) in [
        (Os::Linux, 1, 1024, [154.0; 2]),
        (Os::Windows, 1, 1024, [110.0, 130.0]),
        (Os::Linux, 4096, 0, prompt),
    ] {
        let [now, earlier] = speeds(os, rows, depth);
        assert!(
            (0.9 * least..1.1 * most).contains(&earlier) && now > earlier,
            "{now} and {earlier}"
        );
    }
}

#[test]
fn windows_is_slower_and_pins_less_and_wsl_pins_nothing() {
    let [linux, windows, wsl] =
        [(Os::Linux, false), (Os::Windows, false), (Os::Linux, true)].map(|(os, is_wsl)| {
            let (plan, spec, machine) = planned(os, is_wsl);
            let token =
                GpuPass::new(&plan, &spec, &machine, Tokens(1), Tokens(0)).unwrap().seconds();
            (token, plan.host.pinned_experts)
        });
    assert!(windows.0 > 1.05 * linux.0 && wsl.0 > 1.05 * linux.0);
    assert!(linux.1 <= Bytes::gib(16) && windows.1 < linux.1, "{linux:?}");
    assert!(
        windows.1 > Bytes::gib(12) && windows.1 < Bytes(13_800_000_000) && wsl.1 == Bytes::ZERO
    );
}
