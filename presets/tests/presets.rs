//! The presets against what was published about their files, and the user's own.

use lodger_gguf::{Bytes, QuantName, TensorInfo};
use lodger_presets::{Library, Named, Preset};

const OWN: &str = "
name: mine
like: qwen3.6
files:
  - quant: q4
    recipe: { rules: [{ type: Q6_K, tensors: [output.weight] }], rest: q4_0 }
";

fn preset<'a>(library: &'a Library, name: &str) -> Preset<'a> {
    let Ok(Some(Named::Preset(preset))) = library.find(name) else { panic!("no {name}") };
    preset
}

#[test]
fn each_recipe_gives_its_published_size_and_each_note_has_its_source() {
    for preset @ Preset { file, .. } in Library::default().presets() {
        let (name, off) = (preset.name(), preset.bytes().0.abs_diff(preset.bytes_by_recipe().0));
        let allowed = if file.estimated { preset.bytes().0 / 1000 } else { 15_000 };
        assert!(off <= allowed, "{name} is off by {off}");
        assert!(file.quality.is_some() && file.source.as_ref().unwrap().starts_with("https://"));
        assert!(file.repository.is_some() && file.name.as_ref().unwrap().ends_with(".gguf"));
        assert!(QuantName::within(&file.quant).is_some(), "{name}");
        assert_eq!(preset.spec().unwrap().guesses, [""; 0], "{name}");
    }
}

#[test]
fn clover_has_its_published_tensors_and_only_the_preview_dialect_needs_converting() {
    for preset in Library::default().presets().filter(|preset| preset.family.name == "clover") {
        let (tensors, is_preview) =
            (preset.tensors(), preset.file.dialect.as_ref().unwrap() == "preview");
        let values: u64 = tensors.iter().map(TensorInfo::values).sum();
        let expected =
            if is_preview { (853, 34_661_350_848) } else { (733, 34_661_350_848 - 740_160) };
        assert_eq!((tensors.len(), values), expected);
        assert_eq!(preset.spec().unwrap().needs_conversion, is_preview);
    }
}

#[test]
fn the_official_files_leave_just_their_header_and_lodger_runs_them() {
    let library = Library::default();
    for preset in ["clover:q4_0", "clover:q4_k_m", "clover:q8_0"].map(|name| preset(&library, name))
    {
        let header =
            preset.bytes().saturating_sub(preset.tensors().iter().map(TensorInfo::bytes).sum());
        assert!((10_990_000..=11_000_000).contains(&header.0), "{}: {header}", preset.name());
        assert!(preset.spec().unwrap().network.is_ok());
    }
}

#[test]
fn names_are_found_in_any_case_and_near_misses_are_not() {
    let library = Library::default();
    assert_eq!(preset(&library, "Clover:Q4_K_M").name(), "clover:q4_k_m");
    assert!(matches!(library.find("Clover-35B-A3B-Preview"), Ok(Some(Named::Family(_)))));
    assert!(library.find("clover:q4").unwrap_err().to_string().contains("q4_0, "));
    assert!(matches!(library.find("clovr"), Ok(None)));
    assert_eq!(
        (library.similar("clovr").as_deref(), library.similar("mixtral")),
        (Some("clover"), None)
    );
}

#[test]
fn an_own_preset_can_build_on_a_known_model_or_hide_it() {
    let mut library = Library::default();
    library.add(OWN).unwrap();
    let own = preset(&library, "mine:q4");
    assert_eq!(own.spec().unwrap().total_experts(), 10_240);
    assert!((Bytes::gib(18)..Bytes::gib(19)).contains(&own.bytes()));

    library.add(&OWN.replace("mine", "clover")).unwrap();
    assert_eq!(library.presets().filter(|it| it.family.name == "clover").count(), 1);
}

#[test]
fn a_repeated_key_overrides_the_earlier_one_as_in_format_version_1() {
    let mut library = Library::default();
    let keys = "like: qwen3.6\nkeys: { block_count: 4, block_count: 8 }";
    library.add(&OWN.replace("like: qwen3.6", keys)).unwrap();
    assert_eq!(preset(&library, "mine:q4").spec().unwrap().layers.len(), 8);
}

#[test]
fn a_mistake_in_an_own_preset_is_named() {
    for (from, to, words) in [
        ("like: qwen3.6", "like: qwen9", "\"qwen9\""),
        ("like: qwen3.6", "", "`architecture` or `like`"),
        ("like: qwen3.6", "like: qwen3.6\nkeys: { block_count: 0 }", "block_count"),
        ("like: qwen3.6", "like: gpt-oss-20b", "blocks of 256"),
        ("output.weight", "outptu", "\"outptu\""),
        ("q4_0 }", "q4_k_m }", "line 6"),
        ("quant: q4", "quant: q4\n    dialect: odd", "\"odd\""),
        ("mine", "my model", "spaces"),
        ("files:", "flies:", "flies"),
    ] {
        let message = Library::default().add(&OWN.replace(from, to)).unwrap_err().to_string();
        assert!(message.contains(words), "{words} in {message}");
    }
}
