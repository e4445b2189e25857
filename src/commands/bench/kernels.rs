//! What each of a GPU's kernels took in a pass, beside its forecast.

use lodger_planner::{GpuPass, Stage};
use lodger_runtime::{KernelTime, Timing};
use serde::Serialize;

use super::stages::label;
use crate::report::screen::{self, heads, right};
use crate::report::tabled;

/// All of a pass's launches of one kernel in one stage.
#[derive(Serialize)]
pub struct Row {
    stage: Stage,
    kernel: &'static str,
    launches: usize,
    seconds: f64,
    /// `None` for a kernel that the forecast does not expect.
    forecast_seconds: Option<f64>,
}

/// A row for each kernel that ran in `stages`.
pub fn rows(stages: &[Timing], forecast: &GpuPass) -> Vec<Row> {
    let row = |stage: Stage, &KernelTime { kernel, launches, time }: &KernelTime| {
        // The forecast names a family by how its kernels' names start.
        let in_stage = || forecast.kernels().filter(|it| it.stage == stage);
        let family = in_stage().map(|it| it.name).filter(|name| kernel.starts_with(name)).max();
        let forecast_seconds =
            family.map(|name| forecast.seconds_of(in_stage().filter(|it| it.name == name)));
        Row { stage, kernel, launches, seconds: time.as_secs_f64(), forecast_seconds }
    };
    stages
        .iter()
        .flat_map(|timing| timing.kernels.iter().map(|kernel| row(timing.stage, kernel)))
        .collect()
}

/// Nothing if there are no `rows`.
pub fn table(title: &str, rows: &[Row]) -> Option<String> {
    let mut list = screen::list();
    list.add_row(heads(["", "", "Launches", "µs each", "Forecast", "Ratio"]));
    for row in rows {
        let each = |seconds: f64| format!("{:.1}", 1e6 * seconds / row.launches as f64);
        let ratio = row.forecast_seconds.map(|forecast| format!("×{:.2}", row.seconds / forecast));
        let figures = [
            Some(row.launches.to_string()),
            Some(each(row.seconds)),
            row.forecast_seconds.map(each),
            ratio,
        ];
        let figures = figures.map(|figure| right(figure.unwrap_or("-".into())));
        list.add_row([label(row.stage).into(), row.kernel.into()].into_iter().chain(figures));
    }
    (!rows.is_empty()).then(|| tabled(title, list))
}
