//! What `plan`, `flags`, `gpus` and `doctor` make of machines that only stand-ins describe.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::Value;

use crate::support::{Lodger, MIB, read_json};

const QUESTION: &str = "clover:q4_0-bartowski --ram 64 --ram-speed 90";
/// It needs two GPUs.
const LARGE: &str = "plan clover:q8_0-bartowski --ram 14";
const THEIRS: &str = "--engine llama.cpp";
const XTX: &str = "1002:744c:c8";
/// The two compute units in a desktop Ryzen.
const RAPHAEL: &str = "1002:164e:c1";
const VULKANS_XTX: &str = "AMD Radeon Graphics (RADV NAVI31)|discrete|1002:744c|3:0|24560|1|32000";
const VULKANS_RAPHAEL: &str =
    "AMD Radeon Graphics (RADV)|integrated|1002:164e|e:0|22000|22000|11000";
const VULKANS_UHD: &str = "Intel(R) Graphics (RPL-S)|integrated|8086:a780|0:2|4096|4000|0";
const LAVAPIPE: &str = "llvmpipe (LLVM 20.1.8, 256 bits)|cpu|10005:0|-|64000|64000|0";

fn plan(lodger: &Lodger, options: &str) -> Value {
    lodger.json(&format!("plan {QUESTION} {options}"))
}

/// The name and the MiB of each GPU in a plan.
fn gpus(plan: &Value) -> Vec<(&str, u64)> {
    let all = plan["gpus"].as_array().unwrap().iter();
    all.map(|gpu| (gpu["name"].as_str().unwrap(), gpu["capacity"].as_u64().unwrap() / MIB))
        .collect()
}

fn flag<'a>(plan: &'a Value, name: &str) -> Option<&'a str> {
    let mut flags = plan["flags"].as_array().unwrap().iter();
    flags.find(|flag| *flag == name).and(flags.next())?.as_str()
}

fn decode(plan: &Value) -> f64 {
    plan["forecast"]["decode_tps"].as_f64().unwrap()
}

#[track_caller]
fn assert_says(plan: &Value, words: &str) {
    assert!(plan["assumptions"].to_string().contains(words), "{words} in {}", plan["assumptions"]);
}

/// A Ryzen's own GPU, which has the larger heaps, and an RX 7900 XTX that drives a desktop.
fn ryzen_and_radeon() -> Lodger {
    let lodger = Lodger::new().with_apu("0e:00", RAPHAEL, [2048, 16, 31_000]);
    lodger.with_radeon("03:00", XTX, [24_560, 1000, 31_000])
}

#[test]
fn a_radeon_is_found_by_the_kernel_alone_and_planned_as_by_its_name() {
    let lodger = ryzen_and_radeon().with_vulkan(&[]);
    let found = plan(&lodger, "");
    assert_eq!(gpus(&found), [("AMD Radeon RX 7900 XTX", 24_560)]);
    assert!(found["gpus"][0]["in_use"] == 1000 * MIB && found["engine"] == "llama.cpp", "{found}");
    assert_eq!(decode(&found), decode(&plan(&Lodger::new(), "--gpu 7900xtx --engine llama.cpp")));
    assert_eq!((flag(&found, "-dev"), gpus(&plan(&lodger, "--gpu 7900xtx"))), (None, gpus(&found)));
    assert_eq!(plan(&lodger, "--engine lodger")["verdict"], "cpu");
    lodger.run("eval model.gguf --ram 8 --tokens 1,2").succeeds();
}

