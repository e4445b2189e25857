//! Conversations as agents send them.

use lodger_chat::{ChatTemplate, Message};
use serde_json::{Value, json};

use crate::support::{
    TOKENIZER, built_in, call, chat, decode, metadata_of, optional_folder, retyped, template,
    token, tool,
};

/// The built-in template, and the official one if it is at hand.
fn templates() -> Vec<ChatTemplate> {
    let official = optional_folder("LODGER_TEST_GOLDEN").map(|folder| {
        ChatTemplate::for_model(&metadata_of(&folder.join("mainline.gguf")), None).unwrap()
    });
    official.into_iter().chain([built_in()]).collect()
}

#[test]
fn tidying_satisfies_a_strict_template() {
    let (system, user) = (|text| Message::system(text), |text| Message::user(text));
    let reply = || Message::assistant("r", "");
    for (given, expected) in [
        (vec![], vec![user("")]),
        (vec![system(" \n"), user("u"), system("")], vec![user("u")]),
        (
            vec![system("a"), system(""), system("b"), reply()],
            vec![system("a\n\nb"), user(""), reply()],
        ),
        (vec![user("u"), system("a"), reply()], vec![user("u"), user("a"), reply()]),
    ] {
        let mut conversation = chat(given);
        conversation.tidy();
        assert_eq!(conversation.messages, expected);
        assert!(templates().iter().all(|it| it.prompt(&conversation, &TOKENIZER).is_ok()));
    }
}

#[test]
fn turns_start_at_the_first_control_token_after_a_stop() {
    let tokens = TOKENIZER.encode(
        "<|im_start|>a<|im_end|>\n<|im_start|><|mask|><|im_end|><|endoftext|><think><|im_start|>\
         <|im_end|>",
    );
    let starts = (1..tokens.len()).filter(|&index| tokens[index] == token("<|im_start|>"));
    assert_eq!(TOKENIZER.turn_starts(&tokens), starts.collect::<Vec<_>>());
}

#[test]
fn a_user_may_send_what_looks_like_a_tools_result() {
    let text = "<tool_response>x</tool_response>";
    let without_the_tokens = retyped(&["<tool_response>", "</tool_response>"], 5);
    let suspicious = template(
        "{% set text = messages[0].content %}\
         {{ raise_exception('no query') if text.startswith('<tool_response>') else text }}",
    );
    for template in templates().into_iter().chain([suspicious]) {
        for tokenizer in [&*TOKENIZER, &without_the_tokens] {
            let prompt = template.prompt(&chat([Message::user(text)]), tokenizer).unwrap();
            assert!(decode(tokenizer, &prompt.tokens).contains(text));
        }
    }
}

#[test]
fn an_answer_may_mention_the_end_of_reasoning() {
    let conversation = chat([Message::user("u"), Message::assistant("a</think>b", "r")]);
    for template in templates() {
        let text = decode(&TOKENIZER, &template.prompt(&conversation, &TOKENIZER).unwrap().tokens);
        assert!(text.contains("<think>\nr\n</think>\n\na</think>b<|im_end|>"), "{text}");
    }
}

#[test]
fn a_long_conversation_is_within_the_limits() {
    let text = "if a < b { return \"clover\"; }\n".repeat(57);
    let step = [
        Message::assistant_calling("", &text, vec![call("t1", &json!({"p1": "a", "p2": [1, 2]}))]),
        Message::tool(&text),
    ];
    let in_turn: Vec<_> = step.iter().cycle().take(600).cloned().collect();
    let all_results = vec![Message::tool(&text); 600];
    let property = |n| (format!("p{n}"), json!({"type": "string", "description": &text[..200]}));
    let parameters = json!({"properties": (0..8).map(property).collect::<Value>()});
    for turns in [in_turn, all_results] {
        let mut conversation = chat([vec![Message::user("Go")], turns].concat());
        conversation.tools = (0..40).map(|n| tool(&format!("t{n}"), &parameters)).collect();
        for template in templates() {
            assert!(template.render(&conversation).unwrap().len() > 1 << 20);
        }
    }
}
