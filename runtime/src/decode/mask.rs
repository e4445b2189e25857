//! The set of tokens that may be sampled.

use lodger_gguf::TokenId;

/// One bit for each token of a vocabulary, set if the token is barred.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TokenMask {
    barred: Vec<u32>,
}

impl TokenMask {
    /// Allows every token but these.
    pub fn barring(tokens: impl IntoIterator<Item = TokenId>) -> Self {
        let mut mask = Self { barred: Vec::new() };
        mask.bar(tokens);
        mask
    }

    /// Allows only those tokens of a `vocabulary` whose bits are set, the lowest token first.
    pub fn allowing(bits: &[u32], vocabulary: usize) -> Self {
        let words = bits.iter().copied().chain(std::iter::repeat(0)).take(vocabulary.div_ceil(32));
        Self { barred: words.map(|word| !word).collect() }
    }

    /// Bars these `tokens` too.
    pub fn bar(&mut self, tokens: impl IntoIterator<Item = TokenId>) {
        for token in tokens {
            self.barred.resize(self.barred.len().max(token.index() / 32 + 1), 0);
            self.barred[token.index() / 32] |= 1 << (token.index() % 32);
        }
    }

    /// Whether `token` may not come next.
    pub fn bars(&self, token: TokenId) -> bool {
        self.barred.get(token.index() / 32).is_some_and(|it| it >> (token.index() % 32) & 1 == 1)
    }

    /// Whether it leaves no token of a `vocabulary`.
    pub fn bars_all(&self, vocabulary: usize) -> bool {
        let full_words = self.barred.iter().take_while(|&&word| word == u32::MAX).count();
        (32 * full_words..vocabulary).all(|id| self.bars(TokenId(id as u32)))
    }

    /// The bits, lowest token first. Tokens beyond them are allowed.
    pub(crate) fn barred(&self) -> &[u32] {
        &self.barred
    }

    /// Gives the barred tokens no chance.
    pub(super) fn apply(&self, logits: &mut [f32]) {
        for (logits, word) in
            logits.chunks_mut(32).zip(&self.barred).filter(|(_, word)| **word != 0)
        {
            for (bit, logit) in logits.iter_mut().enumerate() {
                if word >> bit & 1 == 1 {
                    *logit = f32::NEG_INFINITY;
                }
            }
        }
    }
}