#[test]
fn a_card_is_used_and_not_the_integrated_gpu_beside_it() {
    let lodger = ryzen_and_radeon().with_vulkan(&[LAVAPIPE, VULKANS_RAPHAEL, VULKANS_XTX]);
    let found = plan(&lodger, THEIRS);
    assert_eq!(gpus(&found), [("AMD Radeon RX 7900 XTX", 24_560)]);
    assert_eq!((flag(&found, "-dev"), flag(&found, "-ts")), (Some("Vulkan1"), None));
    assert_says(&found, "is left out; --gpu Vulkan0 plans for it");
    assert_eq!(flag(&plan(&lodger, &format!("{THEIRS} --gpu vulkan0")), "-dev"), Some("Vulkan0"));
    let with_remote = lodger.json(&format!("{LARGE} {THEIRS} --gpu Vulkan1+3090@127.0.0.1:50052"));
    assert_eq!(flag(&with_remote, "-dev"), Some("RPC0,Vulkan1"));

    let (listed, report) = (lodger.json("gpus")["present"].clone(), lodger.json("doctor"));
    for present in [&listed, &report["present"]] {
        let facts =
            |at: usize| (present[at]["device"].as_str(), present[at]["integrated"].as_bool());
        let expected =
            [(Some("Vulkan0"), Some(true)), (Some("Vulkan1"), Some(false)), (None, None)];
        assert_eq!([0, 1, 2].map(facts), expected);
    }
    // vulkan-sim's GPUs cannot pass a check.
    for (command, code) in [("gpus 7900", 0), ("doctor", 2)] {
        let answer = lodger.run(command);
        assert!(answer.code == code && answer.stdout.contains("7900 XTX (Vulkan1)"), "{answer:?}");
    }

    let lodger = lodger.with_rocm(&[(3, 129, 24_560), (0xe, 128, 31_000)]);
    assert_eq!(flag(&plan(&lodger, THEIRS), "-dev"), Some("ROCm0"));
}

#[test]
fn an_nvidia_card_gets_the_same_flags_beside_an_integrated_gpu_and_is_named_beside_a_radeon() {
    let flags = |lodger: &Lodger| {
        let answer = lodger.run(&format!("flags {QUESTION} --command"));
        answer.succeeds();
        answer.stdout
    };
    let in_vulkan = "NVIDIA GeForce RTX 4060|discrete|10de:2882|1:0|8188|8000|0";
    let laptop = Lodger::with_gpu(8192).with_card("00:02", "8086:a780:04");
    let laptop = laptop.with_vulkan(&[VULKANS_UHD, in_vulkan]);
    assert_eq!(flags(&laptop), flags(&Lodger::with_gpu(8192)));
    assert_eq!(plan(&laptop, "")["engine"], "lodger");

    let both = Lodger::with_gpu(8192).with_radeon("03:00", XTX, [24_560, 0, 31_000]);
    let both = both.with_vulkan(&[in_vulkan, VULKANS_XTX]);
    assert!(flags(&both).contains("-dev CUDA0 "));
    assert_says(&plan(&both, ""), "--gpu Vulkan1 plans for it");
    let together = both.json(&format!("{LARGE} --gpu CUDA0+Vulkan1"));
    assert_eq!(flag(&together, "-dev"), Some("CUDA0,Vulkan1"));
}

#[test]
fn a_program_that_lacks_llama_cpps_names_for_gpus_gets_none_and_a_warning() {
    let one = || Lodger::new().with_radeon("03:00", XTX, [24_560, 0, 31_000]).with_vulkan(&[]);
    let two = one().with_radeon("07:00", XTX, [24_560, 0, 31_000]);
    let two = two.with_rocm(&[(3, 128, 24_560), (7, 129, 24_560)]);
    let ask = |lodger: &Lodger, options: &str| {
        let answer = lodger.run(&format!("flags gpt-oss-20b:mxfp4 --ram 64 {options}"));
        answer.succeeds();
        (answer.stderr.contains("no setting for -dev"), answer.stdout.contains("num_gpu"))
    };
    assert_eq!(ask(&two, "--gpu ROCm1 --for ollama"), (true, false));
    assert_eq!(ask(&two, "--gpu none --for ollama"), (false, true));
    assert_eq!(ask(&one(), "--for ollama"), (false, true));
    assert!(ask(&two, "--gpu ROCm1 --for lm-studio").0 && !ask(&one(), "--for lm-studio").0);

    let config = r#"{"num_hidden_layers": 1, "hidden_size": 64, "num_attention_heads": 2}"#;
    let header = r#"{"a": {"dtype": "BF16", "shape": [1], "data_offsets": [0, 2]}}"#;
    let shard = [&(header.len() as u64).to_le_bytes()[..], header.as_bytes(), &[0; 2]].concat();
    two.write("m/config.json", config);
    two.write("m/model.safetensors", shard);
    for (options, is_warned) in [("", false), ("--gpu ROCm1", true)] {
        let answer = two.run(&format!("flags m --for sglang --ram 64 {options}"));
        assert!(answer.stdout.starts_with("python -m sglang"), "{answer:?}");
        assert_eq!(answer.stderr.contains("other GPUs"), is_warned, "{answer:?}");
    }
}

