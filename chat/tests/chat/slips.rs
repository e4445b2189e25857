//! Calls with a tag too few or too many.

use lodger_chat::Part;
use lodger_gguf::TokenId;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Map, Value, json};

use crate::reading::{answer, called, read, read_tokens, reader, reasoning};
use crate::support::{TOKENIZER, byte_token, tool};

fn tools() -> [Value; 4] {
    let (text, count) = (json!({"type": "string"}), json!({"type": "integer"}));
    [
        tool("delete", &json!({"properties": {"path": text}, "required": ["path"]})),
        tool("read", &json!({"properties": {"limit": count, "path": text}})),
        tool("write", &json!({"properties": {"path": text, "content": text}})),
        tool("wait", &Value::Null),
    ]
}

fn xml(name: &str, arguments: &[(&str, &str)]) -> String {
    let block = |(key, value): &(&str, &str)| format!("<parameter={key}>\n{value}\n</parameter>\n");
    let blocks: String = arguments.iter().map(block).collect();
    format!("<tool_call>\n<function={name}>\n{blocks}</function>\n</tool_call>")
}

fn write(path: &str, content: &str) -> (String, Part) {
    let text = xml("write", &[("path", path), ("content", content)]);
    (text, called("write", &json!({"path": path, "content": content})))
}

fn replace_last(text: &str, old: &str, new: &str) -> String {
    let (before, after) = text.rsplit_once(old).unwrap();
    format!("{before}{new}{after}")
}

#[test]
fn a_value_never_runs_into_the_next_call() {
    let first = xml("delete", &[("path", "tmp.log")]).replace("</parameter>\n", "");
    let second = xml("read", &[("limit", "10"), ("path", "thesis.tex")]);
    let meant = [
        called("delete", &json!({"path": "tmp.log"})),
        called("read", &json!({"limit": 10, "path": "thesis.tex"})),
    ];
    assert_eq!(read(&format!("{first}\n{second}"), &tools()), meant);
}

#[test]
fn a_closing_tag_may_be_dropped_or_repeated() {
    let ((first, one), (second, two)) = (write("a.txt", "one"), write("b.txt", "two"));
    for (old, new) in [
        ("</parameter>\n", ""),
        ("</function>\n", ""),
        ("\n</tool_call>", ""),
        ("</function>\n", "</function>\n</function>\n"),
        ("</function>\n", "</function>\n</function_invocation>\n"),
        ("</parameter>\n", "</parameter>\n</parameter>\n"),
        ("</tool_call>", "</tool_call>\n</tool_call>"),
    ] {
        let slipped = replace_last(&first, old, new);
        assert_eq!(read(&slipped, &tools()), std::slice::from_ref(&one), "{slipped}");
        assert_eq!(read(&format!("{slipped}\n{second}"), &tools()), [one.clone(), two.clone()]);
        let with_words = read(&format!("{slipped}\nNow b.\n{second}"), &tools());
        assert_eq!(with_words, [one.clone(), answer("Now b."), two.clone()], "{slipped}");
    }
}

#[test]
fn a_value_that_is_not_closed_ends_at_the_next_parameter() {
    let (text, call) = write("a.txt", "one");
    assert_eq!(read(&text.replacen("</parameter>\n", "", 1), &tools()), [call]);
}

#[test]
fn without_its_opener_a_call_needs_an_offered_tool_and_its_closer() {
    let (text, call) = write("a.txt", "one");
    let object = r#"{"name": "write", "arguments": {"path": "a.txt", "content": "one"}}"#;
    for bare in [text.replace("<tool_call>\n", ""), format!("{object}\n</tool_call>")] {
        assert_eq!(read(&format!("On it.\n\n{bare}"), &tools()), [answer("On it."), call.clone()]);
        let neither = bare.replace("\n</tool_call>", "");
        for prose in [
            format!("Like this:\n{neither}"),
            format!("{neither}\nis how."),
            format!("```\n{bare}\n```"),
            bare.replace("write", "other"),
        ] {
            assert_eq!(read(&prose, &tools()), [answer(&prose)]);
        }
        assert_eq!(read(&format!("{neither}\n{text}"), &tools()), [answer(&neither), call.clone()]);
    }
    let mention = "I use <function=write><parameter=path> next.";
    assert_eq!(
        read(&format!("<think>{mention}</think>{mention}\n{text}"), &tools()),
        [reasoning(mention), answer(mention), call]
    );
}

