//! A client's schema, copied into one that stands alone and that llguidance can take.

use serde_json::{Map, Value, json};

/// Below the 128 levels that llguidance's parser of JSON takes.
const MAX_DEPTH: usize = 100;

/// The grammar of a list grows with its bounds.
const MAX_ITEMS: f64 = 1000.0;
const MAX_LENGTH: f64 = 1_000_000.0;

/// What llguidance's regular expressions lack, and generated schemas often have.
const LOOKAROUND: [&str; 5] = ["(?=", "(?!", "(?<=", "(?<!", r"\b"];

/// The schema of a whole answer, as an object.
pub fn for_answer(schema: &Value) -> Result<Value, String> {
    match schema {
        Value::Bool(true) => Ok(json!({})),
        Value::Object(_) => Copier::new("#").schema(schema, 0),
        _ => Err("must be a JSON object".to_owned()),
    }
}

/// The schema of one parameter, narrowed to `types` if they are given. If it has references, the
/// `root` schema of its tool comes along.
pub fn for_parameter(
    schema: &Value,
    root: &Value,
    types: Option<&[&str]>,
) -> Result<Value, String> {
    let mut copier = Copier::new("#/$defs/tool");
    let mut whole = json!({"allOf": [copier.schema(schema, 0)?]});
    if let Some(types) = types {
        whole["type"] = json!(types);
    }
    if copier.has_references {
        whole["$defs"] = json!({"tool": copier.schema(root, 0)?});
    }
    Ok(whole)
}

struct Copier {
    /// Where the root will be in the copy.
    root: &'static str,
    has_references: bool,
}

impl Copier {
    fn new(root: &'static str) -> Self {
        Self { root, has_references: false }
    }

    /// Copies a schema, or a list of them.
    fn schema(&mut self, schema: &Value, depth: usize) -> Result<Value, String> {
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        match schema {
            Value::Array(list) => list.iter().map(|item| self.schema(item, depth + 1)).collect(),
            Value::Object(keywords) => {
                let mut copy = Map::new();
                for (keyword, value) in keywords {
                    if let Some(value) = self.keyword(keyword, value, depth + 1)? {
                        copy.insert(keyword.clone(), value);
                    }
                }
                Ok(copy.into())
            }
            _ => Ok(schema.clone()),
        }
    }

    /// Copies the value of a keyword, unless that is better left out.
    fn keyword(
        &mut self,
        name: &str,
        value: &Value,
        depth: usize,
    ) -> Result<Option<Value>, String> {
        let limit = if name.ends_with("Length") { MAX_LENGTH } else { MAX_ITEMS };
        let is_large = value.as_f64().is_some_and(|bound| bound > limit);
        let copy = match (name, value) {
            // These would change what references mean, or how llguidance is set up.
            ("$id" | "id" | "$schema" | "x-guidance", _) => return Ok(None),
            ("description" | "title" | "default" | "examples", _) => return Ok(None),
            ("required", Value::Bool(_) | Value::Null) => return Ok(None),
            ("pattern", Value::String(text)) if LOOKAROUND.iter().any(|it| text.contains(it)) => {
                return Ok(None);
            }
            ("maxItems" | "maxProperties" | "maxLength", _) if is_large => return Ok(None),
            ("minItems" | "minProperties" | "minLength", _) if is_large => {
                return Err(format!("has a {name} of more than {limit}"));
            }
            ("$ref", Value::String(reference)) => self.reference(reference)?,
            ("const" | "enum", _) if is_deeper(value, MAX_DEPTH.saturating_sub(depth)) => {
                return Err(too_deep());
            }
            ("const" | "enum", _) => value.clone(),
            ("properties" | "patternProperties" | "$defs" | "definitions", Value::Object(map)) => {
                let copy = |(key, schema): (&String, _)| {
                    Ok((key.clone(), self.schema(schema, depth + 1)?))
                };
                map.iter().map(copy).collect::<Result<Map<_, _>, String>>()?.into()
            }
            _ => self.schema(value, depth)?,
        };
        Ok(Some(copy))
    }

    fn reference(&mut self, reference: &str) -> Result<Value, String> {
        self.has_references = true;
        match reference.strip_prefix('#') {
            Some(path) if path.is_empty() || path.starts_with('/') => {
                Ok(format!("{}{path}", self.root).into())
            }
            _ => Err(format!("refers to {reference:?}, which is not a path within it")),
        }
    }
}

fn is_deeper(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(_) | Value::Object(_) if levels == 0 => true,
        Value::Array(items) => items.iter().any(|item| is_deeper(item, levels - 1)),
        Value::Object(fields) => fields.values().any(|field| is_deeper(field, levels - 1)),
        _ => false,
    }
}

fn too_deep() -> String {
    format!("is nested more than {MAX_DEPTH} levels deep")
}
