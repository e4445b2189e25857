//! Sets of JSON types.

use serde_json::Value;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Kinds: u8 {
        const NULL = 1;
        const STRING = 2;
        const BOOLEAN = 4;
        const ARRAY = 8;
        const OBJECT = 16;
        const INTEGER = 32;
        const FRACTION = 64;
        const NUMBER = 32 | 64;
    }
}

impl Kinds {
    const NAMES: [(&str, Self); 7] = [
        ("null", Self::NULL),
        ("string", Self::STRING),
        ("boolean", Self::BOOLEAN),
        ("array", Self::ARRAY),
        ("object", Self::OBJECT),
        ("integer", Self::INTEGER),
        ("number", Self::NUMBER),
    ];

    /// What a schema's `type` admits. A name that is not known rules out nothing.
    pub fn named(name: &Value) -> Self {
        let is_it = |known| name.as_str().is_some_and(|name| name.eq_ignore_ascii_case(known));
        Self::NAMES.iter().find(|(known, _)| is_it(known)).map_or(Self::all(), |&(_, kinds)| kinds)
    }

    pub fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::NULL,
            Value::String(_) => Self::STRING,
            Value::Bool(_) => Self::BOOLEAN,
            Value::Array(_) => Self::ARRAY,
            Value::Object(_) => Self::OBJECT,
            Value::Number(number) => Self::written(&number.to_string()),
        }
    }

    /// That of compact JSON. For all but a number, its start is enough.
    pub fn written(json: &str) -> Self {
        match json.as_bytes().first() {
            Some(b'n') => Self::NULL,
            Some(b'"') => Self::STRING,
            Some(b't' | b'f') => Self::BOOLEAN,
            Some(b'[') => Self::ARRAY,
            Some(b'{') => Self::OBJECT,
            _ if json.parse().is_ok_and(|x: f64| x.fract() == 0.0) => Self::INTEGER,
            _ => Self::FRACTION,
        }
    }

    /// The names of the types in the set, but for `null` and `string`.
    pub fn other_names(self) -> Vec<&'static str> {
        let others = self - Self::NULL - Self::STRING;
        Self::NAMES.iter().filter(|it| others.intersects(it.1)).map(|it| it.0).collect()
    }
}
