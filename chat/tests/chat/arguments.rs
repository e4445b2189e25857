//! The values of a call's arguments.

use lodger_chat::Part;
use serde_json::{Value, json};

use crate::reading::read;
use crate::support::tool;

fn argument_of(parameters: &Value, written: &str) -> Value {
    let text = format!(
        "<tool_call>\n<function=f>\n<parameter=p>\n{written}\n</parameter>\n</function>\n</tool_call>"
    );
    match &read(&text, &[tool("f", parameters)])[..] {
        [Part::Call(call)] if call.arguments.len() == 1 => call.arguments["p"].clone(),
        parts => panic!("{parts:?}"),
    }
}

fn argument(schema: &Value, written: &str) -> Value {
    let definitions = json!({
        "a b": {"type": "string"},
        "loop": {"anyOf": [{"$ref": "#/$defs/loop"}, {"type": "integer"}]},
    });
    argument_of(&json!({"properties": {"p": schema}, "$defs": definitions}), written)
}

#[test]
fn a_string_comes_back_unchanged() {
    for text in [
        "    indented\n",
        "\n\na\r",
        "",
        "{\"a\":1}",
        "\"quoted\"",
        "007",
        "7",
        "null",
        "ends with </parameter> here",
        "a</parameter>",
        "</parameter>\n</function>\nb",
        "</parameter><parameter=\n",
        "</function>\n</tool_call>",
        "<tool_call><function=g><parameter=q>🍀",
    ] {
        assert_eq!(argument(&json!({"type": "string"}), text), text);
    }
}

#[test]
fn the_schema_decides_the_type() {
    let long = "123456789012345678901234567890";
    for (schema, written, expected) in [
        (json!({"type": "integer"}), " 2 ", json!(2)),
        (json!({"type": "integer"}), "2.5", json!("2.5")),
        (json!({"type": "integer"}), long, json!(long)),
        (json!({"type": "number"}), "2.5", json!(2.5)),
        (json!({"type": "number"}), " two", json!(" two")),
        (json!({"type": "boolean"}), "True", json!(true)),
        (json!({"type": "boolean"}), "1", json!("1")),
        (json!({"type": "array"}), "[1,\n2]", json!([1, 2])),
        (json!({"type": "object"}), "[1]", json!("[1]")),
        (json!({"type": ["string", "null"]}), "None", json!(null)),
        (json!({"type": ["string", "null"]}), "2", json!("2")),
        (json!({"type": "string", "nullable": true}), "null", json!(null)),
        (json!({"anyOf": [{"type": "string"}, {"type": "array"}]}), "[]", json!([])),
        (json!({"oneOf": [{"type": "string"}, {"type": "array"}]}), "{}", json!("{}")),
        (json!({"allOf": [{}, {"type": "string"}]}), "2", json!("2")),
        (json!({"enum": ["1", 2]}), "1", json!("1")),
        (json!({"enum": ["1", 2]}), "2", json!(2)),
        (json!({"const": "true"}), "true", json!("true")),
        (json!({"$ref": "#/$defs/a%20b"}), "2", json!("2")),
        (json!({"$ref": "#/$defs/loop"}), "2", json!(2)),
        (json!({"$ref": "#/$defs/loop"}), "[]", json!("[]")),
        (json!({"$ref": "#/$defs/missing"}), "[]", json!([])),
    ] {
        assert_eq!(argument(&schema, written), expected, "{schema}");
    }
}

#[test]
fn an_unknown_parameter_is_json_if_it_can_be() {
    for parameters in [json!(null), json!({"additionalProperties": false})] {
        for json in ["{\"a\":1}", "[1]", "2.5", "false"] {
            assert_eq!(argument_of(&parameters, json).to_string(), json);
        }
        for text in ["null", "True", "007", "\"a\"", "123456789012345678901234567890"] {
            assert_eq!(argument_of(&parameters, text), text);
        }
    }
}

#[test]
fn parameters_are_found_behind_references_and_alternatives() {
    let object = json!({"properties": {"p": {"type": "string"}}});
    for parameters in [
        json!({"$ref": "#/definitions/it", "definitions": {"it": object}}),
        json!({"anyOf": [{"$ref": "#"}, object]}),
        json!({"additionalProperties": {"type": "string"}}),
    ] {
        assert_eq!(argument_of(&parameters, "2"), "2", "{parameters}");
    }
}