#[test]
fn each_makers_variables_hide_its_gpus() {
    let radeons = || {
        let lodger = Lodger::new().with_radeon("03:00", XTX, [24_560, 0, 31_000]);
        let lodger = lodger.with_radeon("07:00", "1002:7550:c0", [16_304, 0, 31_000]);
        let other = "AMD Radeon RX 9070 XT (RADV GFX1201)|discrete|1002:7550|7:0|16304|16000|0";
        lodger.with_vulkan(&[VULKANS_XTX, other]).with_rocm(&[(7, 129, 16_304), (3, 128, 24_560)])
    };
    let arcs = || {
        let lodger = Lodger::new().with_card("00:02", "8086:a780:04");
        lodger.with_card("03:00", "8086:e20b:00").with_vulkan(&[])
    };
    for (lodger, expected) in [
        (radeons(), "ROCm0 9070 XT, ROCm1 7900 XTX"),
        (radeons().with("ROCR_VISIBLE_DEVICES", "GPU-0000000000000002"), "ROCm0 7900 XTX"),
        (
            radeons().with("ROCR_VISIBLE_DEVICES", "1,0").with("HIP_VISIBLE_DEVICES", "1"),
            "ROCm0 9070 XT",
        ),
        (radeons().with("CUDA_VISIBLE_DEVICES", "1"), "ROCm0 7900 XTX"),
        (radeons().with("HIP_VISIBLE_DEVICES", "-1"), ""),
        (radeons().with("GGML_VK_VISIBLE_DEVICES", "1"), "Vulkan0 9070 XT"),
        (radeons().with("GGML_VK_VISIBLE_DEVICES", ""), ""),
        (arcs().with("ONEAPI_DEVICE_SELECTOR", "level_zero:0"), "SYCL0 Arc B580"),
        (arcs().with("ZE_AFFINITY_MASK", "1"), "SYCL0 GPU 8086:a780"),
    ] {
        let listed = lodger.json("gpus");
        let brief = |gpu: &Value| {
            let name =
                gpu["name"].as_str().unwrap().replace("AMD Radeon RX ", "").replace("Intel ", "");
            format!("{} {name}", gpu["device"].as_str().unwrap())
        };
        let present = Vec::from_iter(listed["present"].as_array().unwrap().iter().map(brief));
        assert_eq!(present.join(", "), expected, "{:?}", lodger.environment);
        if expected.is_empty() {
            assert_says(&plan(&lodger, ""), "hides the GPUs");
        }
    }
}

#[test]
fn an_arc_has_vulkans_figures_or_else_those_of_its_smallest_size() {
    let arc =
        |devices: &[&str]| Lodger::new().with_card("03:00", "8086:56a0:08").with_vulkan(devices);
    let told =
        plan(&arc(&["Intel(R) Graphics (DG2)|discrete|8086:56a0|3:0|16288|14288|32000"]), THEIRS);
    assert_eq!(gpus(&told), [("Intel Arc A770", 16_288)]);
    assert!(told["gpus"][0]["in_use"] == 2000 * MIB && flag(&told, "-dev").is_none(), "{told}");
    let bare = plan(&arc(&["Intel(R) Graphics (DG2)|discrete|8086:56a0|-|16288|-|32000"]), "");
    assert_eq!(gpus(&bare), gpus(&told));

    let untold = plan(&arc(&[]), "");
    assert_eq!(gpus(&untold), [("Intel Arc A770", 8192)]);
    assert_says(&untold, "does not report its memory");
}

#[test]
fn a_card_that_is_not_in_the_catalog_is_as_fast_as_is_usual_for_its_size() {
    let radeon =
        Lodger::new().with_radeon("03:00", "1002:7fff:c0", [12_272, 0, 0]).with_vulkan(&[]);
    let found = plan(&radeon, "");
    assert_eq!(
        (gpus(&found), &found["verdict"]),
        (vec![("AMD GPU 1002:7fff", 12_272)], &"offload".into())
    );
    assert_says(&found, "RTX 4070's 504");
    radeon.write("root/usr/share/libdrm/amdgpu.ids", "1.0.0\n7FFF,\tC0,\tAMD Radeon RX 9999\n");
    assert_eq!(gpus(&plan(&radeon, ""))[0].0, "AMD Radeon RX 9999");

    let arc = Lodger::new().with_card("03:00", "8086:efff:00").with_vulkan(&[]);
    assert_says(&plan(&arc, ""), "install its Vulkan driver");
    assert_eq!(gpus(&plan(&arc, "--vram 24")), [("Intel GPU 8086:efff", 24_576)]);
}

