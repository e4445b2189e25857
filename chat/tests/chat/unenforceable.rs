//! Demands that cannot be met, and schemas that are meant to do harm.

use lodger_chat::{Demands, Error, ToolChoice};
use lodger_gguf::TokenId;
use serde_json::{Map, Value, json};

use crate::support::tool;
use crate::walk::{FREE, Model};

fn refusal(demands: &Demands) -> String {
    match Model::tiny().grammars.constraint(demands) {
        Err(Error::Unenforceable(reason)) => reason,
        other => panic!("{:?} for {:.200}", other.err(), format!("{demands:?}")),
    }
}

/// Definitions of which each is made from a reference to the next.
fn chain(len: usize, link: impl Fn(String) -> Value) -> Value {
    let mut definitions: Map<_, _> =
        (0..len).map(|n| (format!("d{n}"), link(format!("#/$defs/d{}", n + 1)))).collect();
    definitions.insert(format!("d{len}"), json!({"type": "object"}));
    json!({"$ref": "#/$defs/d0", "$defs": definitions})
}

fn nested(levels: usize, wrap: impl Fn(Value) -> Value) -> Value {
    (0..levels).fold(json!({"type": "object"}), |inner, _| wrap(inner))
}

#[test]
fn a_choice_needs_its_tool() {
    let reason = refusal(&Demands { choice: &ToolChoice::Required, ..FREE });
    assert!(reason.contains("no tools"), "{reason}");
    for (name, parameters, expected) in [
        ("g", json!({}), "\"f\" is not among"),
        ("f", json!({"properties": {"a>b": {}}}), "parameter \"a>b\" of \"f\" has a name"),
        ("f", json!({"properties": {"p": false}, "required": ["p"]}), "no value fits"),
    ] {
        let (tools, choice) = ([tool(name, &parameters)], ToolChoice::Named("f".into()));
        let reason = refusal(&Demands { tools: &tools, choice: &choice, ..FREE });
        assert!(reason.contains(expected), "{reason}");
    }
}

#[test]
fn an_unusable_schema_is_refused_with_the_reason() {
    let object = json!({"type": "object"});
    let doubling = |next| {
        let half = json!({"type": "object", "$ref": next});
        json!({"properties": {"a": half, "b": half}})
    };
    for (schema, expected) in [
        (json!("object"), "must be a JSON object"),
        (json!({"type": "clover"}), "clover"),
        (json!({"type": "string", "pattern": "("}), "unclosed group"),
        (json!({"type": "integer", "minimum": 2, "maximum": 1}), "minimum"),
        (json!({"$ref": "#/$defs/gone"}), "\"gone\""),
        (json!({"$ref": "other.json"}), "not a path within it"),
        (json!({"$ref": "#"}), "without end"),
        (json!({"type": "object", "properties": {"a": {"$ref": "#"}}, "required": ["a"]}), "end"),
        (json!({"anyOf": [{"$ref": "#"}, {"$ref": "#"}]}), "nothing fits"),
        (json!({"type": "array", "minItems": 4_000_000_000_u64}), "minItems"),
        (json!({"enum": (0..400_000).collect::<Value>()}), "too large"),
        (json!({"const": "a".repeat(3 << 20)}), "too large"),
        (nested(200, |inner| json!({"items": inner})), "levels deep"),
        (json!({"const": nested(200, |inner| json!([inner]))}), "levels deep"),
        (nested(40, |it| json!({"properties": {"a": it}, "anyOf": [object, object]})), "too large"),
        (chain(10_000, |next| json!({"items": {"$ref": next}})), "levels deep"),
        (chain(40, doubling), "too large"),
    ] {
        for opens_in_reasoning in [false, true] {
            let reason = refusal(&Demands { schema: Some(&schema), opens_in_reasoning, ..FREE });
            assert!(reason.contains(expected), "{reason}");
        }
    }
}

#[test]
fn a_costly_schema_ends_in_a_constraint_or_an_error() {
    let model = Model::tiny();
    let wide: Map<_, _> = (0..5000).map(|n| (format!("p{n}"), json!({"type": "null"}))).collect();
    for schema in [
        json!({"type": "object", "properties": wide}),
        json!({"type": "string", "pattern": "^((((a|b){1,99}){1,99}){1,99}a(a|b){60})$"}),
        json!({"type": "string", "pattern": "(".repeat(5000) + &")".repeat(5000)}),
        json!({"type": "string", "const": "ab".repeat(50_000)}),
        json!({"type": "number", "minimum": 1e-300, "maximum": 1e300, "multipleOf": 1e-9}),
        nested(20, |inner| json!({"type": "array", "items": inner, "maxItems": 1000})),
    ] {
        let demands = Demands { schema: Some(&schema), ..FREE };
        let outcome = model.grammars.constraint(&demands).and_then(|constraint| {
            let mut constraint = constraint.unwrap();
            for _ in 0..5 {
                let mut words = constraint.allowed()?.unwrap().iter().zip(0..);
                let (word, index) = words.find(|(word, _)| **word != 0).unwrap();
                let token = TokenId(32 * index + word.trailing_zeros());
                constraint.accept(token)?;
            }
            Ok(())
        });
        assert!(matches!(outcome, Ok(()) | Err(Error::Unenforceable(_))));
    }
}
