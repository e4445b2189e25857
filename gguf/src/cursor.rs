//! Reads the pieces of a header from bytes that may end anywhere.

use std::borrow::Cow;

use crate::{Bytes, Fault, limits};

/// Why reading went no further.
#[derive(derive_more::From)]
pub(crate) enum Stop {
    /// The header is at least this long, which is more than the bytes at hand.
    Short(Bytes),
    #[from]
    Fault(Fault),
}

/// A value of fixed size, stored little-endian.
pub(crate) trait Scalar: Copy {
    const SIZE: usize = size_of::<Self>();

    /// Decodes exactly [`Self::SIZE`] bytes.
    fn decode(bytes: &[u8]) -> Self;

    fn encode(self, out: &mut Vec<u8>);
}

macro_rules! little_endian {
    ($($number:ty),*) => {$(
        impl Scalar for $number {
            fn decode(bytes: &[u8]) -> Self {
                let mut array = [0; Self::SIZE];
                array.copy_from_slice(bytes);
                Self::from_le_bytes(array)
            }

            fn encode(self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_le_bytes());
            }
        }
    )*};
}

little_endian!(u8, i8, u16, i16, u32, i32, u64, i64, f32, f64);

impl Scalar for bool {
    fn decode(bytes: &[u8]) -> Self {
        bytes[0] != 0
    }

    fn encode(self, out: &mut Vec<u8>) {
        out.push(self.into());
    }
}

/// A position in a header. Nothing is allocated for a length until its bytes are seen to be there.
pub(crate) struct Cursor<'a> {
    bytes: &'a [u8],
    position: usize,
    inner_arrays: u64,
    broken_text: u64,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0, inner_arrays: 0, broken_text: 0 }
    }

    pub fn position(&self) -> u64 {
        self.position as u64
    }

    /// Checks that `count` items of `size` bytes could follow, and gives the position after them.
    pub fn expect(&self, count: u64, size: usize) -> Result<usize, Stop> {
        let end = count.saturating_mul(size as u64).saturating_add(self.position());
        Fault::check_limit("bytes of header", end, limits::HEADER.0)?;
        if end > self.bytes.len() as u64 {
            return Err(Stop::Short(Bytes(end)));
        }
        Ok(end as usize)
    }

    /// The bytes of the next `count` items of `size` bytes.
    pub fn take(&mut self, count: u64, size: usize) -> Result<&'a [u8], Stop> {
        let end = self.expect(count, size)?;
        let taken = &self.bytes[self.position..end];
        self.position = end;
        Ok(taken)
    }

    pub fn scalar<T: Scalar>(&mut self) -> Result<T, Stop> {
        self.take(1, T::SIZE).map(T::decode)
    }

    pub fn scalars<T: Scalar>(&mut self, count: u64) -> Result<Vec<T>, Stop> {
        Ok(self.take(count, T::SIZE)?.chunks_exact(T::SIZE).map(T::decode).collect())
    }

    /// A string. A few tokens that are not UTF-8 are no reason to refuse a model.
    pub fn string(&mut self) -> Result<Cow<'a, str>, Stop> {
        let length = self.scalar()?;
        let bytes = self.take(length, 1)?;
        if let Ok(text) = str::from_utf8(bytes) {
            return Ok(text.into());
        }
        self.broken_text += length;
        Fault::check_limit("bytes of broken text", self.broken_text, limits::BROKEN_TEXT.0)?;
        Ok(String::from_utf8_lossy(bytes))
    }

    /// The name of a key or a tensor.
    pub fn name(&mut self) -> Result<&'a str, Stop> {
        let start = self.position;
        let length = self.scalar()?;
        Fault::check_limit("bytes in a name", length, limits::NAME_BYTES)?;
        match str::from_utf8(self.take(length, 1)?) {
            Ok(name) if !name.is_empty() => Ok(name),
            _ => Err(Fault::Damaged(format!("there should be a name at byte {start}")).into()),
        }
    }

    /// Counts arrays within arrays, which take several times more memory than they do file.
    pub fn count_inner_arrays(&mut self, count: u64) -> Result<(), Fault> {
        self.inner_arrays = self.inner_arrays.saturating_add(count);
        Fault::check_limit("arrays within arrays", self.inner_arrays, limits::INNER_ARRAYS)
    }
}
