//! What the description of a tool says about its parameters.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::resolve;
use super::shape::Shape;

/// How many schemas may be combined to make the list of a tool's parameters.
const MAX_SCHEMAS: usize = 200;

#[derive(Debug, Default)]
pub struct Tool {
    pub name: String,
    /// The schema of all its arguments together, which a `$ref` points into.
    pub root: Value,
    /// The schema of each parameter, in the order that they are listed.
    pub parameters: Map<String, Value>,
    pub required: BTreeSet<String>,
}

impl Tool {
    /// The tools that have a name.
    pub fn list(descriptions: &[Value]) -> Vec<Self> {
        descriptions.iter().filter_map(Self::new).collect()
    }

    fn new(description: &Value) -> Option<Self> {
        let function = description.get("function").unwrap_or(description);
        let root = &function["parameters"];
        let name = function["name"].as_str()?.to_owned();
        let mut tool = Self { name, root: root.clone(), ..Self::default() };
        tool.gather_parameters(root);
        Some(tool)
    }

    /// Whether `key` could be one of its parameters. If it lists none, any could.
    pub fn takes(&self, key: &str) -> bool {
        self.parameters.is_empty() || self.parameters.contains_key(key)
    }

    pub fn shape_of(&self, key: &str) -> Shape<'_> {
        let for_others = self.root.get("additionalProperties").filter(|schema| schema.is_object());
        let schema = self.parameters.get(key).or(for_others);
        schema.map(|schema| Shape::of(schema, &self.root)).unwrap_or_default()
    }

    /// Looks through `$ref` and the combinators. What only some alternatives have is optional.
    fn gather_parameters(&mut self, root: &Value) {
        let mut schemas = vec![(root, true)];
        let mut alternatives = Map::new();
        for index in 0..MAX_SCHEMAS {
            let Some(&(schema, is_binding)) = schemas.get(index) else { break };
            for (key, property) in schema["properties"].as_object().into_iter().flatten() {
                if is_binding {
                    self.parameters.entry(key).or_insert_with(|| property.clone());
                } else if let Value::Array(list) = alternatives.entry(key).or_insert(json!([])) {
                    list.push(property.clone());
                }
            }
            let list = |keyword| schema[keyword].as_array().into_iter().flatten();
            if is_binding {
                self.required.extend(list("required").filter_map(Value::as_str).map(String::from));
            }
            let target = schema["$ref"].as_str().and_then(|reference| resolve(reference, root));
            let is_new = |target: &&Value| !schemas.iter().any(|s| std::ptr::eq(s.0, *target));
            let parts = target.filter(is_new).into_iter().chain(list("allOf"));
            schemas.extend(parts.map(|part| (part, is_binding)));
            schemas.extend(list("anyOf").chain(list("oneOf")).map(|part| (part, false)));
        }
        for (key, list) in alternatives {
            self.parameters.entry(key).or_insert_with(|| json!({"anyOf": list}));
        }
        for key in &self.required {
            self.parameters.entry(key).or_insert(json!({}));
        }
    }
}