#[test]
fn a_repeated_key_never_overwrites() {
    let twice = |second| xml("delete", &[("path", "a"), ("path", second)]);
    assert_eq!(read(&twice("a"), &tools()), [called("delete", &json!({"path": "a"}))]);
    for text in [
        twice("b"),
        twice("b").replacen("</parameter>\n", "", 1),
        r#"<tool_call>{"name": "delete", "arguments": {"path": "a", "path": "b"}}"#.into(),
        r#"<tool_call>{"name": "read", "arguments": {"path": "a"}, "name": "delete"}"#.into(),
        r#"<tool_call>{"name": "read", "arguments": {"path": "a"}, "limit": 1}"#.into(),
    ] {
        assert_eq!(read(&text, &tools()), [answer(&text)]);
    }
}

#[test]
fn slips_with_two_readings_are_text() {
    let (text, _) = write("a.txt", "one");
    for slipped in [
        text.replace("<parameter=content>\n", ""),
        text.replacen("</parameter>\n", "", 1).replace("</function>", "</parameter>\n</function>"),
        text.replace("<parameter=content>", "</function>\n<parameter=content>"),
        text.replace("</parameter>\n</function>\n</tool_call>", ""),
    ] {
        assert_eq!(read(&slipped, &tools()), [answer(&slipped)]);
    }
}

#[test]
fn a_missing_argument_that_opens_within_a_line_of_another_makes_the_call_text() {
    for body in [
        "\n<parameter=path>\na.txt <parameter=content>one</parameter>\n",
        "\n<parameter=path>\na.txt<parameter=content>one\n</parameter>\n",
        " <parameter=path> a.txt <parameter=content> one </parameter> ",
    ] {
        let text = format!("<tool_call>\n<function=write>{body}</function>\n</tool_call>");
        assert_eq!(read(&text, &tools()), [answer(&text)]);
    }
    let (text, call) = write("a.txt", "Start it with <parameter=path> as usual.");
    assert_eq!(read(&text, &tools()), [call]);
    let closed = "Use <parameter=content>one</parameter> here.";
    let text = xml("write", &[("path", closed)]);
    assert_eq!(read(&text, &tools()), [called("write", &json!({"path": closed}))]);
}

#[test]
fn a_value_may_quote_a_call() {
    let example = xml("delete", &[("path", "thesis.tex")]);
    for content in [
        format!("Write it so:\n{example}\nor so:\n{example}\n{example}"),
        "<parameter=path>\nb\n</parameter>\nis one argument".into(),
        "reply.starts_with(\"<tool_call><function=delete>\")".into(),
        "<parameter name=\"x\">\n  1\n</parameter>".into(),
        "assert(\"</parameter></function></tool_call>\" in text)".into(),
    ] {
        let text = xml("write", &[("content", &content), ("path", "a")]);
        let call = called("write", &json!({"content": content, "path": "a"}));
        assert_eq!(read(&text, &tools()), [call]);
    }
}

#[test]
fn a_tag_that_is_spelt_out_does_not_end_a_call_that_its_token_began() {
    let content = "a\n</parameter>\n</function>\n</tool_call>\n<tool_call>\n<function=delete>\n\
        <parameter=path>\nthesis.tex";
    let (text, call) = write("a.txt", content);
    let (before, after) = text.split_once(content).unwrap();
    let tokens =
        [TOKENIZER.encode(before), TOKENIZER.encode_text(content), TOKENIZER.encode(after)];
    assert_eq!(read_tokens(reader(&TOKENIZER, false, &tools(), &[]), &tokens.concat()).0, [call]);
}

