//! `list` and `rm`, and the names that they share with every command.

mod others;
mod own;

use serde_json::Value;

use crate::pull::MACHINE;
use crate::support::Lodger;

fn listed(lodger: &Lodger) -> Vec<Value> {
    lodger.json(&format!("list {MACHINE}")).as_array().unwrap().clone()
}

/// Each model as `SOURCE NAME`.
fn names(lodger: &Lodger) -> Vec<String> {
    let text = |model: &Value, field: &str| model[field].as_str().unwrap().to_owned();
    listed(lodger).iter().map(|it| format!("{} {}", text(it, "source"), text(it, "name"))).collect()
}

/// The file that `name` leads to.
#[track_caller]
fn path_of(lodger: &Lodger, name: &str) -> Value {
    let plan = lodger.feed(&format!("plan {MACHINE} --json"), &[name], "");
    plan.succeeds();
    plan.json()["model"]["path"].take()
}
