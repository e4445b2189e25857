//! `lodger inspect`: what is in a GGUF file, or in a folder of safetensors.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;

use comfy_table::{CellAlignment, Table};
use lodger::{TensorFolder, disk, printable, safetensors};
use lodger_gguf::{Bytes, Gguf, Metadata, TensorInfo, Value};
use lodger_model::architectures::clover_moe::Dialect;
use serde::Serialize;

use super::Outcome;
use crate::listener;
use crate::output::{print, print_json, warn};
use crate::report::fitted;
use crate::report::screen::{labelled, table};

/// How much of a long value a table shows. JSON has all of it.
const SHOWN_CHARACTERS: usize = 60;
const SHOWN_ITEMS: usize = 6;

/// The arguments of `lodger inspect`.
#[derive(clap::Args)]
pub struct Args {
    /// A GGUF file or any shard of one, a safetensors or MLX folder, or a name that `lodger list` shows
    file: PathBuf,
    /// List the metadata too
    #[arg(long)]
    metadata: bool,
    /// List the tensors too
    #[arg(long)]
    tensors: bool,
    /// Print JSON, with long values in full
    #[arg(long)]
    json: bool,
}

/// Describes the file.
pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    let (file, model);
    let path = disk::path_of(&args.file)?;
    let report = if let Some(folder) = TensorFolder::on_disk(&path) {
        model = safetensors::read(&folder, &listener::showing())?;
        warn(model.warnings());
        Report::of_folder(&folder, &model, args)
    } else {
        file = Gguf::open(&path)?;
        Report::new(&file, args)
    };
    if args.json {
        print_json(&report)?;
    } else {
        print(report.text())?;
    }
    Ok(Outcome::Yes)
}

#[derive(Serialize)]
struct Report<'a> {
    path: String,
    name: Option<&'a str>,
    architecture: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dialect: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    format: Option<String>,
    shards: usize,
    file_bytes: Bytes,
    tensor_count: usize,
    parameters: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    chat_template: Option<bool>,
    types: Vec<TypeShare>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Keys<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tensors: Option<Vec<Tensor<'a>>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Keys<'a> {
    Gguf(&'a Metadata),
    Config(&'a serde_json::Map<String, serde_json::Value>),
}

/// The tensors of one type, taken together.
#[derive(Serialize)]
struct TypeShare {
    #[serde(rename = "type")]
    ty: String,
    tensors: usize,
    parameters: u64,
    bytes: Bytes,
}

#[derive(Serialize)]
struct Tensor<'a> {
    name: &'a str,
    #[serde(rename = "type")]
    ty: String,
    dims: &'a [u64],
    #[serde(skip)]
    parameters: u64,
    bytes: Bytes,
}

impl<'a> Report<'a> {
    fn new(file: &'a Gguf, args: &Args) -> Self {
        // A key of the wrong type is no error here: this is the command with which to find one.
        let string = |key| file.metadata().string(key).ok().flatten();
        let tensor = |info: &'a TensorInfo| Tensor {
            name: &info.name,
            ty: info.ty.to_string(),
            dims: &info.dims,
            parameters: info.values(),
            bytes: info.bytes(),
        };
        let tensors = Vec::from_iter(file.tensors().iter().map(tensor));
        Self {
            path: file.path().display().to_string(),
            name: string("general.name"),
            architecture: string("general.architecture"),
            dialect: Dialect::of(file).map_or_else(
                |error| Some(format!("unknown: {error}")),
                |dialect| dialect.as_ref().map(Dialect::to_string),
            ),
            version: Some(file.version()),
            format: None,
            shards: file.shard_count(),
            file_bytes: file.file_bytes(),
            tensor_count: file.tensors().len(),
            parameters: file.tensors().iter().map(TensorInfo::values).sum(),
            chat_template: Some(string("tokenizer.chat_template").is_some_and(|it| !it.is_empty())),
            types: type_shares(&tensors),
            metadata: args.metadata.then(|| Keys::Gguf(file.metadata())),
            tensors: args.tensors.then_some(tensors),
        }
    }

    fn of_folder(folder: &TensorFolder, model: &'a safetensors::Model, args: &Args) -> Self {
        let tensor = |stored: &'a safetensors::Tensor| Tensor {
            name: &stored.name,
            ty: stored.dtype.to_string(),
            dims: &stored.shape,
            parameters: model.parameters(stored),
            bytes: stored.bytes,
        };
        let tensors = Vec::from_iter(model.tensors().iter().map(tensor));
        Self {
            path: folder.to_string(),
            name: None,
            architecture: model.architecture(),
            dialect: None,
            version: None,
            format: Some(format!("{} in {}", model.format(), model.precision())),
            shards: model.shard_count(),
            file_bytes: model.bytes(),
            tensor_count: tensors.len(),
            parameters: tensors.iter().fold(0, |sum, it| it.parameters.saturating_add(sum)),
            chat_template: None,
            types: type_shares(&tensors),
            metadata: args.metadata.then(|| Keys::Config(model.config())),
            tensors: args.tensors.then_some(tensors),
        }
    }

    fn text(&self) -> String {
        let mut sections = vec![self.summary()];
        sections.extend((!self.types.is_empty()).then(|| fitted(type_table(&self.types))));
        sections.extend(self.metadata.as_ref().map(|keys| fitted(metadata_table(keys))));
        sections.extend(self.tensors.as_ref().map(|tensors| fitted(tensor_table(tensors))));
        sections.join("\n\n")
    }

    fn summary(&self) -> String {
        let stated = |text: Option<&str>| text.map_or("not stated".to_owned(), shortened);
        let yes_or_no = |is_so| if is_so { "yes" } else { "no" }.to_owned();
        let lines = [
            ("File", Some(self.path.clone())),
            ("Name", self.version.map(|_| stated(self.name))),
            ("Architecture", Some(stated(self.architecture))),
            ("GGUF version", self.version.map(|it| it.to_string())),
            ("Format", self.format.clone()),
            ("Shards", Some(self.shards.to_string())),
            ("Size", Some(self.file_bytes.to_string())),
            ("Tensors", Some(self.tensor_count.to_string())),
            ("Parameters", Some(rounded(self.parameters))),
            ("Chat template", self.chat_template.map(yes_or_no)),
            ("Clover dialect", self.dialect.clone()),
        ];
        let line = |(label, text): (_, Option<String>)| {
            Some(labelled(&format!("{label:<15}"), &printable(&text?)))
        };
        Vec::from_iter(lines.into_iter().filter_map(line)).join("\n")
    }
}