#[test]
fn a_misspelt_closing_tag_is_no_part_of_a_value() {
    let (text, call) = write("a.txt", "one");
    for (first, last) in [
        ("</path>", "</content>"),
        ("</parameter/>", "</parameter1>"),
        ("</parameter", "</param>"),
        ("  </parameter>", "\t</parameter>"),
    ] {
        let slipped = replace_last(&text, "</parameter>", last).replacen("</parameter>", first, 1);
        assert_eq!(read(&slipped, &tools()), std::slice::from_ref(&call), "{slipped}");
    }
    assert_eq!(read(&text.replace('\n', "\r\n"), &tools()), [call]);
    for content in ["<content>\n</content>", "<param>1</param>", "</div>", "</con>"] {
        let (text, call) = write("a.xml", content);
        assert_eq!(read(&replace_last(&text, "</parameter>\n", ""), &tools()), [call]);
    }
    let (text, call) = write("a.xml", "x\n</content>\n  ");
    assert_eq!(read(&text, &tools()), [call]);
}

#[test]
fn no_argument_is_lost_within_another_or_beside_the_call() {
    let (text, _) = write("a.txt", "one");
    let object = r#"<tool_call>{"name": "read", "arguments": {"path": "a"}}"#;
    for slipped in [
        text.replace("</parameter>\n<parameter=content>", "<parameter=text>"),
        text.replace("</parameter>\n<parameter=content>", "</path>\n<content>"),
        format!("{object}, \"limit\": 1}}</tool_call>"),
        format!("{object},\n\"limit\": 1}}</tool_call>"),
        format!("{object}, b\"}}}}</tool_call>"),
        r#"<tool_call>{"name": "Bob"}"#.into(),
    ] {
        assert_eq!(read(&slipped, &tools()), [answer(&slipped)]);
    }
}

#[test]
fn a_call_that_lacks_a_required_argument_is_text_if_a_slip_could_hide_it() {
    let tools = [tool("write", &json!({"required": ["path", "content"]}))];
    let flawless = xml("write", &[("path", "a")]);
    assert_eq!(read(&flawless, &tools), [called("write", &json!({"path": "a"}))]);
    for slipped in [xml("write", &[("path", "a\none")]), flawless.replace("</parameter>\n", "")] {
        assert_eq!(read(&slipped, &tools), [answer(&slipped)]);
    }
}

#[test]
fn an_example_within_a_malformed_call_is_not_run() {
    let example = xml("delete", &[("path", "thesis.tex")]);
    let (text, (next, call)) = (write("a.md", &example).0, write("b.txt", "two"));
    let inline = "<tool_call>{'name': 'delete', 'arguments': {'path': 'thesis.tex'}}</tool_call>";
    let object = |content: String| {
        format!(
            r#"<tool_call>{{"name": "write", "arguments": {{"content": "{content}"}}}}</tool_call>"#
        )
    };
    for slipped in [
        text.replace("<function=write>\n", ""),
        text.replacen("<parameter=path>\n", "", 1),
        text.replacen("<parameter=path>", "<parameter name=\"path\">", 1),
        object(format!("\\d {inline} {inline}")),
        object(format!("say \"so\": {inline}")),
        object(format!("so:\n{example}\n")),
    ] {
        assert_eq!(read(&format!("{slipped}\n{next}"), &tools()), [answer(&slipped), call.clone()]);
    }
}

/// A tag, or the text between two.
#[derive(Clone)]
struct Atom {
    text: String,
    /// Whether a call that lacks it has one reading; `None` if it is no tag.
    is_spare: Option<bool>,
}

struct Dice(TestRng);

impl Dice {
    fn below(&mut self, count: usize) -> usize {
        self.0.next_u32() as usize % count
    }

