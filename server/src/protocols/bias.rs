//! `logit_bias`: OpenAI's map, or llama-server's list of pairs.

use std::collections::BTreeMap;

use lodger_chat::Tokenizer;
use lodger_gguf::TokenId;

use super::Field;
use crate::{Bias, Result};

const BAN: f32 = -100.0;

/// The biases of a token that is named several times add up, unless one of them bans it.
pub fn read(field: &Field, tokenizer: &Tokenizer) -> Result<Bias> {
    let mut sums = BTreeMap::<TokenId, f32>::new();
    let mut add = |tokens: Vec<TokenId>, amount: f32| {
        tokens.into_iter().for_each(|token| *sums.entry(token).or_default() += amount);
    };
    if let Some(by_token) = field.value.as_object() {
        for key in by_token.keys() {
            let entry = field.get(key);
            match key.parse::<i128>() {
                Ok(id) => {
                    let token = entry.known_token(u64::try_from(id).ok(), tokenizer)?;
                    add(vec![token], amount(&entry)?);
                }
                // An error never quotes a text.
                Err(_) => add(spelt(field, key, tokenizer)?, amount(&entry.placed_at(field))?),
            }
        }
    } else {
        let complaint = "must map token ids to biases, or be a list of such pairs";
        for pair in field.items().map_err(|_| field.refuse(complaint))? {
            let Ok([name, bias]) = <[_; 2]>::try_from(pair.items().unwrap_or_default()) else {
                return Err(pair.refuse("must be a pair of a token and its bias"));
            };
            let tokens = match name.value.as_str() {
                Some(text) => spelt(&name, text, tokenizer)?,
                None => vec![name.token(tokenizer)?],
            };
            add(tokens, amount(&bias)?);
        }
    }
    let (amounts, banned): (Vec<_>, Vec<_>) =
        sums.into_iter().filter(|(_, sum)| *sum != 0.0).partition(|(_, sum)| sum.is_finite());
    Ok(Bias { amounts, banned: banned.into_iter().map(|(token, _)| token).collect() })
}

fn spelt(field: &Field, text: &str, tokenizer: &Tokenizer) -> Result<Vec<TokenId>> {
    let tokens = tokenizer.encode_without_control(Tokenizer::check_length(text)?);
    if tokens.is_empty() { Err(field.refuse("has a text of no tokens")) } else { Ok(tokens) }
}

fn amount(field: &Field) -> Result<f32> {
    match field.number(-100.0..=100.0) {
        Ok(Some(amount)) if amount > BAN => Ok(amount),
        Ok(Some(_)) => Ok(f32::NEG_INFINITY),
        _ if *field.value == false => Ok(f32::NEG_INFINITY),
        _ => Err(field.refuse("takes a bias from -100 to 100, or false to ban the token")),
    }
}
