//! Templates from a file or a user: which is used, what it is given, and how it fails.

use lodger_chat::{ChatTemplate, Conversation, Error, Message, ToolCall};
use serde_json::{Value, json};

use crate::support::{built_in, call, chat, template, tiny_metadata};

fn render(source: &str) -> Result<String, Error> {
    ChatTemplate::for_model(&tiny_metadata(), Some(source))?.render(&chat([Message::user("Hi")]))
}

fn to_json(value: Value, options: &str) -> String {
    let conversation = Conversation { tools: vec![value], ..Conversation::default() };
    template(&format!("{{{{ tools[0] | tojson({options}) }}}}")).render(&conversation).unwrap()
}

#[test]
fn the_override_comes_before_the_file_and_the_file_before_the_built_in() {
    let mut metadata = tiny_metadata();
    metadata.insert("tokenizer.chat_template", "file");
    for (given, expected) in [(None, "file"), (Some("override"), "override")] {
        let template = ChatTemplate::for_model(&metadata, given).unwrap();
        assert_eq!(template.render(&Conversation::default()).unwrap(), expected);
        assert_eq!(template.source(), expected);
    }
    metadata.insert("tokenizer.chat_template", "");
    assert_eq!(ChatTemplate::for_model(&metadata, None).unwrap().source(), built_in().source());
}

#[test]
fn whitespace_is_as_in_transformers_whichever_editor_saved_the_file() {
    let source = "\u{feff}a\r\n  {% if true %}\r\n<b>\r\n  {% endif %}\r\nc\r\n";
    assert_eq!(render(source).unwrap(), "a\n<b>\nc");
}

#[test]
fn a_template_has_what_transformers_gives_it() {
    assert_eq!(render("{{ bos_token }}{{ eos_token }}").unwrap(), "<|endoftext|><|im_end|>");
    assert_eq!(render("{{ tools is none }} {{ enable_thinking }}").unwrap(), "True True");
    assert_eq!(render("{{ messages[0].content.upper().rstrip('I') }}").unwrap(), "H");
    assert_eq!(render("{% for n in [1, 2] %}{{ n }}{% break %}{% endfor %}").unwrap(), "1");
    assert_eq!(render("{{ tools is iterable }} {{ messages is iterable }}").unwrap(), "False True");
    assert_eq!(
        render("a {%- generation %} generation{% endgeneration %}").unwrap(),
        "a generation"
    );
    let today = || jiff::ZonedDateTime::now().date().to_string();
    let (before, rendered) = (today(), render("{{ strftime_now('%Y-%m-%d') }}").unwrap());
    assert!(rendered == before || rendered == today(), "{rendered}");
}

#[test]
fn calls_and_results_carry_their_ids() {
    let request = ToolCall { id: Some("7".into()), ..call("f", &json!({"a": 1})) };
    let conversation = chat([
        Message::assistant_calling("", "", vec![request]),
        Message::Tool { content: "ok".into(), call_id: Some("7".into()), name: None },
    ]);
    let text = template("{{ messages | tojson }}").render(&conversation).unwrap();
    let request =
        json!({"type": "function", "id": "7", "function": {"name": "f", "arguments": {"a": 1}}});
    assert_eq!(
        serde_json::from_str::<Value>(&text).unwrap(),
        json!([
            {"role": "assistant", "content": "", "tool_calls": [request]},
            {"role": "tool", "content": "ok", "tool_call_id": "7"},
        ])
    );
}

#[test]
fn options_override_switches_but_not_messages() {
    let mut conversation = chat([Message::user("Hi")]);
    conversation.template_options.insert("enable_thinking".into(), false.into());
    conversation.template_options.insert("messages".into(), json!([]));
    let text = template("{{ enable_thinking }} {{ messages | length }}").render(&conversation);
    assert_eq!(text.unwrap(), "False 1");
}

