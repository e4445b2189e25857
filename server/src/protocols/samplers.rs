//! llama-server's ways to switch samplers off: `samplers` and `repeat_last_n`.

use lodger_planner::Tokens;
use lodger_runtime::Sampling;

use super::{Field, unsupported};
use crate::Result;

const PENALTIES: [&str; 4] =
    ["repeat_penalty", "repetition_penalty", "presence_penalty", "frequency_penalty"];

/// `sampling` without what `body` switches off. The reply has at most `limit` tokens.
pub fn narrow(body: &Field, mut sampling: Sampling, limit: Tokens) -> Result<Sampling> {
    let (samplers, window) = (body.get("samplers"), body.get("repeat_last_n"));
    let letters = letters(&samplers)?;
    let lacks = |letter| letters.as_ref().is_some_and(|listed| !listed.contains(letter));
    let off = Sampling::GREEDY;
    if lacks('e') || *window.value == 0 {
        sampling.repeat_penalty = off.repeat_penalty;
        (sampling.presence_penalty, sampling.frequency_penalty) = (0.0, 0.0);
    }
    if lacks('k') {
        sampling.top_k = off.top_k;
    }
    if lacks('p') {
        sampling.top_p = off.top_p;
    }
    if lacks('m') {
        sampling.min_p = off.min_p;
    }
    if lacks('t') {
        sampling.temperature = 1.0;
    }

    let penalises = sampling.penalises();
    let names_a_penalty = PENALTIES.iter().any(|name| {
        let neutral = if name.starts_with("rep") { 1.0 } else { 0.0 };
        body.value[name].as_f64().is_some_and(|penalty| penalty != neutral)
    });
    if penalises && names_a_penalty && window.limit()?.is_some_and(|last| last < limit.0) {
        let remedy = "penalties count the whole reply, so leave it out";
        return Err(unsupported::refuse(&window, remedy));
    }
    let in_use = [
        ('e', penalises),
        ('k', sampling.top_k > 0),
        ('p', sampling.top_p < 1.0),
        ('m', sampling.min_p > 0.0),
    ];
    let places = in_use.iter().filter(|(_, is_on)| *is_on);
    if !places.map(|&(letter, _)| letters.as_ref()?.find(letter)).is_sorted() {
        let remedy = "their order is always penalties, top_k, top_p, min_p";
        return Err(unsupported::refuse(&samplers, remedy));
    }
    Ok(sampling)
}

/// The samplers that lodger has, by llama-server's letters for them; `None` if none are listed.
fn letters(samplers: &Field) -> Result<Option<String>> {
    let letter = |name: Field| {
        Ok(match name.required_text()?.to_lowercase().replace(['_', '-'], "").as_str() {
            "penalties" => 'e',
            "topk" => 'k',
            "topp" | "nucleus" => 'p',
            "minp" => 'm',
            "temperature" | "temp" => 't',
            _ => ' ',
        })
    };
    let letters: String = match samplers.value.as_str() {
        Some(letters) => letters.to_owned(),
        None => samplers.items()?.into_iter().map(letter).collect::<Result<_>>()?,
    };
    Ok(Some(letters).filter(|letters| !letters.is_empty()))
}
