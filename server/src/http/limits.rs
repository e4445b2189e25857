//! How much, and how long, a client may take.

use std::time::Duration;

/// Further clients wait in the system's backlog.
pub(super) const MOST_CONNECTIONS: usize = 512;

/// What a connection buffers, and so the limit on a request's headers.
pub(super) const BUFFER_BYTES: usize = 32 << 10;

/// How long a client may take over its next request's headers, pause in a body, or leave what is
/// sent to it unread. It holds a connection and RAM meanwhile.
pub(super) const STALL_TIME: Duration = Duration::from_secs(15);

/// How long open connections get to finish when the server stops.
pub(super) const SHUTDOWN_TIME: Duration = Duration::from_secs(5);

/// Room for templates and grammars to walk the deepest JSON that is let in.
pub(super) const STACK_BYTES: usize = 16 << 20;
