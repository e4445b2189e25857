//! Streaming a reply.

use lodger_chat::{Piece, ReplyStream};
use lodger_gguf::TokenId;
use proptest::prelude::*;

use crate::support::{TOKENIZER, byte_token, cases, fixture, retyped, token, tokens};

/// All the reasoning and all the answer.
fn read(mut stream: ReplyStream, tokens: &[TokenId]) -> [String; 2] {
    let mut pieces: Vec<Piece> = tokens.iter().filter_map(|&token| stream.push(token)).collect();
    pieces.extend(stream.finish());
    let [mut reasoning, mut answer] = [String::new(), String::new()];
    for piece in pieces {
        let (whole, text) = match piece {
            Piece::Reasoning(text) => (&mut reasoning, text),
            Piece::Answer(text) => (&mut answer, text),
        };
        assert!(!text.is_empty());
        *whole += &text;
    }
    [reasoning, answer]
}

#[test]
fn the_tiny_clovers_replies_are_told_apart() {
    let cases = cases(&fixture("greedy.json"), "cases");
    let reply = |case: usize, opens_in_reasoning| {
        read(ReplyStream::new(&TOKENIZER, opens_in_reasoning), &tokens(&cases[case]["output"]))
    };
    let count = "one, two, three, four, five, six, seven, eight, nine, ten, eleven, twelve.";
    assert_eq!(reply(0, true), ["Count up from one.", count]);
    let call = "<tool_call>\n<function=weather>\n<parameter=city>\nOslo\n</parameter>\n</function>\n</tool_call>";
    assert_eq!(reply(2, true), ["Use the tool.", call]);
    let greeting = "Hi there! Grüße from a very small model that knows four things 🍀";
    assert_eq!(reply(3, false), ["", greeting]);
}

#[test]
fn only_the_newlines_that_frame_a_tag_are_dropped() {
    for (opens_in_reasoning, text, expected) in [
        (true, "a\n\nb\n\n</think>\n\n  c\n\nd\n", ["a\n\nb", "  c\n\nd\n"]),
        (true, "\n</think>\n\n", ["", ""]),
        (true, "<think>\na</think>b", ["a", "b"]),
        (true, "a<think>b\n", ["a<think>b\n", ""]),
        (true, "a</think>b</think>c", ["a", "b</think>c"]),
        (false, "\n<think>\na\n</think>\n\nb", ["a", "b"]),
        (false, "\n\na\n", ["", "\n\na\n"]),
        (false, "\n", ["", "\n"]),
        (false, "a <think>b</think>", ["", "a <think>b</think>"]),
        (false, "<|im_start|>a<|mask|>b<|endoftext|>", ["", "ab"]),
    ] {
        let by_word = TOKENIZER.encode(text);
        let by_byte: Vec<TokenId> = by_word
            .iter()
            .flat_map(|&id| match TOKENIZER.bytes(id) {
                [b'<', ..] => vec![id],
                bytes => bytes.iter().copied().map(byte_token).collect(),
            })
            .collect();
        for tokens in [by_word, by_byte] {
            let stream = ReplyStream::new(&TOKENIZER, opens_in_reasoning);
            assert_eq!(read(stream, &tokens), expected, "{text:?}");
        }
    }
}

#[test]
fn a_character_comes_out_with_its_last_byte() {
    let mut stream = ReplyStream::new(&TOKENIZER, false);
    let pieces: Vec<_> = "🍀".bytes().map(|byte| stream.push(byte_token(byte))).collect();
    assert_eq!(pieces, [None, None, None, Some(Piece::Answer("🍀".into()))]);
}

#[test]
fn a_character_that_is_cut_short_stays_on_its_side_of_the_tag() {
    let tokens = [token("\n"), byte_token(0xf0), token("</think>"), byte_token(0x9f)];
    assert_eq!(read(ReplyStream::new(&TOKENIZER, true), &tokens), ["\u{fffd}", "\u{fffd}"]);
}

#[test]
fn a_raw_stream_keeps_tags_and_newlines() {
    let tokens = TOKENIZER.encode("<think>\na\n</think>\n\nb<|im_end|>");
    assert_eq!(read(ReplyStream::raw(&TOKENIZER), &tokens), ["", "<think>\na\n</think>\n\nb"]);
}

#[test]
fn reasoning_tags_work_when_they_are_control_tokens() {
    let tokenizer = retyped(&["<think>", "</think>"], 3);
    let tokens = tokenizer.encode("<think>a</think>b");
    assert_eq!(read(ReplyStream::new(&tokenizer, false), &tokens), ["a", "b"]);
    assert_eq!(read(ReplyStream::raw(&tokenizer), &tokens), ["", "<think>a</think>b"]);
}

proptest! {
    #[test]
    fn any_bytes_read_as_they_would_all_at_once(bytes: Vec<u8>) {
        let tokens: Vec<TokenId> = bytes.iter().copied().map(byte_token).collect();
        let text = String::from_utf8_lossy(&bytes);
        prop_assert_eq!(read(ReplyStream::new(&TOKENIZER, false), &tokens), ["", &text]);
    }
}
