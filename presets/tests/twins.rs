//! What a twin's file holds. The command's tests run twins.

use lodger_gguf::{Gguf, blocks};
use lodger_model::Weight;
use lodger_model::dummy::{Label, Skew, Twin, TwinError, TwinOptions};
use lodger_presets::{Library, Named};
use tempfile::NamedTempFile;

const SMALL: TwinOptions = TwinOptions {
    layers: Some(1),
    experts: Some(8),
    vocabulary: Some(300),
    skew: Skew::TYPICAL,
    seed: 0,
};

/// Clover's router, in a model whose experts take no room.
const NARROW: &str = "
name: narrow
architecture: granitemoe
keys:
  { block_count: 1, context_length: 64, embedding_length: 512, feed_forward_length: 1,
    attention.head_count: 1, attention.key_length: 2, expert_count: 256, expert_used_count: 8 }
tensors:
  - { matrices: { token_embd.weight: [512, 2048] }, floats: { output_norm.weight: [512] } }
  - layers: [0]
    floats:
      { attn_norm.weight: [512], ffn_norm.weight: [512], ffn_gate_inp.weight: [512, 256],
        attn_q.weight: [512, 2], attn_k.weight: [512, 2], attn_v.weight: [512, 2],
        attn_output.weight: [2, 512], ffn_gate_exps.weight: [512, 1, 256],
        ffn_up_exps.weight: [512, 1, 256], ffn_down_exps.weight: [1, 512, 256] }
files: [{ quant: q4_0, recipe: { rest: Q4_0 } }]
";

fn twin(name: &str, options: TwinOptions) -> Result<Twin, TwinError> {
    let mut library = Library::default();
    library.add(NARROW).unwrap();
    let Ok(Some(Named::Preset(preset))) = library.find(name) else { panic!("no preset {name}") };
    preset.twin(options)
}

fn written(twin: &Twin) -> (Gguf, NamedTempFile) {
    let (file, mut written) = (NamedTempFile::new().unwrap(), None);
    twin.model.write(&file, |so_far| written = Some(so_far)).unwrap();
    assert_eq!(written, Some(twin.model.bytes()));
    (Gguf::open(file.path()).unwrap(), file)
}

fn values(file: &Gguf, weight: Weight) -> Vec<f32> {
    let mut values = vec![0.0; weight.width * weight.rows];
    blocks::dequantize(weight.ty, file.data(&file.tensors()[weight.tensor]), &mut values).unwrap();
    values
}

#[test]
fn a_whole_twin_has_the_tensors_of_each_preset_that_lodger_runs() {
    for preset in Library::default().presets() {
        let runs = preset.spec().unwrap().network.is_ok();
        let tensors =
            preset.twin(TwinOptions::default()).ok().map(|twin| twin.model.network.tensors);
        assert_eq!(tensors, runs.then(|| preset.tensors()), "{}", preset.name());
    }
}

#[test]
fn a_small_twin_keeps_the_widths() {
    let whole = twin("clover:q4_k_m", TwinOptions::default()).unwrap().model.network.geometry;
    let small =
        twin("clover:q4_k_m", TwinOptions { layers: Some(4), ..SMALL }).unwrap().model.network;
    let mut expected = whole;
    expected.experts.weights = small.geometry.experts.weights;
    (expected.vocabulary, expected.experts.count) = (300, 8);
    assert_eq!((small.geometry, small.layers.len()), (expected, 4));
}

#[test]
fn a_list_that_is_shorter_than_the_twin_is_kept_as_it_is() {
    const RATIOS: &str = "clover_moe.attention.compress_ratios";
    let library = Library::default();
    let preset = library.preset("clover:q4_0").unwrap();
    let (mut metadata, options) = (preset.metadata(), TwinOptions { layers: Some(4), ..SMALL });
    metadata.insert(RATIOS, vec![0_u32]);
    let twin = Twin::of(preset.name(), metadata, preset.tensors(), options).unwrap();
    assert_eq!(twin.model.metadata.ints(RATIOS).unwrap(), Some(vec![0]));
}

