//! The tests' models and expected results, in forms that a shell can read.
//!
//! A model `NAME.gguf` has its input in `NAME.tokens`, and may have its last logits in `NAME.f32`.

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

use super::recipes::{Recipe, VOCABULARY, tokens};
use crate::workspace;

/// Each model of which llama.cpp's logits are known, and the length of its text.
const AGAINST_LLAMA_CPP: [(&str, Recipe, u32); 3] = [
    ("ragged-clover", Recipe::RAGGED_CLOVER, 40),
    ("wide-qwen", Recipe::WIDE_QWEN, 40),
    ("granite", Recipe::GRANITE, 1100),
];
/// The length of the quantised model's text: a long pass, and then a short one.
const QUANTISED_TOKENS: u32 = 45;

#[derive(Deserialize)]
struct Causal {
    tokens: Vec<u32>,
}

#[derive(Deserialize)]
struct Greedy {
    cases: Vec<Reply>,
}

#[derive(Deserialize)]
struct Reply {
    prompt: Vec<u32>,
    output: Vec<u32>,
}

pub fn write(folder: &Path) -> Result<()> {
    let fixture = |name: &str| workspace::root().join("tests/fixtures").join(name);
    let file = |name: &str, extension| folder.join(name).with_extension(extension);
    let dummy = |name, recipe: Recipe, count| -> Result<()> {
        recipe.dummy(VOCABULARY).write(fs::File::create(file(name, "gguf"))?, |_| {})?;
        Ok(fs::write(file(name, "tokens"), listed(&tokens(count)))?)
    };

    let Causal { tokens } = serde_json::from_slice(&fs::read(fixture("clover-tiny/causal.json"))?)?;
    fs::copy(fixture("clover-tiny/model.gguf"), file("clover-tiny", "gguf"))?;
    fs::copy(fixture("clover-tiny/causal-logits.f32"), file("clover-tiny", "f32"))?;
    fs::write(file("clover-tiny", "tokens"), listed(&tokens))?;

    let Greedy { cases } = serde_json::from_slice(&fs::read(fixture("clover-tiny/greedy.json"))?)?;
    let line = |Reply { prompt, output }: &Reply| {
        format!("{} {} {}\n", listed(prompt), output.len(), listed(output))
    };
    fs::write(file("clover-tiny", "replies"), cases.iter().map(line).collect::<String>())?;

    for (name, recipe, count) in AGAINST_LLAMA_CPP {
        dummy(name, recipe, count)?;
        fs::copy(fixture(&format!("llama-cpp-logits/{name}.f32")), file(name, "f32"))?;
    }
    dummy("quantised", Recipe::QUANTISED, QUANTISED_TOKENS)
}

fn listed(tokens: &[u32]) -> String {
    tokens.iter().map(u32::to_string).collect::<Vec<_>>().join(",")
}
