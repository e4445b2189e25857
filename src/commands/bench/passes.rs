//! `lodger bench --passes`: what drafts and diffusion cost here, and when each would pay.

use anyhow::{Result, ensure};
use lodger::PlannedModel;
use lodger_bench::{PassCost, PassCosts, Trial};
use lodger_gguf::TokenId;
use lodger_planner::Tokens;
use lodger_runtime::DiffusionWeights;
use serde_json::{Value, json};

use crate::report::screen::{self, heads, right};
use crate::report::tabled;
use crate::{output, progress};

pub fn run(planned: &mut PlannedModel, trial: &Trial, as_json: bool) -> Result<()> {
    ensure!(
        planned.plan.workload.tentative > Tokens(1),
        "this plan has no such passes; leave out --decode and --block"
    );
    let mut engine = planned.load_engine()?;
    if planned.network.geometry.masked_block.is_some() {
        // A file without the real weights takes as long with any others.
        let own = DiffusionWeights::find(&planned.file, &planned.network, |_| None);
        let weights = own.unwrap_or_else(|_| DiffusionWeights::placeholder(&planned.network));
        let mask = planned.file.metadata().uint("tokenizer.ggml.mask_token_id")?;
        engine.enable_masked_passes(&weights, TokenId(mask.unwrap_or(0) as u32))?;
    }
    let notice = progress::notice("Timing the passes");
    let costs = PassCosts::measure(&mut engine, trial.depth, trial.repetitions)?;
    drop(notice);
    match as_json {
        true => Ok(output::print_json(&json(planned, &costs))?),
        false => Ok(output::print(text(&costs))?),
    }
}

fn json(planned: &PlannedModel, costs: &PassCosts) -> Value {
    let pass = |cost: &PassCost| {
        let breaks_even = json!({
            "lookup": cost.lookup_breaks_even(),
            "draft": cost.draft_breaks_even(),
            "diffusion": cost.diffusion_breaks_even(),
        });
        json!({"rows": cost.rows, "verify": cost.verify, "preview": cost.masked, "breaks_even": breaks_even})
    };
    json!({
        "model": planned.file.path().to_string_lossy(),
        "plain_seconds": costs.plain_seconds,
        "passes": Value::from_iter(costs.passes.iter().map(pass)),
    })
}

fn text(costs: &PassCosts) -> String {
    let mut list = screen::list();
    list.add_row(heads(["Rows", "Verify", "Masked", "Lookup", "Draft", "Diffusion"]));
    for cost in &costs.passes {
        let percent =
            |rate: Option<f64>| rate.map_or("never".into(), |rate| format!("{:.0}%", 100.0 * rate));
        let if_masked = |text: String| cost.masked.map_or("-".into(), |_| text);
        let filled = cost.diffusion_breaks_even();
        let cells = [
            cost.rows.to_string(),
            format!("{:.2}", cost.verify),
            if_masked(format!("{:.2}", cost.masked.unwrap_or_default())),
            percent(cost.lookup_breaks_even()),
            if_masked(percent(cost.draft_breaks_even())),
            if_masked(filled.map_or("never".into(), |slots| format!("{slots:.1}"))),
        ];
        list.add_row(cells.map(right));
    }
    let title = format!("Passes, in plain tokens of {:.1} ms", 1e3 * costs.plain_seconds);
    let key = "Lookup and Draft pay from that rate of acceptance, and Diffusion from that many tokens a masked-block pass.";
    format!("{}\n{}", tabled(&title, list), screen::paragraph(key))
}
