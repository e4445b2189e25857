//! The ways in which ggml stores a tensor's values.

use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, de};

use crate::Error;

macro_rules! ggml_types {
    ($($name:ident = $id:literal: $values:literal in $bytes:literal,)*) => {
        /// How a tensor's values are stored: in blocks of a fixed number of values and bytes.
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::Display)]
        pub enum GgmlType {
            $(
                #[doc = concat!("Blocks of ", $values, " in ", $bytes, " bytes.")]
                $name = $id,
            )*
        }

        impl GgmlType {
            /// Every type, in the order of their ids.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// The name that people know it by, such as `Q4_K`.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$name => stringify!($name)),* }
            }

            /// The values in one block.
            pub const fn block_values(self) -> usize {
                match self { $(Self::$name => $values),* }
            }

    /// Whether its values come in blocks.
    pub const fn is_quantised(self) -> bool {
        self.block_values() > 1
    }

            /// The size of one block.
            pub const fn block_bytes(self) -> usize {
                match self { $(Self::$name => $bytes),* }
            }
        }
    };
}

// NAME = id: values in bytes. The ids that are left out belong to types that ggml has withdrawn.
ggml_types! {
    F32 = 0: 1 in 4,
    F16 = 1: 1 in 2,
    Q4_0 = 2: 32 in 18,
    Q4_1 = 3: 32 in 20,
    Q5_0 = 6: 32 in 22,
    Q5_1 = 7: 32 in 24,
    Q8_0 = 8: 32 in 34,
    Q8_1 = 9: 32 in 36,
    Q2_K = 10: 256 in 84,
    Q3_K = 11: 256 in 110,
    Q4_K = 12: 256 in 144,
    Q5_K = 13: 256 in 176,
    Q6_K = 14: 256 in 210,
    Q8_K = 15: 256 in 292,
    IQ2_XXS = 16: 256 in 66,
    IQ2_XS = 17: 256 in 74,
    IQ3_XXS = 18: 256 in 98,
    IQ1_S = 19: 256 in 50,
    IQ4_NL = 20: 32 in 18,
    IQ3_S = 21: 256 in 110,
    IQ2_S = 22: 256 in 82,
    IQ4_XS = 23: 256 in 136,
    I8 = 24: 1 in 1,
    I16 = 25: 1 in 2,
    I32 = 26: 1 in 4,
    I64 = 27: 1 in 8,
    F64 = 28: 1 in 8,
    IQ1_M = 29: 256 in 56,
    BF16 = 30: 1 in 2,
    TQ1_0 = 34: 256 in 54,
    TQ2_0 = 35: 256 in 66,
    MXFP4 = 39: 32 in 17,
    NVFP4 = 40: 64 in 36,
    Q1_0 = 41: 128 in 18,
    Q2_0 = 42: 64 in 18,
    F8_E4M3 = 43: 1 in 1,
}

impl GgmlType {
    /// The number that stands for this type in a file.
    pub const fn id(self) -> u32 {
        self as u32
    }

    /// The type that a file means by `id`, if ggml has one.
    pub fn from_id(id: u32) -> Option<Self> {
        Self::ALL.iter().copied().find(|ty| ty.id() == id)
    }

    /// The size of a row of `values` values. A last block that is partly filled counts in full.
    pub const fn row_bytes(self, values: usize) -> usize {
        values.div_ceil(self.block_values()).saturating_mul(self.block_bytes())
    }
}

impl FromStr for GgmlType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let known = Self::ALL.iter().copied().find(|ty| ty.name().eq_ignore_ascii_case(name));
        known.ok_or_else(|| Error::UnknownTypeName(name.to_owned()))
    }
}

impl<'de> Deserialize<'de> for GgmlType {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_is_found_by_its_id_and_by_its_name_in_any_case() {
        for &ty in GgmlType::ALL {
            assert_eq!(GgmlType::from_id(ty.id()), Some(ty));
            assert_eq!(ty.name().to_lowercase().parse::<GgmlType>().unwrap(), ty);
        }
        assert_eq!(GgmlType::from_id(4), None);
        assert!("Q4_K_M".parse::<GgmlType>().unwrap_err().to_string().contains("Q4_K_M"));
    }

    #[test]
    fn serde_uses_the_name() {
        assert_eq!(serde_json::to_string(&GgmlType::IQ4_XS).unwrap(), r#""IQ4_XS""#);
        assert_eq!(serde_json::from_str::<GgmlType>(r#""q6_k""#).unwrap(), GgmlType::Q6_K);
    }

    #[test]
    fn rows_are_sized_in_whole_blocks() {
        assert_eq!(GgmlType::Q4_K.row_bytes(2048), 1152);
        assert_eq!(GgmlType::Q8_0.row_bytes(33), 68);
    }
}
