//! The kinds of input, and what is done with each.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use lodger_chat::{
    CallForm, ChatTemplate, Conversation, Message, Part, ReplyReader, ReplyStream, Tokenizer,
};
use lodger_gguf::{Bytes, Gguf, Header, Parsed, QuantName, ShardName, TensorInfo, TokenId, Writer};
use lodger_hardware_db::{Catalog, Description, GpuChoice, Probe};
use lodger_hub::Reference;
use lodger_model::{Network, Spec};
use lodger_planner::units::parse_size;
use lodger_planner::{Bandwidth, EngineKind, Machine, PlanRequest, Tokens};
use lodger_presets::Library;
use lodger_runtime::{DiffusionWeights, SIDE_FILES, Sampling};
use serde_json::json;

use crate::{Target, folders};

/// All of them.
pub static TARGETS: [Target; 9] = [
    Target { name: "header", samples: headers, read: header },
    Target { name: "side-file", samples: side_files, read: side_file },
    Target { name: "preset", samples: presets, read: preset },
    Target { name: "card", samples: gpus, read: gpu },
    Target { name: "reply", samples: replies, read: reply },
    Target { name: "name", samples: names, read: name },
    Target { name: "config", samples: folders::configs, read: folders::config },
    Target { name: "index", samples: folders::indexes, read: folders::index },
    Target { name: "safetensors", samples: folders::headers, read: folders::header },
];

static TINY: LazyLock<Gguf> = LazyLock::new(|| Gguf::open(fixture("model.gguf")).unwrap());
static TOKENIZER: LazyLock<Tokenizer> =
    LazyLock::new(|| Tokenizer::from_metadata(TINY.metadata()).unwrap());
static PROBE: LazyLock<Probe> = LazyLock::new(|| Probe::with_gpus(Err("none".into())));
static CATALOG: LazyLock<Catalog> = LazyLock::new(Catalog::default);
static LIBRARY: LazyLock<Library> = LazyLock::new(Library::default);

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures/clover-tiny").join(name)
}

fn texts<const N: usize>(texts: [&str; N]) -> Vec<Vec<u8>> {
    texts.map(Vec::from).into()
}

fn machine(gpu: &str, catalog: &Catalog) -> Option<Machine> {
    let description = Description {
        gpu: GpuChoice::parse(&[gpu.to_owned()]).ok()?,
        ram: Some(Bytes::gib(32)),
        ram_speed: Some(Bandwidth(80.0)),
        threads: NonZeroUsize::new(8),
        ..Description::default()
    };
    Some(description.resolve(&PROBE, catalog).ok()?.machine)
}

/// Whether either engine has a plan.
fn plans(spec: &Spec, gpu: &str, catalog: &Catalog) -> bool {
    let Some(machine) = machine(gpu, catalog) else { return false };
    let request = [EngineKind::Lodger, EngineKind::LlamaCpp]
        .map(|it| PlanRequest { engine: Some(it), ..PlanRequest::default() });
    request.map(|request| request.plan(spec, &machine).is_ok()).contains(&true)
}

fn headers() -> Vec<Vec<u8>> {
    let mut bytes = Vec::new();
    Writer::new(&mut bytes, TINY.metadata(), TINY.tensors()).unwrap();
    vec![bytes]
}

fn header(input: &[u8]) -> bool {
    let Ok(Parsed::Complete(Header { metadata, tensors, .. })) = Header::parse(input) else {
        return false;
    };
    let _ = Sampling::recommended(&metadata);
    let template = ChatTemplate::for_model(&metadata, None);
    if let (Ok(tokenizer), Ok(template)) = (Tokenizer::from_metadata(&metadata), template) {
        let messages = vec![Message::user("Grüße, one two <|im_end|>")];
        let _ = template.prompt(&Conversation { messages, ..Conversation::default() }, &tokenizer);
    }
    Spec::read(&metadata, &tensors).is_ok_and(|spec| plans(&spec, "4060", &CATALOG))
}

fn side_files() -> Vec<Vec<u8>> {
    vec![fs::read(fixture(SIDE_FILES[1])).unwrap()]
}

