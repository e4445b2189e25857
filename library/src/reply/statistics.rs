//! What a reply cost.

use lodger_planner::Tokens;
use lodger_runtime::{Reply, Session, Speculation};

/// The speeds and counts of a `reply` that `session` gave, in a line.
pub fn statistics(reply: &Reply, session: &Session) -> String {
    let Speculation { masked_passes, drafted, accepted, .. } = reply.speculation;
    let parts = [
        (reply.cached > Tokens(0)).then(|| format!("reused {}", reply.cached.0)),
        Some(format!("prefill {} tokens at {:.1}/s", reply.prefilled.0, reply.prefill_tps())),
        Some(match reply.tokens.len() {
            count @ 0..=1 => format!("decode {count}"),
            count => format!("decode {count} at {:.1}/s", reply.decode_tps()),
        }),
        (drafted > Tokens(0))
            .then(|| format!("{} of {} drafted tokens accepted", accepted.0, drafted.0)),
        (masked_passes > 0).then(|| format!("{masked_passes} masked-block passes")),
        (session.engine().is_on_gpu())
            .then(|| format!("{:.0}% expert cache hits", 100.0 * reply.experts.hit_rate())),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(", ")
}
