//! Holding an answer to a schema.

use lodger_chat::{Constraint, Demands, Grammars, Part};
use lodger_gguf::TokenId;
use serde_json::{Value, json};

use crate::support::{TOKENIZER, token};
use crate::walk::{FREE, Model};

const _: fn() = || {
    fn is_shared<T: Send + Sync>() {}
    fn is_sent<T: Send + 'static>() {}
    is_shared::<Grammars>();
    is_sent::<Constraint>();
};

#[test]
fn any_walk_gives_json_that_fits() {
    let schema = json!({
        "type": "object",
        "properties": {
            "na\"me": {"type": "string", "maxLength": 4},
            "sizes": {"type": "array", "items": {"$ref": "#/$defs/size"}, "minItems": 1},
            "next": {"$ref": "#"},
        },
        "required": ["na\"me", "sizes"],
        "additionalProperties": false,
        "$defs": {"size": {"type": "integer", "minimum": 1, "maximum": 99}},
    });
    fn fits(value: &Value) -> bool {
        let sizes = value["sizes"].as_array().unwrap();
        value["na\"me"].as_str().unwrap().chars().count() <= 4
            && !sizes.is_empty()
            && sizes.iter().all(|size| (1..100).contains(&size.as_u64().unwrap()))
            && value.get("next").is_none_or(fits)
    }
    for model in Model::all() {
        for seed in 0..20 {
            let parts = model.walk(&Demands { schema: Some(&schema), ..FREE }, seed);
            let [Part::Answer(text)] = &parts[..] else { panic!("{parts:?}") };
            assert!(fits(&serde_json::from_str(text).unwrap()), "{text}");
        }
    }
}

#[test]
fn whitespace_is_bounded_and_only_a_stop_follows() {
    let (model, schema) = (Model::tiny(), json!({"type": "object"}));
    let demands = Demands { schema: Some(&schema), ..FREE };
    assert!(model.may_say(&demands, "{\n  \"a\": [1, {}]\n}"));
    assert_eq!(model.after(&demands, "{}").unwrap(), TOKENIZER.stop_tokens());
    assert!(!model.may_say(&demands, "{\"a\": 1") && !model.may_say(&demands, "[]"));
    for start in ["", "{", "{\"a\"", "{\"a\":", "{\"a\":1", "{\"a\":1,"] {
        for space in [" ", "\n", "\n "] {
            assert_eq!(model.after(&demands, &(start.to_owned() + &space.repeat(50))), None);
        }
    }
}

#[test]
fn control_tokens_and_padding_stay_out_of_strings() {
    let schema = json!({"type": "string"});
    for model in Model::all() {
        let demands = Demands { schema: Some(&schema), ..FREE };
        let allowed = model.after(&demands, "\"a").unwrap();
        let is_text =
            |&t: &TokenId| !model.tokenizer.is_control(t) && !model.tokenizer.bytes(t).is_empty();
        assert!(allowed.len() > 100 && allowed.iter().all(is_text));
        assert_eq!(model.after(&demands, "\"a<|im_start|>"), None);
        assert!(model.constraint(&demands).accept(TokenId(u32::MAX)).is_err());
    }
}

#[test]
fn reasoning_is_free_but_cannot_stop_or_call() {
    let (model, schema) = (Model::tiny(), json!({"type": "integer"}));
    let demands = Demands { schema: Some(&schema), opens_in_reasoning: true, ..FREE };
    let allowed = model.after(&demands, "Well, {").unwrap();
    let barred: Vec<_> = (0..320).map(TokenId).filter(|id| !allowed.contains(id)).collect();
    assert_eq!(barred, [TOKENIZER.stop_tokens(), &[token("<tool_call>")]].concat());
    assert!(!model.after(&demands, "<<tool_call").unwrap().contains(&token(">")));
    assert!(model.may_say(&demands, "a\n</think>\n\n12"));
    assert!(!model.may_say(&demands, "a\n</think>\n\n"));
}

#[test]
fn what_cannot_be_enforced_is_ignored() {
    let schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "x-guidance": {"whitespace_pattern": "x*"},
        "type": "object",
        "propertyNames": {"pattern": "^[a-z]+$"},
        "properties": {
            "id": {"type": "string", "format": "clover", "pattern": "^(?!\\.).+$", "required": true},
            "title": {"type": "array", "uniqueItems": true, "maxItems": 9_007_199_254_740_991_u64},
            "n": {"oneOf": [{"type": "integer"}, {"type": "number"}], "not": {"const": 1}},
        },
        "additionalProperties": false,
    });
    let (model, demands) = (Model::tiny(), Demands { schema: Some(&schema), ..FREE });
    assert!(model.may_say(&demands, r#"{"id": "a", "title": [1], "n": 2}"#));
    assert!(!model.may_say(&demands, r#"{"id": 1}"#) && !model.may_say(&demands, "{x}"));
}