fn side_file(input: &[u8]) -> bool {
    static MAINLINE: LazyLock<(Gguf, Network)> = LazyLock::new(|| {
        let is_kept = |it: &&TensorInfo| !it.name.contains("ssm_bd") && !it.name.ends_with("right");
        let table = Vec::from_iter(TINY.tensors().iter().filter(is_kept).cloned());
        let mut bytes = Vec::new();
        Writer::new(&mut bytes, TINY.metadata(), &table).unwrap();
        bytes.resize(TINY.file_bytes().0 as usize, 0);
        let network = Spec::read(TINY.metadata(), &table).unwrap().network.unwrap();
        (Gguf::from_bytes("mainline", &bytes).unwrap(), network)
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, input).unwrap();
    let locate =
        |name: &str| Some(if name == SIDE_FILES[1] { file.path().into() } else { fixture(name) });
    DiffusionWeights::find(&MAINLINE.0, &MAINLINE.1, locate).is_ok()
}

fn presets() -> Vec<Vec<u8>> {
    texts([include_str!("../../../presets/data/models/gpt-oss-20b.yaml")])
}

fn preset(input: &[u8]) -> bool {
    let mut library = Library::default();
    library.add(&String::from_utf8_lossy(input)).is_ok()
        && library.presets().next().is_some_and(|it| plans(&it.spec().unwrap(), "4060", &CATALOG))
}

fn gpus() -> Vec<Vec<u8>> {
    texts([
        "name: Mine\ngib: 16\ncapability: 8.9\ntotal_mib: 16376\nfree_mib: { linux: 16000 }\n\
         bandwidth: 672\nteraflops: 44.1\npcie: { generation: 4, lanes: 16 }\nyear: 2024\n",
        "- { name: Mine, sizes: [32, 64], backend: metal, bandwidth: 400, teraflops: 10, cores: 8 }\n",
    ])
}

fn gpu(input: &[u8]) -> bool {
    static SPEC: LazyLock<Spec> =
        LazyLock::new(|| Spec::read(TINY.metadata(), TINY.tensors()).unwrap());
    let mut catalog = Catalog::default();
    catalog.add(&String::from_utf8_lossy(input)).is_ok()
        && catalog.all().next().is_some_and(|own| plans(&SPEC, &own.name, &catalog))
}

fn replies() -> Vec<Vec<u8>> {
    texts([
        "Hm.</think>\n<tool_call>\n<function=f>\n<parameter=text>\na <b> 1\n</parameter>\n\
         <parameter=list>\n[1, {\"a\": 2}]\n</parameter>\n</function>\n</tool_call>",
        "</think>So: <tool_call>{\"name\": \"f\", \"arguments\": {\"text\": \"}1\"}}</tool_call>",
        "</think>{\"name\": \"f\", \"parameters\": {}}; [TOOL_CALLS]f[CALL_ID]1[ARGS]{\"list\": [1]}",
    ])
}

fn reply(input: &[u8]) -> bool {
    static FORMS: LazyLock<[CallForm; 4]> = LazyLock::new(|| {
        let template = |source| ChatTemplate::for_model(TINY.metadata(), source).unwrap();
        let [bare, named] =
            [r#"{"name": "NAME", "parameters": JSON}"#, "[TOOL_CALLS]NAME[ARGS]JSON"].map(|call| {
                let call = call
                    .replace("NAME", "{{ it.function.name }}")
                    .replace("JSON", "{{ it.function.arguments | tojson }}");
                format!("{{% for it in messages[-1].tool_calls %}}{call}{{% endfor %}}")
            });
        [
            template(None),
            template(None).with_line_rules(),
            template(Some(&bare)),
            template(Some(&named)),
        ]
        .map(|template| template.call_form().clone())
    });
    FORMS.each_ref().map(|form| has_calls(input, form)).contains(&true)
}

/// A reply must have the same parts whether it comes in words or in bytes.
fn has_calls(input: &[u8], form: &CallForm) -> bool {
    static BYTES: LazyLock<Vec<TokenId>> = LazyLock::new(|| {
        let ids = || (0..TOKENIZER.len() as u32).map(TokenId);
        (0..=u8::MAX).map(|byte| ids().find(|&id| TOKENIZER.bytes(id) == [byte]).unwrap()).collect()
    });
    let properties = json!({"text": {"type": "string"}, "list": {"type": "array"}});
    let tools = [json!({"function": {"name": "f", "parameters": {"properties": properties}}})];
    let calls = |tokens: &[TokenId]| {
        let mut reader =
            ReplyReader::new(ReplyStream::new(&TOKENIZER, true), form, &tools, &["é<".into()])
                .streaming_calls();
        let mut parts = Vec::from_iter(tokens.iter().flat_map(|&token| reader.push(token)));
        parts.extend(reader.finish());
        parts.retain(|part| matches!(part, Part::Call(_)));
        parts
    };
    let words = TOKENIZER.encode(&String::from_utf8_lossy(input));
    let split = |&token: &TokenId| match TOKENIZER.bytes(token) {
        // These count only as tokens.
        _ if TOKENIZER.is_control(token) => vec![token],
        bytes if bytes.ends_with(b"think>") || bytes.ends_with(b"tool_call>") => vec![token],
        bytes => bytes.iter().map(|&byte| BYTES[usize::from(byte)]).collect(),
    };
    let found = calls(&words);
    assert_eq!(calls(&Vec::from_iter(words.iter().flat_map(split))), found);
    !found.is_empty()
}

fn names() -> Vec<Vec<u8>> {
    texts([
        "15,5 GB",
        "131,072",
        "DDR5-6000x2",
        "NVIDIA GeForce RTX 4060 Ti 16GB",
        "2x3090",
        "Clover-35B-A3B-Q4_K_M",
        "m-UD-Q4_0-00001-of-00002.gguf",
        "https://huggingface.co/me/model/blob/main/a%20b.gguf?download=true",
    ])
}

fn name(input: &[u8]) -> bool {
    let text = &*String::from_utf8_lossy(input);
    let _ = QuantName::within(text);
    [
        parse_size(text).is_ok(),
        text.parse::<Tokens>().is_ok(),
        text.parse::<Bandwidth>().is_ok(),
        ShardName::parse(text).is_some(),
        matches!(Reference::parse(text), Some(Ok(_))),
        matches!(LIBRARY.find(text), Ok(Some(_))),
        machine(text, &CATALOG).is_some(),
    ]
    .contains(&true)
}
