//! RAM lets go of what the GPU holds, as Linux shows it.

use std::fs::{self, File};
use std::thread;
use std::time::Duration;

use lodger_model::dummy::TwinOptions;
use lodger_planner::{Layout, Memory};
use lodger_presets::{Library, Named};
use test_support::{Loadable, MIB, Place};

use crate::expert_cache::WORKLOAD;

#[test]
fn ram_keeps_only_the_pages_that_the_plan_counts() {
    let library = Library::default();
    let Some(Named::Preset(preset)) = library.find("clover:q4_0").unwrap() else { panic!() };
    let [layers, experts, vocabulary] = [1, 128, 512].map(Some);
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    let twin = preset.twin(TwinOptions { layers, experts, vocabulary, ..TwinOptions::default() });
    twin.unwrap().model.write(File::create(&path).unwrap(), drop).unwrap();
    let model = Loadable::open(path, WORKLOAD, Place::Gpu(96).placement());
    let Layout::Lodger { buffers, .. } = &model.plan.layout else { panic!() };
    let mapped = buffers.iter().filter(|buffer| buffer.memory == Memory::Mapped);
    let planned: u64 = mapped.map(|buffer| buffer.bytes.0).sum();

    let _engine = model.engine();
    let resident = || {
        let maps = fs::read_to_string("/proc/self/smaps").unwrap();
        let (_, own) = maps.split_once(model.path.to_str().unwrap()).unwrap();
        let kib = own.split_once("Rss:").unwrap().1.split_whitespace().next().unwrap();
        kib.parse::<u64>().unwrap() << 10
    };
    // The system maps a few pages around each that is read. Others are let go in the background.
    let is_spared = (0..600).any(|_| {
        thread::sleep(Duration::from_millis(100));
        resident() <= planned + 16 * MIB
    });
    assert!(is_spared && resident() >= planned * 3 / 4, "{} for {planned}", resident());
}