/// The largest share first.
fn type_shares(tensors: &[Tensor]) -> Vec<TypeShare> {
    let mut by_type = BTreeMap::new();
    for tensor in tensors {
        let ty = tensor.ty.clone();
        let nothing = TypeShare { ty, tensors: 0, parameters: 0, bytes: Bytes::ZERO };
        let share = by_type.entry(&tensor.ty).or_insert(nothing);
        share.tensors += 1;
        share.parameters = share.parameters.saturating_add(tensor.parameters);
        share.bytes += tensor.bytes;
    }
    let mut shares: Vec<_> = by_type.into_values().collect();
    shares.sort_by_key(|share| Reverse(share.bytes));
    shares
}

fn type_table(shares: &[TypeShare]) -> Table {
    let rows = shares.iter().map(|TypeShare { ty, tensors, parameters, bytes }| {
        [ty.to_string(), tensors.to_string(), rounded(*parameters), bytes.to_string()]
    });
    table_of(["Type", "Tensors", "Parameters", "Size"], 3, rows)
}

fn metadata_table(keys: &Keys) -> Table {
    match keys {
        Keys::Gguf(metadata) => {
            let row =
                |(key, value): (&str, &Value)| [key.to_owned(), value.type_name(), brief(value)];
            table_of(["Key", "Type", "Value"], 0, metadata.iter().map(row))
        }
        Keys::Config(config) => {
            let rows =
                config.iter().map(|(key, value)| [key.clone(), shortened(&value.to_string())]);
            table_of(["Key", "Value"], 0, rows)
        }
    }
}

fn tensor_table(tensors: &[Tensor]) -> Table {
    let rows = tensors.iter().map(|Tensor { name, ty, dims, bytes, .. }| {
        [name.to_string(), ty.to_string(), format!("{dims:?}"), bytes.to_string()]
    });
    table_of(["Tensor", "Type", "Shape", "Size"], 1, rows)
}

/// A table whose last `figures` columns are aligned to the right.
fn table_of<const N: usize>(
    header: [&str; N],
    figures: usize,
    rows: impl Iterator<Item = [String; N]>,
) -> Table {
    let mut table = table();
    table.set_header(header).add_rows(rows.map(|row| row.map(|cell| printable(&cell))));
    for column in table.column_iter_mut().skip(N - figures) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    table
}

/// A value on one short line.
fn brief(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{:?}", shortened(text)),
        Value::Array(array) => {
            let shown = array.iter().take(SHOWN_ITEMS).map(|item| brief(&item));
            let more = (array.len() > SHOWN_ITEMS).then(|| "…".to_owned());
            shortened(&format!("[{}]", Vec::from_iter(shown.chain(more)).join(", ")))
        }
        // JSON would widen an f32 to more digits than it has, and has no word for NaN.
        Value::F32(x) => format!("{x:?}"),
        Value::F64(x) => format!("{x:?}"),
        whole => serde_json::json!(whole).to_string(),
    }
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(SHOWN_CHARACTERS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A count as model names have it: `34.66B`, `1.3M`.
fn rounded(count: u64) -> String {
    match count {
        0..1_000_000 => count.to_string(),
        1_000_000..1_000_000_000 => format!("{:.1}M", count as f64 / 1e6),
        _ => format!("{:.2}B", count as f64 / 1e9),
    }
}
