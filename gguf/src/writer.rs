//! Writes a file from front to back, so that a model of any size needs little memory.

use std::collections::VecDeque;
use std::io::{self, Read, Write};

use crate::cursor::Scalar;
use crate::encoding::{write_string, write_value};
use crate::header::{MAGIC, alignment};
use crate::{Error, Header, Metadata, TensorInfo};

const VERSION: u32 = 3;

/// Writes the header at once, and then takes each tensor's bytes in the table's order.
#[derive(Debug)]
pub struct Writer<W: Write> {
    out: W,
    position: u64,
    alignment: u64,
    /// The tensors that still lack data, with their places in the file.
    pending: VecDeque<TensorInfo>,
}

impl<W: Write> Writer<W> {
    /// Writes the header to `out`, unless it is one that [`Header::parse`] would refuse.
    pub fn new(out: W, metadata: &Metadata, tensors: &[TensorInfo]) -> Result<Self, Error> {
        let alignment = alignment(metadata).map_err(Error::Unwritable)?;
        let header = encode_header(metadata, tensors, alignment);
        let placed = Header::parse_all(&header).map_err(Error::Unwritable)?.tensors;
        let pending = placed.into_iter().filter(|tensor| !tensor.span.is_empty()).collect();
        let mut writer = Self { out, position: 0, alignment, pending };
        writer.put(&header)?;
        writer.pad()?;
        Ok(writer)
    }

    /// Writes the next tensor's bytes, or the next piece of them. No piece may span two tensors.
    pub fn write(&mut self, bytes: &[u8]) -> Result<(), Error> {
        if bytes.is_empty() {
            return Ok(());
        }
        let tensor = self.pending.front().ok_or(Error::DataAfterEnd)?;
        let (reached, end) = (self.position + bytes.len() as u64, tensor.span.end);
        if reached > end {
            return Err(wrong_length(tensor, reached));
        }
        self.put(bytes)?;
        if reached == end {
            self.pending.pop_front();
            self.pad()?;
        }
        Ok(())
    }

    /// Checks that every tensor is whole, flushes, and gives the output back.
    pub fn finish(mut self) -> Result<W, Error> {
        if let Some(tensor) = self.pending.front() {
            return Err(wrong_length(tensor, self.position));
        }
        self.out.flush().map_err(Error::Write)?;
        Ok(self.out)
    }

    fn put(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.position += bytes.len() as u64;
        self.out.write_all(bytes).map_err(Error::Write)
    }

    fn pad(&mut self) -> Result<(), Error> {
        let padding = self.position.next_multiple_of(self.alignment) - self.position;
        self.position +=
            io::copy(&mut io::repeat(0).take(padding), &mut self.out).map_err(Error::Write)?;
        Ok(())
    }
}

fn encode_header(metadata: &Metadata, tensors: &[TensorInfo], alignment: u64) -> Vec<u8> {
    let mut out = MAGIC.to_vec();
    VERSION.encode(&mut out);
    (tensors.len() as u64).encode(&mut out);
    (metadata.iter().len() as u64).encode(&mut out);
    for (key, value) in metadata.iter() {
        write_string(key, &mut out);
        write_value(value, &mut out);
    }
    let mut offset = 0u64;
    for tensor in tensors {
        write_string(&tensor.name, &mut out);
        (tensor.dims.len() as u32).encode(&mut out);
        tensor.dims.iter().for_each(|dim| dim.encode(&mut out));
        tensor.ty.id().encode(&mut out);
        offset.encode(&mut out);
        let end = offset.saturating_add(tensor.bytes().0);
        offset = end.checked_next_multiple_of(alignment).unwrap_or(u64::MAX);
    }
    out
}

fn wrong_length(tensor: &TensorInfo, reached: u64) -> Error {
    Error::DataLength {
        name: tensor.name.clone(),
        expected: tensor.bytes().0,
        given: reached - tensor.span.start,
    }
}
