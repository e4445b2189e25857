//! One unpacking routine for each quantised format. `plain` describes the layouts.

mod lattice;
mod long;
mod short;

use lodger_gguf::GgmlType;

pub(super) use lattice::{Iq2S, Iq2Xs, Iq2Xxs, Iq3S, Iq3Xxs};
pub(super) use long::{Iq4Xs, Q2K, Q3K, Q4K, Q5K, Q6K};
pub(super) use short::{Iq4Nl, Mxfp4, Q4_0, Q4_0x8, Q4_1, Q5_0, Q5_1, Q8_0};

use super::panel::Panel;
use crate::simd::{Column, Simd};

/// A block format.
pub(super) trait Format<S: Simd> {
    const TYPE: GgmlType;
    /// How many of its blocks are unpacked at a time.
    const BLOCKS: usize;
    type Panel: Panel<S>;

    /// Hands `sink` a panel for each 32 values of the blocks at `column`, in order.
    fn unpack(column: Column<S>, sink: &mut impl Sink<Self::Panel>);
}

/// Takes a tile's panels from left to right.
pub(super) trait Sink<P> {
    fn take(&mut self, panel: P);
}

/// Declares a format: its type in the file, its kind of panel, and [`Format::unpack`].
macro_rules! block_format {
    ($name:ident: $ty:ident $(x $blocks:literal)? -> $panel:ty, |$column:ident, $sink:ident| $unpack:block) => {
        pub(crate) struct $name;

        impl<S: Simd> $crate::vector::formats::Format<S> for $name {
            const TYPE: lodger_gguf::GgmlType = lodger_gguf::GgmlType::$ty;
            const BLOCKS: usize = 1 $(* $blocks)?;
            type Panel = $panel;

            #[inline(always)]
            fn unpack($column: crate::simd::Column<S>, $sink: &mut impl $crate::vector::formats::Sink<$panel>) $unpack
        }
    };
}
use block_format;
