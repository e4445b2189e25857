//! The CUDA driver, with its handles owned and its errors named.

pub(super) mod api;
mod context;
mod device;
mod stream;

pub(super) use api::{Doing, DriverError};
pub(super) use context::{Context, Function};
pub(super) use device::{Attribute, Device, version};
pub(super) use stream::{Event, Graph, Launch, Stream};
