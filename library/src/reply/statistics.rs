//! What a reply cost.

use lodger_planner::Tokens;
use lodger_runtime::{Reply, Session, Speculation};

/// The speeds and counts of a `reply` that `session` gave, in a line.
pub fn statistics(reply: &Reply, session: &Session) -> String {
    let hits = format!(", {:.0}% expert cache hits", 100.0 * reply.experts.hit_rate());
    counts(reply, reply.tokens.len()) + if session.engine().caches_experts() { &hits } else { "" }
}

/// Those that either engine has, for a reply of `generated` tokens.
pub fn counts(reply: &Reply, generated: usize) -> String {
    let Speculation { masked_passes, drafted, accepted, .. } = reply.speculation;
    let seconds = reply.decode_time.as_secs_f64();
    let parts = [
        (reply.cached > Tokens(0)).then(|| format!("reused {}", reply.cached.0)),
        Some(format!("prefill {} tokens at {:.1}/s", reply.prefilled.0, reply.prefill_tps())),
        Some(match generated {
            2.. if seconds > 0.0 => {
                format!("decode {generated} at {:.1}/s", (generated - 1) as f64 / seconds)
            }
            _ => format!("decode {generated}"),
        }),
        (drafted > Tokens(0))
            .then(|| format!("{} of {} drafted tokens accepted", accepted.0, drafted.0)),
        (masked_passes > 0).then(|| format!("{masked_passes} masked-block passes")),
        (reply.parked > 0).then(|| format!("parked {}x for want of context", reply.parked)),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(", ")
}
