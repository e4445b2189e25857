//! Room for libraries that recurse as deep as their input nests.

use std::thread;

/// Does `work` on a stack of this many `bytes`, or says why that came to nothing.
pub(crate) fn with_room<T: Send>(
    bytes: usize,
    work: impl FnOnce() -> T + Send,
) -> Result<T, String> {
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(bytes).spawn_scoped(scope, work);
        let worker = worker.map_err(|error| error.to_string())?;
        worker.join().map_err(|_| "it cannot be processed".into())
    })
}
