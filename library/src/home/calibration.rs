//! What `lodger bench` has measured on this machine, kept in `LODGER_HOME` for later plans.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Context;
use lodger_files::{text_file, whole_file};
use lodger_hardware_db::{Description, Os, about};
use lodger_planner::{Api, Calibration, Factors, Gpu, Host, Machine};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const FILE: &str = "calibration.json";
const VERSION: u32 = 1;
/// The oldest give way.
const MOST_KEPT: usize = 32;
/// A busy machine runs at half its speed or less, so such a sample counts only if it was quiet.
const LEAST_UNVOUCHED_FACTOR: f64 = 0.5;

/// One speed, beside the uncalibrated forecast of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// The model that was run, for whoever reads the file.
    pub model: String,
    /// Tokens a second.
    pub measured_tps: f64,
    /// The same, as forecast.
    pub forecast_tps: f64,
    /// Whether the machine is known to have been quiet. Older files do not say.
    #[serde(default)]
    pub quiet: bool,
}

/// What a measurement and its forecast depend on, beside the GPU and the threads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Setting {
    /// Another release has another engine and another forecast.
    lodger: String,
    /// One home can serve several machines.
    processor: Option<String>,
    /// The RAM's rate that the forecast started from.
    ram_gbs: u32,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Entry {
    #[serde(flatten)]
    setting: Setting,
    #[serde(rename = "card")]
    gpu: Option<String>,
    #[serde(default, skip_serializing_if = "Api::is_cuda")]
    backend: Api,
    offloads: bool,
    threads: NonZeroUsize,
    decode: Option<Sample>,
    prefill: Option<Sample>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    measurements: Vec<Entry>,
}

/// Whether `machine`, which was resolved from `description`, is the one that lodger is running on.
/// Memory sizes may differ: they change the plan, and not what the hardware can do.
pub fn is_this_machine(description: &Description, machine: &Machine) -> bool {
    description.os.is_none_or(|os| os == Os::current())
        && description.ram_speed.is_none()
        && machine.gpus.iter().all(Gpu::is_real)
}

/// What has been measured on this machine, whose RAM and CPU are `host`.
pub fn known(host: &Host) -> Vec<Calibration> {
    let Some(entries) = read() else { return Vec::new() };
    let here = Setting::here(host);
    entries.into_iter().filter(|it| it.setting == here).filter_map(Entry::calibration).collect()
}

/// Replaces what was known of such plans on this `gpu` and `host`, for each phase that is given.
pub fn save(
    gpu: Option<&Gpu>,
    offloads: bool,
    host: &Host,
    decode: Option<Sample>,
    prefill: Option<Sample>,
) -> Result<PathBuf> {
    let (setting, threads) = (Setting::here(host), host.threads);
    let backend = gpu.and_then(|gpu| gpu.api).unwrap_or_default();
    let gpu = gpu.and_then(|gpu| gpu.uuid.clone());
    let new = Entry { setting, gpu, backend, offloads, threads, decode, prefill };
    let record = Record { version: VERSION, measurements: new.before(read().unwrap_or_default()) };
    let path = path()?;
    whole_file::store_json(&path, &record)
        .with_context(|| format!("cannot write {}", path.display()))
        .map_err(Error::file)?;
    Ok(path)
}

impl Setting {
    fn here(host: &Host) -> Self {
        let (lodger, ram_gbs) = (env!("CARGO_PKG_VERSION").into(), host.bandwidth.0.round() as u32);
        Self { lodger, processor: about::processor(), ram_gbs }
    }
}

impl Entry {
    /// Puts this entry first. It takes over any phase that it lacks from the one that it replaces.
    fn before(mut self, mut others: Vec<Self>) -> Vec<Self> {
        let is_same = |it: &Self| {
            (&it.setting, &it.gpu, it.backend, it.offloads, it.threads)
                == (&self.setting, &self.gpu, self.backend, self.offloads, self.threads)
        };
        if let Some(place) = others.iter().position(is_same) {
            let old = others.remove(place);
            self.decode = self.decode.or(old.decode);
            self.prefill = self.prefill.or(old.prefill);
        }
        others.insert(0, self);
        others.truncate(MOST_KEPT);
        others
    }

    fn calibration(self) -> Option<Calibration> {
        let is_credible = |it: &Sample| it.quiet || it.factor() >= LEAST_UNVOUCHED_FACTOR;
        let [decode, prefill] =
            [self.decode, self.prefill].map(|it| it.filter(is_credible).map(|it| it.factor()));
        decode.or(prefill)?;
        let Self { gpu, backend, offloads, threads, .. } = self;
        let gpu = gpu.map(|uuid| (backend, uuid));
        Some(Calibration { gpu, offloads, threads, factors: Factors { decode, prefill } })
    }

    fn is_sound(&self) -> bool {
        let mut samples = self.decode.iter().chain(&self.prefill).peekable();
        samples.peek().is_some() && samples.all(|it| it.factor().is_normal() && it.factor() > 0.0)
    }
}

impl Sample {
    /// How many times as fast as forecast it was.
    pub fn factor(&self) -> f64 {
        self.measured_tps / self.forecast_tps
    }
}

fn path() -> Result<PathBuf> {
    Ok(lodger_hub::home()?.join(FILE))
}

fn read() -> Option<Vec<Entry>> {
    parse(&text_file::read(&path().ok()?).ok()?)
}

fn parse(text: &str) -> Option<Vec<Entry>> {
    let Record { version, measurements } = serde_json::from_str(text).ok()?;
    (version == VERSION && measurements.iter().all(Entry::is_sound)).then_some(measurements)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIXTURE: &str = include_str!("../../../tests/fixtures/calibration-v1.json");

    fn factors(entries: Vec<Entry>) -> Vec<[Option<f64>; 2]> {
        let factors = entries.into_iter().filter_map(|entry| Some(entry.calibration()?.factors));
        factors.map(|it| [it.decode, it.prefill]).collect()
    }

    #[test]
    fn a_new_measurement_replaces_only_its_own_phase_and_setting() {
        let mut new = parse(FIXTURE).unwrap().remove(1);
        new.prefill = None;
        new.decode.as_mut().unwrap().measured_tps *= 4.0;
        let merged = new.before(parse(FIXTURE).unwrap());
        assert_eq!(factors(merged), [[Some(2.0), Some(1.25)], [Some(0.75), None]]);
    }

    #[test]
    fn a_very_slow_sample_counts_only_if_the_machine_was_quiet() {
        let with =
            |text| factors(parse(&FIXTURE.replace("\"measured_tps\": 150.0", text)).unwrap());
        assert_eq!(with("\"measured_tps\": 40.0"), [[Some(0.5), Some(1.25)]]);
        assert_eq!(with("\"measured_tps\": 40.0, \"quiet\": true")[0], [Some(0.2), None]);
    }

    #[test]
    fn a_file_that_makes_no_sense_is_no_calibration() {
        for (sound, unsound) in [
            ("\"version\": 1", "\"version\": 2"),
            ("\"forecast_tps\": 200.0", "\"forecast_tps\": 0.0"),
            ("\"measured_tps\": 150.0", "\"measured_tps\": -150.0"),
            ("]", ""),
        ] {
            assert_eq!(parse(&FIXTURE.replace(sound, unsound)), None, "{unsound}");
        }
    }
}
