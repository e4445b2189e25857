//! Objects that the client knows by number.

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::{Result, Status};

/// What the C interface passes as an opaque pointer.
pub type Handle = usize;

/// Objects of one kind. No handle is used twice, in any table, so a stale or confused one fails.
pub struct Table<T> {
    kind: &'static str,
    objects: HashMap<Handle, T>,
}

impl<T> Table<T> {
    /// An empty table. `kind` names its objects in messages.
    pub fn new(kind: &'static str) -> Self {
        Self { kind, objects: HashMap::new() }
    }

    /// Adds an object.
    pub fn insert(&mut self, object: T) -> Handle {
        // Small numbers stand for default streams.
        static NEXT: AtomicUsize = AtomicUsize::new(0x100);
        let handle = NEXT.fetch_add(1, Relaxed);
        self.objects.insert(handle, object);
        handle
    }

    /// Finds an object.
    pub fn get(&mut self, handle: Handle) -> Result<&mut T> {
        self.objects.get_mut(&handle).ok_or_else(|| unknown(self.kind, handle))
    }

    /// Takes an object out.
    pub fn remove(&mut self, handle: Handle) -> Result<T> {
        self.objects.remove(&handle).ok_or_else(|| unknown(self.kind, handle))
    }
}

fn unknown(kind: &str, handle: Handle) -> Status {
    Status::InvalidHandle.because(format!("{handle:#x} is no living {kind}"))
}
