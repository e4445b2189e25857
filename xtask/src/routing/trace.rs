//! The experts that a model chose, token by token, and the file that keeps them.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use lodger_planner::Tokens;
use lodger_runtime::Expert;

use crate::workspace;

const VERSION: u32 = 1;
/// A word has a bit for each expert of a layer.
pub const MOST_EXPERTS: usize = u32::BITS as usize;

/// The passes of one conversation.
#[derive(Clone, Debug, PartialEq)]
pub struct Trace {
    pub layers: usize,
    pub experts_per_layer: usize,
    pub passes: Vec<Pass>,
}

/// A prompt, or one token of a reply.
#[derive(Clone, Debug, PartialEq)]
pub struct Pass {
    pub tokens: Tokens,
    /// How many tokens chose each expert, in binary: for each layer a word for each digit, lowest
    /// first. For one token that is one word, with a bit for each chosen expert.
    digits: Vec<u32>,
}

pub fn folder() -> PathBuf {
    workspace::root().join("xtask/data/routing")
}

fn path(name: &str) -> PathBuf {
    folder().join(name).with_extension("trace")
}

/// How many binary digits a count of up to `tokens` has.
fn width(tokens: Tokens) -> usize {
    (u32::BITS - tokens.0.leading_zeros()) as usize
}

impl Pass {
    /// From each layer's choices, for all the `tokens` together.
    pub fn new<'a>(tokens: Tokens, layers: impl IntoIterator<Item = &'a [u32]>) -> Self {
        let digits = layers.into_iter().flat_map(|chosen| {
            let mut counts = [0; MOST_EXPERTS];
            chosen.iter().for_each(|&index| counts[index as usize] += 1);
            (0..width(tokens))
                .map(move |digit| counts.iter().rfold(0, |word, n| word << 1 | n >> digit & 1))
        });
        Self { tokens, digits: digits.collect() }
    }

    pub fn is_reply(&self) -> bool {
        self.tokens == Tokens(1)
    }

    /// The index of each expert of `layer` that was chosen, and by how many tokens.
    pub fn uses(&self, layer: usize) -> impl Iterator<Item = (usize, u32)> {
        let digits = &self.digits[layer * width(self.tokens)..][..width(self.tokens)];
        (0..MOST_EXPERTS)
            .map(|index| (index, digits.iter().rfold(0, |n, word| n << 1 | word >> index & 1)))
            .filter(|&(_, count)| count > 0)
    }

    pub fn chosen(&self, layer: usize) -> impl Iterator<Item = Expert> {
        self.uses(layer).map(move |(index, _)| Expert { layer, index })
    }
}

impl Trace {
    pub fn reply_tokens(&self) -> usize {
        self.passes.iter().filter(|pass| pass.is_reply()).count()
    }

    /// What each layer chose for each token of the replies, in the order in which they ran.
    pub fn reply_steps(&self) -> impl Iterator<Item = Vec<Expert>> {
        let replies = self.passes.iter().filter(|pass| pass.is_reply());
        replies.flat_map(|pass| (0..self.layers).map(|layer| pass.chosen(layer).collect()))
    }

    /// Little-endian words: the version, the two sizes, and then each pass's length and digits.
    pub fn write(&self, name: &str) -> Result<()> {
        let mut words = vec![VERSION, self.layers as u32, self.experts_per_layer as u32];
        for pass in &self.passes {
            words.push(pass.tokens.0);
            words.extend(&pass.digits);
        }
        let (path, bytes) = (path(name), words.into_iter().flat_map(u32::to_le_bytes));
        lodger_files::whole_file::write_bytes(&path, bytes.collect::<Vec<_>>())
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn read(name: &str) -> Result<Self> {
        let path = path(name);
        let read = || Self::parse(&fs::read(&path)?).context("it is not a whole trace");
        read().with_context(|| {
            format!("cannot read {}; remake it with --record {name}", path.display())
        })
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let (words, []) = bytes.as_chunks() else { return None };
        let words: Vec<u32> = words.iter().copied().map(u32::from_le_bytes).collect();
        let (&[VERSION, layers @ (1..), experts @ 1..=u32::BITS], mut rest) =
            words.split_first_chunk()?
        else {
            return None;
        };
        let (layers, mut passes) = (layers as usize, Vec::new());
        while let Some(&tokens) = rest.split_off_first() {
            let digits = rest.split_off(..layers * width(Tokens(tokens)))?.to_vec();
            passes.push(Pass { tokens: Tokens(tokens), digits });
        }
        let has_expert = |word: &u32| u32::BITS - word.leading_zeros() <= experts;
        let is_sound = passes.iter().flat_map(|pass| &pass.digits).all(has_expert);
        let trace = Self { layers, experts_per_layer: experts as usize, passes };
        (is_sound && trace.reply_tokens() > 0).then_some(trace)
    }
}
