//! How fast this machine reads its RAM: measured while it is quiet, and kept in `LODGER_HOME`.

use std::fs;
use std::path::Path;

use lodger_files::{text_file, whole_file};
use lodger_hardware_db::measure_ram_rate;
use lodger_planner::Bandwidth;

const FILE: &str = "ram-rate.txt";
/// A copy of the figure, once a quiet machine has borne it out.
const CHECKED_FILE: &str = "ram-rate.checked";
/// Quiet measurements differ by less, and a new figure ends the calibrations made with the old.
const CLEARLY_FASTER: f64 = 1.2;

/// The rate, which is measured unless one that has been checked is kept.
pub fn known() -> Option<Bandwidth> {
    let home = lodger_hub::home().ok()?;
    // The first plan makes the folder for the user's GPUs and presets, whatever it gets to keep.
    let _ = fs::create_dir_all(&home);
    checked(&home).or_else(|| revise(&home, measure_ram_rate()))
}

/// Measures it again, in case what is kept is too low.
pub fn check_again() {
    if let Ok(home) = lodger_hub::home() {
        revise(&home, measure_ram_rate());
    }
}

fn read(home: &Path, name: &str) -> Option<Bandwidth> {
    text_file::read(&home.join(name)).ok()?.parse().ok()
}

fn checked(home: &Path) -> Option<Bandwidth> {
    read(home, FILE).filter(|&kept| read(home, CHECKED_FILE) == Some(kept))
}

/// Other programs can only slow a measurement down, so the faster figure is the better one.
fn revise(home: &Path, measured: Option<Bandwidth>) -> Option<Bandwidth> {
    let kept = read(home, FILE);
    // It is rounded as it is written, so that the first plan is the same as the next.
    let Some(measured) = measured.map(|rate| Bandwidth(rate.0.round())) else { return kept };
    let standing = kept.filter(|kept| measured.0 < CLEARLY_FASTER * kept.0);
    let best = standing.unwrap_or(measured);
    for name in standing.is_none().then_some(FILE).into_iter().chain([CHECKED_FILE]) {
        // If it cannot be kept, it is only measured again.
        let _ = whole_file::store(&home.join(name), format!("{} GB/s\n", best.0));
    }
    Some(best)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_quiet_measurement_is_kept_and_only_a_clearly_faster_one_replaces_it() {
        let home = tempfile::tempdir().unwrap();
        let after = |measured: Option<f64>| {
            [revise(home.path(), measured.map(Bandwidth)), checked(home.path())]
                .map(|it| Some(it?.0))
        };
        assert_eq!(after(None), [None; 2]);
        assert_eq!(after(Some(19.6)), [Some(20.0); 2]);
        for measured in [None, Some(9.0), Some(22.0)] {
            assert_eq!(after(measured), [Some(20.0); 2]);
        }
        assert_eq!(after(Some(30.0)), [Some(30.0); 2]);
    }

    #[test]
    fn a_figure_that_was_never_checked_serves_until_a_quiet_machine_mends_or_confirms_it() {
        for (kept, best) in [(6.0, 30.0), (31.5, 31.5)] {
            let folder = tempfile::tempdir().unwrap();
            let home = folder.path();
            fs::write(home.join(FILE), format!("{kept} GB/s\n")).unwrap();
            assert_eq!((revise(home, None), checked(home)), (Some(Bandwidth(kept)), None));
            revise(home, Some(Bandwidth(30.0)));
            assert_eq!(checked(home), Some(Bandwidth(best)));
        }
    }
}
