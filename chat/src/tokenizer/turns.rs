//! The tokens that divide a conversation, as opposed to those that say something.

use lodger_gguf::TokenId;

use super::Tokenizer;

impl Tokenizer {
    /// The index of each token that opens a turn after another has ended: the first control token
    /// after a stop token that is not one itself. For Clover, each `<|im_start|>` but the first.
    pub fn turn_starts(&self, tokens: &[TokenId]) -> Vec<usize> {
        let mut starts = Vec::new();
        let mut between_turns = false;
        for (index, &token) in tokens.iter().enumerate() {
            if self.stop_tokens.contains(&token) {
                between_turns = true;
            } else if between_turns && self.is_control(token) {
                starts.push(index);
                between_turns = false;
            }
        }
        starts
    }

    /// Whether a reply may leave a token out: a control or stop token, or a tag around reasoning.
    pub fn is_tag(&self, token: TokenId) -> bool {
        let tags = [crate::THINK_START, crate::THINK_END].map(str::as_bytes);
        self.is_silent(token) || tags.contains(&self.bytes(token))
    }

    /// Whether a token is a control or stop token, whose spelling is no part of a reply.
    pub(crate) fn is_silent(&self, token: TokenId) -> bool {
        self.is_control(token) || self.stop_tokens.contains(&token)
    }
}
