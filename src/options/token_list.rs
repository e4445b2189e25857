//! What `--tokens` says.

use std::str::FromStr;

use lodger_gguf::TokenId;

/// Token ids, typed as `1,2,3`, or pasted with spaces and brackets.
#[derive(Clone, Debug)]
pub struct TokenList(pub Vec<TokenId>);

impl FromStr for TokenList {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let divides = |c: char| c.is_whitespace() || ",[]".contains(c);
        let words = text.split(divides).filter(|word| !word.is_empty());
        let id = |word: &str| {
            word.parse().map(TokenId).map_err(|_| format!("{word:?} is not a token id"))
        };
        match words.map(id).collect::<Result<Vec<_>, _>>()? {
            tokens if tokens.is_empty() => Err("give token ids, such as 1,2,3".into()),
            tokens => Ok(Self(tokens)),
        }
    }
}