#[test]
fn a_software_driver_and_a_gpu_that_cannot_be_opened_are_not_planned_for() {
    for list in [None, Some("0")] {
        let mut lodger = Lodger::new().with_vulkan(&[LAVAPIPE]);
        lodger.write("root/dev/dri/card0", "");
        lodger.environment.extend(list.map(|list| ("GGML_VK_VISIBLE_DEVICES", list.to_owned())));
        assert_eq!(lodger.json("gpus")["present"], Value::Array(Vec::new()));
    }
    let container = Lodger::new().with_radeon("03:00", XTX, [24_560, 0, 0]).with_vulkan(&[]);
    fs::remove_dir_all(container.path("root/dev/dri")).unwrap();
    let found = plan(&container, "");
    assert_eq!(found["verdict"], "cpu");
    assert_says(&found, "may not open the AMD Radeon RX 7900 XTX");
}

#[test]
fn an_integrated_gpu_alone_shares_the_ram_and_its_speed() {
    let in_vulkan =
        "AMD Radeon 780M Graphics (RADV PHOENIX)|integrated|1002:15bf|c4:0|22000|22000|11000";
    let laptop = Lodger::new().with_apu("c4:00", "1002:15bf:c4", [2048, 300, 31_000]);
    let laptop = laptop.with_vulkan(&[in_vulkan]);
    let found = plan(&laptop, "");
    assert_eq!(gpus(&found), [("AMD Radeon 780M Graphics", 31_000)]);
    let slower = laptop.json("plan clover:q4_0-bartowski --ram 64 --ram-speed 45");
    assert!(decode(&slower) < 0.7 * decode(&found), "{slower}");
    // The GPU's 31,000 MiB would hold it, were they not the same RAM.
    assert_eq!(laptop.json("plan clover:q4_0-bartowski --ram 16")["verdict"], "too-big");
    assert_eq!(gpus(&plan(&laptop, "--vram 16")), [("NVIDIA GPU", 16_384)]);

    let weak = Lodger::new().with_card("00:02", "8086:a780:04").with_vulkan(&[VULKANS_UHD]);
    assert_eq!(plan(&weak, "")["verdict"], "cpu");
    assert_eq!(flag(&plan(&weak, "--engine llama.cpp"), "-dev"), Some("none"));
    assert_eq!(gpus(&plan(&weak, "--gpu Vulkan0")), [("Intel(R) Graphics", 4096)]);
}

#[test]
fn ram_that_the_firmware_set_aside_is_the_gpus_own() {
    let halo = |mib| Lodger::new().with_apu("c5:00", "1002:1586:c1", mib).with_vulkan(&[]);
    let question = "plan clover:q8_0-bartowski --ram 30";
    let set_aside = halo([98_304, 200, 15_000]).json(question);
    assert_eq!(gpus(&set_aside), [("AMD Radeon 8060S", 98_304)]);
    assert_eq!(set_aside["verdict"], "resident");
    assert_eq!(halo([512, 200, 98_304]).json(question)["verdict"], "too-big");
}

#[test]
fn a_mig_instance_has_its_own_memory_and_its_share_of_the_speed() {
    let h100 = |mib| Lodger::with_gpu(mib).with("CUDA_SIM_NAME", "NVIDIA H100 80GB HBM3");
    let instance = h100(40_448).with("CUDA_SIM_MIG", "3");
    let found = plan(&instance, "");
    assert_eq!(gpus(&found), [("NVIDIA H100 80GB HBM3 MIG 3g.40gb", 40_448)]);
    assert_says(&found, "a MIG instance; taken at 49% of the bandwidth and 43% of the TFLOPS");
    assert!(found["engine"] == "lodger" && decode(&found) < decode(&plan(&h100(81_559), "")));

    let uuid = instance.json("gpus")["present"][0]["uuid"].as_str().unwrap().to_owned();
    let command = instance.run(&format!("flags {QUESTION} --command")).stdout;
    assert!(uuid.starts_with("MIG-") && command.contains(&format!("DEVICES={uuid} ")), "{command}");
    let instance = instance.with("CUDA_VISIBLE_DEVICES", &uuid);
    assert_eq!(plan(&instance, "")["gpus"], found["gpus"]);
    instance.run("eval model.gguf --ram 8 --tokens 1,2").succeeds();
    assert!(read_json(instance.path("report.json"))["kernels"].as_u64() > Some(0));
}

