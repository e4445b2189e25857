//! Which measurements are fit to correct later plans, and saving those.

use anyhow::Result;
use lodger::Switches;
use lodger::home::calibration::{self, Sample};
use lodger_hardware_db::Description;
use lodger_model::dummy::Skew;
use lodger_planner::{Bytes, Tokens, Verdict};
use lodger_runtime::{Features, Isa, blank_norm};

use super::findings::{Findings, Test};

/// Less than this a token, and a model runs from caches, or times little but fixed costs.
const LEAST_IN_LAYERS: Bytes = Bytes::mib(192);
const LEAST_ROWS: Tokens = Tokens(128);
const LEAST_REPLY: Tokens = Tokens(16);
/// Beyond this, attention's share of the time is no longer that of a usual conversation.
const DEEPEST: Tokens = Tokens(4096);
/// Repetitions that differ by more were disturbed by something else.
const WIDEST_RANGE: f64 = 1.5;
/// No hardware is this far from its forecast, so something other than the hardware was timed.
const WILDEST_FACTOR: f64 = 100.0;

/// What later plans will use.
#[derive(Default)]
pub struct Kept {
    pub decode: bool,
    pub prefill: bool,
    /// What was saved and where, or why not, in a line each.
    pub notes: Vec<String>,
}

/// Saves what is fit to be saved. A home that cannot be written does not cost the user the result.
pub fn offer(findings: &Findings, description: &Description, no_save: bool) -> Result<Kept> {
    if no_save {
        return Ok(Kept::default());
    }
    if let Some(flaw) = flaw_of_run(findings, description)? {
        let notes = vec![format!("not saved for later plans: {flaw}")];
        return Ok(Kept { notes, ..Kept::default() });
    }
    let (Findings { planned, trial, machine, .. }, mut notes) = (findings, Vec::new());
    let mut sample = |phase: &str, test: Option<Test>, length: Tokens, least: Tokens| {
        let test @ Test { measured, forecast } = test?;
        if let Some(flaw) = flaw_of_test(test, length, least, findings.meters.was_quiet) {
            notes.push(format!("the speed of {phase} is not saved for later plans: {flaw}"));
            return None;
        }
        let model = planned.spec.name.clone();
        Some(Sample { model, measured_tps: measured.median(), forecast_tps: forecast, quiet: true })
    };
    let rows = trial.prompt.min(planned.plan.workload.batch);
    let prefill = sample("prefill", findings.prefill(), rows, LEAST_ROWS);
    let decode = sample("decode", findings.decode(), trial.reply, LEAST_REPLY);

    let mut kept = Kept { decode: decode.is_some(), prefill: prefill.is_some(), notes };
    if kept.decode || kept.prefill {
        let gpu = planned.gpu.and(machine.gpu());
        let offloads = planned.plan.verdict == Verdict::Offload;
        let note = match calibration::save(gpu, offloads, &machine.host, decode, prefill) {
            Ok(path) => {
                format!("later plans will use this; delete {} to undo that", path.display())
            }
            Err(error) => {
                (kept.decode, kept.prefill) = (false, false);
                format!("not saved for later plans: {error:#}")
            }
        };
        kept.notes.push(note);
    }
    Ok(kept)
}

/// Why this run says little about other models on this machine, if it does.
fn flaw_of_run(findings: &Findings, description: &Description) -> Result<Option<String>> {
    let Findings { planned, trial, traffic, twin, machine, .. } = findings;
    let (in_layers, on_gpu) = (traffic.layers + traffic.experts, planned.gpu.is_some());
    let has_odd_skew = twin.as_ref().is_some_and(|twin| twin.skew != Skew::TYPICAL);
    let (switches, api) = (Switches::read()?, planned.plan.api.unwrap_or_default());
    let flaw = if !trial.warms_up {
        "there was no warm-up".into()
    } else if blank_norm(&planned.file, &planned.network).is_some() {
        "the file is not filled".into()
    } else if trial.depth > DEEPEST {
        format!("the depth is over {DEEPEST}")
    } else if !calibration::is_this_machine(description, machine) {
        "--ram-speed and --os describe another machine".into()
    } else if on_gpu && planned.request.cached_experts.is_some() {
        "the number of cached experts was set".into()
    } else if on_gpu && switches.features(api) != Features::ALL {
        format!("{} is set", Switches::disable(api))
    } else if switches.isa != Isa::best() {
        format!("{} is set", Switches::CPU)
    } else if planned.plan.verdict == Verdict::Offload && has_odd_skew {
        format!("plans assume a skew of {}", Skew::TYPICAL)
    } else if in_layers < LEAST_IN_LAYERS {
        format!(
            "a token reads {in_layers} in this model's layers, \
                 and less than {LEAST_IN_LAYERS} says little about a large one"
        )
    } else {
        return Ok(None);
    };
    Ok(Some(flaw))
}

fn flaw_of_test(test: Test, length: Tokens, least: Tokens, was_quiet: bool) -> Option<String> {
    let Test { measured, forecast } = test;
    let ([slowest, fastest], factor) = (measured.range(), measured.median() / forecast);
    if length < least {
        Some(format!("it takes at least {least} tokens at a time, and had {length}"))
    } else if !was_quiet {
        Some(
            "its threads did not have a core each; close other programs, or lower --threads".into(),
        )
    } else if fastest > WIDEST_RANGE * slowest {
        Some(format!("its repetitions differ by ×{:.1}; close other programs", fastest / slowest))
    } else if factor.max(factor.recip()) > WILDEST_FACTOR {
        Some(format!("it differs from its forecast by more than ×{WILDEST_FACTOR}"))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use lodger_bench::Speeds;

    use super::*;

    #[test]
    fn a_disturbed_or_absurd_test_is_not_kept() {
        let flaw = |rates: [f64; 2], forecast| {
            let measured = &Speeds::of(rates.into()).unwrap();
            flaw_of_test(Test { measured, forecast }, LEAST_REPLY, LEAST_REPLY, true)
        };
        assert_eq!(flaw([30.0, 44.0], 200.0), None);
        assert!(flaw([20.0, 44.0], 200.0).unwrap().contains("differ by ×2.2"));
        for forecast in [0.3, 4000.0] {
            assert!(flaw([30.0, 44.0], forecast).unwrap().contains("more than ×100"));
        }
    }
}
