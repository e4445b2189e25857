//! What a metadata key can hold.

use serde::Serialize;

use crate::Strings;

macro_rules! values {
    ($($variant:ident($scalar:ty),)*) => {
        /// The value of a metadata key. It serialises as the bare number, string or list.
        #[derive(Clone, Debug, PartialEq, Serialize, derive_more::From)]
        #[serde(untagged)]
        pub enum Value {
            $(
                #[doc = concat!("One `", stringify!($scalar), "`.")]
                $variant($scalar),
            )*
            /// Text. Bytes that are not UTF-8 are read as U+FFFD.
            String(String),
            /// A list of values of one type.
            Array(Array),
        }

        /// A list of values of one type.
        #[derive(Clone, Debug, PartialEq, Serialize)]
        #[serde(untagged)]
        pub enum Array {
            $(
                #[doc = concat!("A list of `", stringify!($scalar), "`.")]
                $variant(Vec<$scalar>),
            )*
            /// A list of strings.
            String(Strings),
            /// A list of lists, which the format allows and llama.cpp refuses.
            Nested(Vec<Array>),
        }

        impl Value {
            /// The type as a person would write it: `u32`, `string`, `[f32; 64]`.
            pub fn type_name(&self) -> String {
                match self {
                    $(Self::$variant(_) => stringify!($scalar).to_owned(),)*
                    Self::String(_) => "string".to_owned(),
                    Self::Array(array) => format!("[{}; {}]", array.item_type_name(), array.len()),
                }
            }
        }

        impl Array {
            /// The number of items.
            pub fn len(&self) -> usize {
                match self {
                    $(Self::$variant(items) => items.len(),)*
                    Self::String(items) => items.len(),
                    Self::Nested(items) => items.len(),
                }
            }

            /// A copy of the item at `index`, if the list is that long.
            pub fn get(&self, index: usize) -> Option<Value> {
                match self {
                    $(Self::$variant(items) => items.get(index).copied().map(Value::$variant),)*
                    Self::String(items) => items.get(index).map(Value::from),
                    Self::Nested(items) => items.get(index).cloned().map(Value::Array),
                }
            }

            fn item_type_name(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => stringify!($scalar),)*
                    Self::String(_) => "string",
                    Self::Nested(_) => "array",
                }
            }
        }

        $(
            impl From<Vec<$scalar>> for Value {
                fn from(items: Vec<$scalar>) -> Self {
                    Self::Array(Array::$variant(items))
                }
            }
        )*
    };
}

values! {
    U8(u8),
    I8(i8),
    U16(u16),
    I16(i16),
    U32(u32),
    I32(i32),
    U64(u64),
    I64(i64),
    F32(f32),
    F64(f64),
    Bool(bool),
}

impl Value {
    /// The value of an integer of any width and sign.
    pub(crate) fn integer(&self) -> Option<i128> {
        match *self {
            Self::U8(n) => Some(n.into()),
            Self::I8(n) => Some(n.into()),
            Self::U16(n) => Some(n.into()),
            Self::I16(n) => Some(n.into()),
            Self::U32(n) => Some(n.into()),
            Self::I32(n) => Some(n.into()),
            Self::U64(n) => Some(n.into()),
            Self::I64(n) => Some(n.into()),
            _ => None,
        }
    }
}

impl Array {
    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Copies of the items, in order.
    pub fn iter(&self) -> impl Iterator<Item = Value> {
        (0..).map_while(|index| self.get(index))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

impl From<Strings> for Value {
    fn from(items: Strings) -> Self {
        Self::Array(Array::String(items))
    }
}

impl From<Vec<&str>> for Value {
    fn from(items: Vec<&str>) -> Self {
        Strings::from_iter(items).into()
    }
}
