//! What follows each reply, in a chat or from a server.

use lodger::home::profile::ProfileFile;
use lodger_planner::Tokens;
use lodger_runtime::{Reply, Session, Speculation};

use crate::output;

/// Passes on the engine's warnings, and saves what it has learnt of the experts. That is done after
/// every reply, since a process that is killed never reaches its end.
pub fn settle(session: &mut Session, profile_file: Option<&ProfileFile>) {
    output::warn(session.take_warnings());
    if let Some((file, profile)) = profile_file.zip(session.engine().profile()) {
        file.save(profile);
    }
}

/// What a reply cost, in a few words.
pub fn figures(reply: &Reply, session: &Session) -> String {
    let Speculation { masked_passes: previews, drafted, accepted, .. } = reply.speculation;
    let parts = [
        (reply.cached > Tokens(0)).then(|| format!("reused {}", reply.cached.0)),
        Some(format!("read {} tokens at {:.1}/s", reply.prefilled.0, reply.prefill_tps())),
        Some(match reply.tokens.len() {
            count @ 0..=1 => format!("wrote {count}"),
            count => format!("wrote {count} at {:.1}/s", reply.decode_tps()),
        }),
        (drafted > Tokens(0))
            .then(|| format!("{} of {} drafted tokens passed", accepted.0, drafted.0)),
        (previews > 0).then(|| format!("{previews} previews")),
        (session.engine().is_on_gpu())
            .then(|| format!("{:.0}% of experts on the card", 100.0 * reply.experts.hit_rate())),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(", ")
}