#[test]
fn tojson_writes_what_python_does() {
    let value = || json!({"z": "<é🍀>&'\"\n", "a": [1, null, {}, []]});
    assert_eq!(to_json(value(), ""), r#"{"z": "<é🍀>&'\"\n", "a": [1, null, {}, []]}"#);
    assert_eq!(
        to_json(value(), "sort_keys=true, ensure_ascii=true, separators=(',', ':')"),
        r#"{"a":[1,null,{},[]],"z":"<\u00e9\ud83c\udf40>&'\"\n"}"#
    );
    assert_eq!(
        to_json(json!({"a": [true, []]}), "indent=2"),
        "{\n  \"a\": [\n    true,\n    []\n  ]\n}"
    );
    assert_eq!(
        to_json(json!([1.0, 0.0001, 1e-5, -2.5e-12, 1e15, 1e16]), ""),
        "[1.0, 0.0001, 1e-05, -2.5e-12, 1000000000000000.0, 1e+16]"
    );
}

#[test]
fn a_broken_template_names_the_line_and_the_way_out() {
    for source in ["a\n{% if %}", "a\n{{ nothing() }}", "a\n{{ 1 | tojson(colour=1) }}"] {
        let message = render(source).unwrap_err().to_string();
        assert!(
            message.contains("line 2") && message.contains("--chat-template-file"),
            "{message}"
        );
    }
}

#[test]
fn a_refusal_is_passed_on_in_one_line() {
    let error = render("{% macro m() %}{{ raise_exception('no\nway') }}{% endmacro %}{{ m() }}");
    assert!(matches!(error, Err(Error::Refused(reason)) if reason == "no way"));
}

#[test]
fn a_template_that_would_never_end_or_fill_memory_is_stopped() {
    let doubled = |start: &str, next: &str| {
        format!(
            "{{% set it = namespace(x={start}) %}}\
             {{% for _ in range(60) %}}{{% set it.x = {next} %}}{{% endfor %}}{{{{ it.x | tojson }}}}"
        )
    };
    for source in [
        "{% for _ in range(100000) %}{% for _ in range(100000) %}{% endfor %}{% endfor %}",
        "{% for _ in range(100000) %}{{ 'a' * 100000 }}{% endfor %}",
        "{{ 'a' * 40000000 }}",
        &doubled("'a'", "it.x ~ it.x"),
        &doubled("1", "[it.x, it.x]"),
    ] {
        assert!(matches!(render(source), Err(Error::RunawayTemplate)), "{source}");
    }
}

#[test]
fn a_template_that_would_overflow_the_stack_is_stopped() {
    for source in [
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
        "{% set it = namespace(x=1) %}{% for _ in range(300) %}{% set it.x = [it.x] %}{% endfor %}\
         {{ it.x | tojson }}",
    ] {
        assert!(matches!(render(source), Err(Error::BrokenTemplate(_))), "{source}");
    }
}

#[test]
fn deep_data_and_long_expressions_do_not_end_the_process() {
    let nested = "{% set it = namespace(x=1) %}{% for _ in range(20000) %}\
                  {% set it.x = [[[[[[[[it.x]]]]]]]] %}{% endfor %}done";
    assert_eq!(render(nested).unwrap(), "done");
    let sum = |terms| render(&format!("{{{{ messages|length{} }}}}", "*0".repeat(terms)));
    assert!(matches!(sum(3000).as_deref(), Ok("0") | Err(Error::BrokenTemplate(_))));
    assert!(matches!(sum(200_000), Err(Error::BrokenTemplate(why)) if why.contains("256 KiB")));
}

#[test]
fn the_limits_leave_room_for_a_very_long_conversation() {
    let turn = [Message::user("q".repeat(1000)), Message::assistant("a".repeat(1000), "r")];
    let messages: Vec<Message> = turn.into_iter().cycle().take(4000).collect();
    assert!(built_in().render(&chat(messages)).unwrap().len() > 4_000_000);
}
