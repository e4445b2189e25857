//! Agreement with other people's results: those of Clover's authors, and of llama.cpp.

use std::path::Path;

use lodger_chat::{ChatTemplate, Conversation, Message, ReplyStream, Tokenizer};
use lodger_gguf::TokenId;
use serde_json::Value;

use crate::pieces::streamed;
use crate::support::{built_in, call, cases, fixture, metadata_of, optional_folder, tokens};

#[test]
fn the_fixture_matches_clovers_vectors() {
    check_text_vectors(&fixture("model.gguf"), &fixture("text.json"), true);
}

#[test]
fn the_official_template_matches_clovers_vectors() {
    let Some(folder) = optional_folder("LODGER_TEST_GOLDEN") else { return };
    check_text_vectors(&folder.join("mainline.gguf"), &folder.join("text.json"), false);
}

#[test]
fn real_vocabularies_match_llama_cpps_vectors() {
    let Some(folder) = optional_folder("LODGER_TEST_VOCABS") else { return };
    for name in
        ["qwen35", "qwen2", "refact", "starcoder", "gpt-2", "llama-bpe", "llama-spm", "phi-3"]
    {
        let path = |suffix| folder.join(format!("ggml-vocab-{name}.gguf{suffix}"));
        let mut metadata = metadata_of(&path(""));
        // llama.cpp does not normalise, and some of its vectors are decomposed accents.
        metadata.insert("tokenizer.ggml.normalizer.nfc", false);
        let tokenizer = Tokenizer::from_metadata(&metadata).unwrap();
        let texts = std::fs::read_to_string(path(".inp")).unwrap();
        let texts: Vec<&str> = texts.split_terminator("\n__ggml_vocab_test__\n").collect();
        let answers = std::fs::read_to_string(path(".out")).unwrap();
        assert!(texts.len() > 40 && texts.len() == answers.lines().count(), "{name}");

        for (text, answer) in texts.into_iter().zip(answers.lines()) {
            let expected: Vec<TokenId> =
                answer.split_whitespace().map(|id| TokenId(id.parse().unwrap())).collect();
            assert_eq!(tokenizer.encode(text), expected, "{name}: {text:?}");
            assert_eq!(streamed(ReplyStream::new(&tokenizer, false), &expected), text, "{name}");
        }
    }
}

fn check_text_vectors(model: &Path, vectors: &Path, is_built_in: bool) {
    let metadata = metadata_of(model);
    let tokenizer = Tokenizer::from_metadata(&metadata).unwrap();
    for case in cases(vectors, "encode") {
        let text = case["text"].as_str().unwrap();
        assert_eq!(tokenizer.encode(text), tokens(&case["tokens"]), "{text:?}");
    }

    let template = ChatTemplate::for_model(&metadata, None).unwrap();
    assert_eq!(template.source() == built_in().source(), is_built_in);
    for case in cases(vectors, "chat") {
        let (conversation, rendered) = (conversation(&case), case["rendered"].as_str().unwrap());
        assert_eq!(template.render(&conversation).unwrap(), rendered);
        let prompt = template.prompt(&conversation, &tokenizer).unwrap();
        assert_eq!(prompt.tokens, tokenizer.encode(rendered));
        assert_eq!(prompt.opens_in_reasoning, conversation.thinking);
    }
}

fn conversation(case: &Value) -> Conversation {
    let mut options = case.as_object().unwrap().clone();
    options.remove("rendered");
    Conversation {
        messages: list(&options.remove("messages").unwrap()).iter().map(message).collect(),
        tools: list(&options.remove("tools").unwrap_or_default()).to_vec(),
        thinking: options.remove("enable_thinking") != Some(false.into()),
        template_options: options,
    }
}

fn message(message: &Value) -> Message {
    let text = |field| message[field].as_str().unwrap_or_default();
    let calls = list(&message["tool_calls"]).iter().map(|request| {
        call(request["function"]["name"].as_str().unwrap(), &request["function"]["arguments"])
    });
    match text("role") {
        "system" => Message::system(text("content")),
        "user" => Message::user(text("content")),
        "tool" => Message::tool(text("content")),
        _ => {
            Message::assistant_calling(text("content"), text("reasoning_content"), calls.collect())
        }
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
