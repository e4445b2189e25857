//! Refusing a schema that would take llguidance too long, before it is given one.
//!
//! To meet two schemas at once, llguidance copies each into every alternative of the other, and its
//! own limits do not count those copies. A few kilobytes can ask for more than any memory holds.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::calls::resolve;

/// Schemas in all, once the copies are made.
const MAX_SIZE: f64 = 300_000.0;
/// Schemas within schemas, through references too.
const MAX_DEPTH: usize = 150;

/// What the schemas of one grammar have cost so far.
#[derive(Default)]
pub struct Budget(f64);

impl Budget {
    pub fn spend_on(&mut self, schema: &Value) -> Result<(), String> {
        let mut estimate = Estimate { root: schema, targets: HashMap::new(), depth: 0, visits: 0 };
        self.0 += estimate.reference("#", 0)?.size;
        if self.0 > MAX_SIZE { Err(too_large()) } else { Ok(()) }
    }
}

#[derive(Clone, Copy)]
struct Cost {
    alternatives: f64,
    size: f64,
}

impl Cost {
    const ONE: Self = Self { alternatives: 1.0, size: 1.0 };

    fn and(self, other: Self) -> Self {
        let size = self.size * other.alternatives + other.size * self.alternatives;
        Self { alternatives: self.alternatives * other.alternatives, size: size.min(f64::MAX) }
    }
}

enum Target {
    /// Being estimated, since there were this many `choices`.
    Entered(usize),
    Known(Cost),
}

struct Estimate<'a> {
    root: &'a Value,
    targets: HashMap<&'a str, Target>,
    depth: usize,
    /// Bounds this estimate's own work, as one target can be referred to in many spellings.
    visits: usize,
}

impl<'a> Estimate<'a> {
    /// `choices` counts the places on the way here at which a value could have gone another way.
    fn schema(&mut self, schema: &'a Value, choices: usize) -> Result<Cost, String> {
        self.visits += 1;
        if self.visits as f64 > MAX_SIZE {
            return Err(too_large());
        }
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!("has references that nest more than {MAX_DEPTH} levels deep"));
        }
        let list = |keyword| schema[keyword].as_array().map_or(&[][..], Vec::as_slice);
        let mut cost = Cost { alternatives: 1.0, size: 1.0 + self.members(schema, choices)? };
        if let Some(reference) = schema["$ref"].as_str() {
            cost = cost.and(self.reference(reference, choices)?);
        }
        for part in list("allOf") {
            cost = cost.and(self.schema(part, choices)?);
        }
        if let count @ 1.. = list("enum").len() {
            cost = cost.and(Cost { alternatives: count as f64, size: count as f64 });
        }
        for options in ["anyOf", "oneOf"].map(list).into_iter().filter(|l| !l.is_empty()) {
            let mut sum = Cost { alternatives: 0.0, size: 0.0 };
            for option in options {
                let one = self.schema(option, choices + usize::from(options.len() > 1))?;
                sum.alternatives += one.alternatives;
                sum.size += one.size;
            }
            cost = cost.and(sum);
        }
        // Each pair of these is checked for overlap.
        let patterns = schema["patternProperties"].as_object().map_or(0, |map| map.len());
        cost.size += (list("oneOf").len() as f64 / 4.0).powi(2) + (patterns as f64 * 8.0).powi(2);
        self.depth -= 1;
        if cost.size > MAX_SIZE { Err(too_large()) } else { Ok(cost) }
    }

    /// The size of the schemas for what an object or array holds.
    fn members(&mut self, schema: &'a Value, choices: usize) -> Result<f64, String> {
        let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        let bound = |keyword| schema[keyword].as_f64().unwrap_or(0.0).max(0.0);
        let mut size = required.len() as f64 + bound("minItems") + bound("maxItems");
        let required: HashSet<&str> = required.iter().filter_map(Value::as_str).collect();
        // Any optional property can follow any other.
        let properties = schema["properties"].as_object().map_or(0, |map| map.len());
        size += (properties.saturating_sub(required.len()) as f64 / 2.0).powi(2).floor();
        for keyword in ["properties", "patternProperties"] {
            for (key, member) in schema[keyword].as_object().into_iter().flatten() {
                let must_be_there = schema["type"] == "object" && required.contains(key.as_str());
                size += self.schema(member, choices + usize::from(!must_be_there))?.size;
            }
        }
        for keyword in ["items", "prefixItems", "additionalItems", "additionalProperties"] {
            let Some(value) = schema.get(keyword) else { continue };
            for member in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
                size += self.schema(member, choices + 1)?.size;
            }
        }
        Ok(size)
    }

    fn reference(&mut self, reference: &'a str, choices: usize) -> Result<Cost, String> {
        match self.targets.get(reference) {
            Some(&Target::Known(cost)) => return Ok(cost),
            Some(&Target::Entered(before)) if before < choices => return Ok(Cost::ONE),
            Some(Target::Entered(_)) => {
                return Err("always contains itself, without end".to_owned());
            }
            None => {}
        }
        let target = resolve(reference, self.root);
        let name = reference.rsplit('/').next().unwrap_or(reference);
        let target =
            target.ok_or_else(|| format!("refers to {name:?}, which it does not define"))?;
        self.targets.insert(reference, Target::Entered(choices));
        let cost = self.schema(target, choices)?;
        self.targets.insert(reference, Target::Known(cost));
        Ok(cost)
    }
}

fn too_large() -> String {
    "is too large, once its references and alternatives are written out".to_owned()
}
