//! Weights as they lie in the file.

use std::ops::Range;

use lodger_gguf::GgmlType;

use crate::aligned::Aligned;

/// Products are computed this many rows at a time: one block of the next product's input.
pub(crate) const STRIP_ROWS: usize = lodger_constants::BLOCK_VALUES;

/// One token's results for a strip of rows.
pub(crate) type Strip = Aligned<STRIP_ROWS>;

/// Rows of weights in one of the block formats.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    pub(crate) ty: GgmlType,
    pub(crate) width: usize,
    pub(crate) rows: usize,
    pub(crate) row_bytes: usize,
    pub(crate) bytes: &'a [u8],
}

impl<'a> Matrix<'a> {
    /// Views `bytes` as rows of `width` values.
    ///
    /// # Panics
    /// Unless `bytes` is whole rows, and a row whole blocks.
    pub fn new(ty: GgmlType, width: usize, bytes: &'a [u8]) -> Self {
        assert!(width > 0 && width.is_multiple_of(ty.block_values()), "{width} values of {ty}");
        let row_bytes = ty.row_bytes(width);
        assert!(bytes.len().is_multiple_of(row_bytes), "a matrix ends within a row");
        Self { ty, width, rows: bytes.len() / row_bytes, row_bytes, bytes }
    }

    #[inline(always)]
    pub(crate) fn slice(&self, rows: Range<usize>) -> Self {
        let bytes = &self.bytes[rows.start * self.row_bytes..rows.end * self.row_bytes];
        Self { bytes, rows: rows.len(), ..*self }
    }
}