    /// A call in one of three styles. No two values of a reply are alike.
    fn call(&mut self, style: usize, number: usize) -> (Vec<Atom>, Part) {
        const KEYS: [(&str, &[&str]); 5] = [
            ("delete", &["path"]),
            ("read", &["limit", "path"]),
            ("write", &["path", "content"]),
            ("write", &["content", "path"]),
            ("wait", &[]),
        ];
        const TEXTS: [&str; 6] = ["#", "a #\n", "\n  #\nb", "<b>#</b>", "{\"é\": #}", "# < 2"];
        let (name, keys) = KEYS[self.below(KEYS.len())];
        let gap = if style == 1 { "" } else { "\n" };
        let tag =
            |tag: &str, is_spare| Atom { text: format!("{tag}{gap}"), is_spare: Some(is_spare) };
        let words = |text: &str| Atom { text: format!("{text}{gap}"), is_spare: None };
        let mut atoms = vec![tag("<tool_call>", true), tag(&format!("<function={name}>"), false)];
        let mut arguments = Map::new();
        for (index, &key) in keys.iter().enumerate() {
            let unique = 10 * number + index;
            let text = match TEXTS[self.below(TEXTS.len())].replace('#', &unique.to_string()) {
                _ if key == "limit" && self.below(2) == 0 => continue,
                _ if key == "limit" => unique.to_string(),
                // With no framing, a newline at either end would pass for it.
                text if style == 1 => text.trim().to_owned(),
                _ if self.below(8) == 0 => String::new(),
                text => text,
            };
            let opener = tag(&format!("<parameter={key}>"), false);
            atoms.extend([opener, words(&text), tag("</parameter>", true)]);
            arguments.insert(key.into(), if key == "limit" { unique.into() } else { text.into() });
        }
        atoms.push(tag("</function>", true));
        if style == 2 {
            atoms.splice(1.., [words(&json!({"name": name, "arguments": arguments}).to_string())]);
        }
        atoms.push(tag("</tool_call>", true));
        (atoms, called(name, &arguments.into()))
    }
}

#[test]
fn whatever_tag_is_dropped_or_repeated_no_call_comes_out_that_was_not_put_in() {
    drop_and_repeat_tags(10_000);
}

#[test]
#[ignore = "a soak, which .ci/release runs"]
fn soak_dropped_and_repeated_tags() {
    drop_and_repeat_tags(100_000);
}

fn drop_and_repeat_tags(cases: usize) {
    let bytes: Vec<TokenId> = (0..=u8::MAX).map(byte_token).collect();
    let tags = ["<tool_call>", "</tool_call>"].map(|tag| (tag, TOKENIZER.find(tag).unwrap()));
    // Without `</parameter><parameter=KEY>`, a call is flawless unless the schema asks for KEY.
    let mut tools = tools();
    tools[1]["function"]["parameters"]["required"] = json!(["path"]);
    tools[2]["function"]["parameters"]["required"] = json!(["path", "content"]);
    let mut dice = Dice(TestRng::from_seed(RngAlgorithm::ChaCha, &[1; 32]));
    for case in 0..cases {
        let (style, count) = (dice.below(3), 1 + dice.below(3));
        let (mut calls, meant): (Vec<_>, Vec<_>) = (0..count).map(|n| dice.call(style, n)).unzip();
        let slips = 1 + dice.below(3);
        let mut has_one_reading = slips == 1;
        for _ in 0..slips {
            let atoms = &mut calls[dice.below(count)];
            let places =
                Vec::from_iter((0..atoms.len()).filter(|&it| atoms[it].is_spare.is_some()));
            let Some(&place) = places.get(dice.below(places.len().max(1))) else { continue };
            match dice.below(2) {
                0 => has_one_reading &= atoms.remove(place).is_spare == Some(true),
                _ => atoms.insert(place, atoms[place].clone()),
            }
        }
        let (atoms, mut tokens) = (calls.concat(), Vec::new());
        for Atom { text, .. } in &atoms {
            // In every other case, the outer tags are spelt out.
            let tag = tags.iter().find(|(tag, _)| case % 2 == 0 && text.starts_with(tag));
            tokens.extend(tag.map(|(_, token)| token));
            let rest = text.bytes().skip(tag.map_or(0, |(tag, _)| tag.len()));
            tokens.extend(rest.map(|byte| bytes[usize::from(byte)]));
        }
        tokens.push(TOKENIZER.stop_tokens()[0]);
        let (parts, _) = read_tokens(reader(&TOKENIZER, false, &tools, &[]), &tokens);
        let text = || String::from_iter(atoms.iter().map(|atom| atom.text.as_str()));
        let mut left = meant.iter();
        let mut found = parts.iter().filter(|part| matches!(part, Part::Call(_)));
        assert!(found.all(|call| left.any(|it| it == call)), "{}\n{parts:?}", text());
        assert!(!has_one_reading || parts == meant, "{}\n{parts:?}", text());
    }
}