#[test]
fn without_nvml_a_plan_has_the_gpu_that_cuda_offers() {
    let lodger = Lodger::with_gpu(8192).with("CUDA_SIM_FAULT", "taken:1024");
    let driver = cuda_sim::testing::library_dir().join("libcuda.so.1");
    lodger.write("lib/libnvidia-ml.so.1", "");
    symlink(driver, lodger.path("lib/libcuda.so.1")).unwrap();
    let lodger = lodger.with("LD_LIBRARY_PATH", "lib");
    assert_eq!(lodger.json("gpus")["present"][0]["free"], 7168 * MIB);
    assert_eq!(plan(&lodger, "")["verdict"], "offload");
}

#[test]
fn a_vgpu_and_a_partition_have_their_share_of_the_card() {
    let vgpu = plan(&Lodger::with_gpu(12_288).with("CUDA_SIM_NAME", "NVIDIA L40S-12Q"), "");
    assert_says(&vgpu, "a vGPU; taken at 25% of the bandwidth");

    let mi300 = Lodger::new().with_radeon("03:00", "1002:74a1:00", [196_608, 0, 0]);
    let partition = plan(&mi300.with_vulkan(&[]).with_rocm(&[(3, 128, 24_576)]), "");
    assert_eq!(gpus(&partition), [("AMD Instinct MI300X", 24_576)]);
    assert_says(&partition, "a partition; taken at 13% of the bandwidth");
}

#[test]
fn the_limits_of_mps_bind_a_plan() {
    let free = |lodger: &Lodger| lodger.json("gpus")["present"][0]["free"].as_u64().unwrap() / MIB;
    let whole = || Lodger::with_gpu(24_576);
    let limited = whole().with("CUDA_MPS_PINNED_DEVICE_MEM_LIMIT", "0=8G");
    assert_eq!((free(&limited), &plan(&limited, "")["verdict"]), (7680, &"offload".into()));

    let slowed = plan(&whole().with("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", "25"), "");
    assert_says(&slowed, "25% of its threads");
    assert!(decode(&slowed) < 0.6 * decode(&plan(&whole(), "")));

    // A daemon's limit shows in CUDA's free memory, and not in NVML's.
    let daemons =
        whole().with("CUDA_SIM_FAULT", "taken:20480").with("CUDA_MPS_PIPE_DIRECTORY", "mps");
    assert_eq!(free(&daemons), 24_064);
    daemons.write("mps/control", "");
    assert_eq!(free(&daemons), 4096);
}

#[test]
fn llama_cpp_is_given_the_performance_cores_and_lodger_takes_all() {
    let lodger = Lodger::new();
    lodger.write("root/proc/self/status", "Cpus_allowed_list:\t0-2\n");
    lodger.write("root/sys/devices/cpu_core/cpus", "0-1\n");
    for (cpu, siblings) in ["0-1", "0-1", "2"].into_iter().enumerate() {
        let file = format!("root/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list");
        lodger.write(&file, siblings);
    }
    let [ours, theirs] = ["", "--engine llama.cpp"].map(|engine| plan(&lodger, engine));
    assert_eq!(ours["threads"], std::thread::available_parallelism().unwrap().get().min(2));
    assert_eq!(flag(&theirs, "-t"), Some("1"));
    assert_eq!(theirs["forecast"], plan(&lodger, "--engine llama.cpp --threads 1")["forecast"]);
    assert_eq!(flag(&plan(&lodger, "--engine llama.cpp --threads 6"), "-t"), Some("6"));
    assert_eq!(flag(&plan(&lodger, "--engine llama.cpp --gpu 4060"), "-t"), None);
}

#[test]
fn more_vram_on_a_gpu_with_no_name_is_never_slower() {
    let lodger = Lodger::new();
    for engine in ["lodger", "llama.cpp"] {
        let speed =
            |gpu: &str| decode(&plan(&lodger, &format!("--engine {engine} --kv f16 {gpu}")));
        let speeds =
            [4, 5, 6, 8, 10, 12, 16, 20, 24, 48, 96].map(|gib| speed(&format!("--vram {gib}")));
        assert!(speeds.is_sorted(), "{engine}: {speeds:?}");
        assert!(speeds[0] < speed("--gpu 4060"), "{engine}: {speeds:?}");
    }
}