#[test]
fn sizes_that_cannot_be_are_refused() {
    for (options, message) in [
        (TwinOptions { layers: Some(0), ..SMALL }, "from 1 to 40 layers, and not 0"),
        (TwinOptions { layers: Some(41), ..SMALL }, "from 1 to 40 layers, and not 41"),
        (TwinOptions { experts: Some(7), ..SMALL }, "from 8 to 256 experts"),
        (TwinOptions { vocabulary: Some(256), ..SMALL }, "from 261 to 248320 tokens"),
    ] {
        let error = twin("clover:q4_0", options).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn a_seed_gives_one_file_which_says_what_it_is() {
    let [first, again, other] = [1, 1, 2].map(|seed| {
        let twin = twin("narrow:q4_0", TwinOptions { seed, ..TwinOptions::default() }).unwrap();
        (written(&twin), twin)
    });
    let weights = |file: &Gguf| values(file, first.1.model.network.embedding);
    assert!(weights(&first.0.0) == weights(&again.0.0) && first.1.model.is(&again.0.0));
    assert!(weights(&first.0.0) != weights(&other.0.0) && !first.1.model.is(&other.0.0));
    let label = Label { preset: "narrow:q4_0".into(), skew: Skew::TYPICAL, seed: 2 };
    assert_eq!(Label::read(other.0.0.metadata()), Some(label));
}

/// How often the router chooses each expert for the embeddings of all tokens.
fn uses(skew: Skew) -> Vec<u32> {
    let twin = twin("narrow:q4_0", TwinOptions { skew, ..TwinOptions::default() }).unwrap();
    assert_eq!(twin.label.skew, skew);
    let ((file, _kept), network) = (written(&twin), &twin.model.network);
    let (router, mut uses) =
        (values(&file, network.layers[0].experts().unwrap().router), vec![0; 256]);
    for token in values(&file, network.embedding).chunks(512) {
        let score = |row: &[f32]| row.iter().zip(token).map(|(w, x)| w * x).sum::<f32>();
        let mut scores: Vec<_> = router.chunks(512).map(score).enumerate().collect();
        scores.sort_by(|a, b| b.1.total_cmp(&a.1));
        scores[..8].iter().for_each(|&(expert, _)| uses[expert] += 1);
    }
    uses
}

fn share_of_first(uses: &[u32], share: f64) -> f64 {
    let first = &uses[..(share * uses.len() as f64) as usize];
    f64::from(first.iter().sum::<u32>()) / f64::from(uses.iter().sum::<u32>())
}

fn busiest_first(mut uses: Vec<u32>) -> Vec<u32> {
    uses.sort_by(|a, b| b.cmp(a));
    uses
}

#[test]
fn the_busiest_fifth_takes_the_stated_share() {
    for percent in [40, 60, 90] {
        let skew = Skew::from_percent(percent).unwrap();
        let found = share_of_first(&busiest_first(uses(skew)), 0.2);
        assert!((found - skew.share()).abs() < 0.03, "{found} for {skew}");
    }
    // Sorting finds some skew in mere chance.
    assert!(share_of_first(&busiest_first(uses(Skew::EVEN)), 0.2) < 0.26);
}

#[test]
fn the_typical_skew_follows_the_published_curve_and_hides_its_busy_experts() {
    let uses = uses(Skew::TYPICAL);
    assert!((share_of_first(&uses, 0.5) - 0.5).abs() < 0.15);
    for cached in [0.1, 0.35, 0.5, 0.7] {
        let found = share_of_first(&busiest_first(uses.clone()), cached);
        assert!((found - (1.0 - (1.0 - cached).powi(4))).abs() < 0.04, "{found} at {cached}");
    }
}

#[test]
fn few_experts_are_labelled_with_the_skew_that_they_reach() {
    let skew = |experts| twin("clover:q4_0", TwinOptions { experts, ..SMALL }).unwrap().label.skew;
    assert_eq!(skew(Some(8)), Skew::EVEN);
    assert!(Skew::EVEN < skew(Some(32)) && skew(Some(32)) < Skew::TYPICAL);
}

#[test]
fn a_skew_is_typed_as_a_share_or_in_percent() {
    assert_eq!(["0.6", "60", "60%"].map(str::parse), [const { Ok(Skew::TYPICAL) }; 3]);
    for text in ["0.1", "1", "0.6%", "96", "-60", "nan", "much"] {
        assert!(text.parse::<Skew>().unwrap_err().contains("from 20% (even) to 95%"), "{text}");
    }
}
