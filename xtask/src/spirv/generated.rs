//! The headers that the shaders include, and that are made from Rust.

use lodger_gguf::codebooks::{IQ2_S, IQ2_XS, IQ2_XXS, IQ3_S, IQ3_XXS, IQ4, MXFP4};

/// The name and the text of each.
pub fn headers() -> [(&'static str, String); 2] {
    let constants = lodger_constants::ALL.iter().map(|&(name, value)| constant(name, value));
    [("constants.glsl", constants.collect()), ("codebooks.glsl", codebooks())]
}

fn constant(name: &str, value: usize) -> String {
    format!("const uint {name} = {value};\n")
}

/// The `gguf` crate's tables. Those of one shape follow each other, and so share their code.
fn codebooks() -> String {
    let word = |bytes: [u8; 4]| format!("{}u", u32::from_le_bytes(bytes));
    let pairs = [IQ4, MXFP4].into_iter().flat_map(|values| {
        (0..256).map(move |byte| word([values[byte % 16] as u8, 0, values[byte / 16] as u8, 0]))
    });
    let fours = IQ3_XXS.iter().chain(&IQ3_S).map(|&point| word(point));
    let eights = IQ2_XXS.iter().chain(&IQ2_XS).chain(&IQ2_S);
    let eights = eights
        .map(|&[a, b, c, d, rest @ ..]| format!("{{{}, {}}}", word([a, b, c, d]), word(rest)));
    [
        table("uint NIBBLE_PAIRS", pairs),
        table("uint IQ3_POINTS", fours),
        table("uvec2 IQ2_POINTS", eights),
        constant("IQ3_S_FIRST", IQ3_XXS.len()),
        constant("IQ2_XS_FIRST", IQ2_XXS.len()),
        constant("IQ2_S_FIRST", IQ2_XXS.len() + IQ2_XS.len()),
    ]
    .concat()
}

fn table(declaration: &str, entries: impl Iterator<Item = String>) -> String {
    format!("const {declaration}[] = {{{}}};\n", Vec::from_iter(entries).join(", "))
}
