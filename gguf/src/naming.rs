//! What a file's name says by convention.

/// How the names of quants start, before their number of bits.
const QUANT_PREFIXES: [&str; 8] = ["iq", "tq", "q", "bf", "fp", "f", "mxfp", "nvfp"];
/// A publisher's mark that counts as part of the quant.
const DYNAMIC_MARK: &str = "ud-";

/// The quant in a name such as `Clover-35B-UD-Q4_K_XL`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QuantName<'a> {
    /// The name from the quant on, such as `UD-Q4_K_XL`.
    pub label: &'a str,
    /// Its nominal bits a weight.
    pub bits: u8,
}

impl<'a> QuantName<'a> {
    /// That of the GGUF file at `path` in a repository. One that only its folder names counts too.
    pub fn of_file(path: &'a str) -> Option<Self> {
        ShardName::stem_of(path).rsplit('/').find_map(Self::within)
    }

    /// The first quant that `stem` names, if it names one.
    pub fn within(stem: &'a str) -> Option<Self> {
        let lower = stem.to_ascii_lowercase();
        let starts = lower.match_indices(['-', '.', '_', ' ']).map(|(index, _)| index + 1);
        [0].into_iter().chain(starts).find_map(|start| {
            let bits = QUANT_PREFIXES.iter().find_map(|prefix| {
                let rest = lower[start..].strip_prefix(prefix)?;
                let digits = rest.split(['-', '.', '_', ' ', 'k']).next()?;
                digits.parse().ok().filter(|bits| matches!(bits, 1..=8 | 16 | 32))
            })?;
            let mark = if lower[..start].ends_with(DYNAMIC_MARK) { DYNAMIC_MARK.len() } else { 0 };
            Some(Self { label: &stem[start - mark..], bits })
        })
    }
}

/// The name of one file of a split model: `STEM-00002-of-00003.gguf`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
#[display("{stem}-{number:05}-of-{count:05}.gguf")]
pub struct ShardName<'a> {
    /// What all the files' names start with.
    pub stem: &'a str,
    /// Its place, counted from 1.
    pub number: u64,
    /// How many files there are.
    pub count: u64,
}

impl<'a> ShardName<'a> {
    /// A GGUF file's `path` without its ending or its shard's number.
    pub fn stem_of(path: &'a str) -> &'a str {
        let whole = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
        Self::parse(path).map_or(whole, |shard| shard.stem)
    }

    /// Reads `name`, if it is a shard's.
    pub fn parse(name: &'a str) -> Option<Self> {
        let (rest, count) = name.strip_suffix(".gguf")?.rsplit_once("-of-")?;
        let (stem, number) = rest.rsplit_once('-')?;
        let shard = Self { stem, number: number.parse().ok()?, count: count.parse().ok()? };
        let is_sound =
            (1..=shard.count).contains(&shard.number) && shard.count <= crate::limits::SHARDS;
        (is_sound && shard.to_string() == name).then_some(shard)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quant_is_found_however_it_is_set_off() {
        for (stem, label, bits) in [
            ("Qwen3-30B-A3B-Q4_K_M", "Q4_K_M", 4),
            ("Qwen3.6-35B-A3B-UD-IQ3_XXS", "UD-IQ3_XXS", 3),
            ("llama-2-7b.Q8_0", "Q8_0", 8),
            ("model_iq4_xs-pinq8", "iq4_xs-pinq8", 4),
            ("gpt-oss-20b-MXFP4", "MXFP4", 4),
            ("bf16", "bf16", 16),
            ("tiny-q6k", "q6k", 6),
        ] {
            assert_eq!(QuantName::within(stem), Some(QuantName { label, bits }));
        }
        assert_eq!(["Qwen3-F1x", "model-q44", "é-"].map(QuantName::within), [None; 3]);
    }

    #[test]
    fn only_a_well_formed_shard_name_is_one() {
        let shard = ShardName { stem: "Q4/m-of-x", number: 2, count: 3 };
        assert_eq!(ShardName::parse("Q4/m-of-x-00002-of-00003.gguf"), Some(shard));
        assert_eq!(["m-2-of-3.gguf", "m-00004-of-00003.gguf"].map(ShardName::parse), [None; 2]);
    }
}
