//! Ollama's folder: a manifest at `HOST/NAMESPACE/MODEL/TAG`, which names blobs by their SHA-256.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use lodger_files::{sysroot, text_file};
use lodger_gguf::Bytes;
use serde::Deserialize;

use crate::environment::{in_home, path_in};
use crate::file_set::below;
use crate::{Modelfile, Program, Stored};

const VARIABLE: &str = "OLLAMA_MODELS";
/// The later layout first.
const MANIFESTS: [&str; 2] = ["manifests-v2", "manifests"];
/// Those that its names leave out.
const OWN_HOSTS: [&str; 2] = ["ollama.com/", "registry.ollama.ai/"];
const LAYER: &str = "application/vnd.ollama.image.";
/// The server logs its settings as it starts.
const START_OF_LOG: Bytes = Bytes(64 << 10);

/// A model's layers, or else a list of manifests, one for each format that it comes in.
#[derive(Deserialize)]
struct Manifest {
    layers: Option<Vec<Reference>>,
    manifests: Option<Vec<Reference>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reference {
    media_type: String,
    digest: String,
}

/// Its server often has another user and another environment than this process.
pub fn folders() -> Vec<PathBuf> {
    let named = [path_in(VARIABLE), chosen_in_the_app(), in_home(".ollama/models")];
    let usual = ["usr/share/ollama/.ollama/models", "var/lib/ollama"].map(sysroot::path);
    let all = named.into_iter().flatten().chain(chosen_for_the_service()).chain(usual);
    let mut folders: Vec<PathBuf> = Vec::new();
    for folder in all.filter(|folder| folder.join("blobs").is_dir()) {
        if !folders.iter().any(|it| fs::canonicalize(it).ok() == fs::canonicalize(&folder).ok()) {
            folders.push(folder);
        }
    }
    folders
}

/// The app keeps its "Model location" in a database, but its server logs it.
fn chosen_in_the_app() -> Option<PathBuf> {
    let log = match cfg!(windows) {
        true => path_in("LOCALAPPDATA")?.join("Ollama").join("server.log"),
        false => in_home(".ollama/logs/server.log")?,
    };
    let lines = BufReader::new(File::open(log).ok()?.take(START_OF_LOG.0)).lines();
    let quoted = |line: String| Some(line.split_once("\"server config\" env=")?.1.to_owned());
    let settings: String =
        serde_json::from_str(&lines.map_while(Result::ok).find_map(quoted)?).ok()?;
    Some(settings.split_once(&format!("{VARIABLE}:"))?.1.split(" OLLAMA_").next()?.into())
}

/// What the `Environment=` lines of its systemd unit say.
fn chosen_for_the_service() -> Vec<PathBuf> {
    let units = ["etc", "usr/lib"].map(|it| format!("{it}/systemd/system/ollama.service"));
    let overrides = sysroot::entries(sysroot::path(&format!("{}.d", units[0])));
    let files = overrides.map(|(_, path)| path).chain(units.iter().map(|it| sysroot::path(it)));
    let text = Vec::from_iter(files.filter_map(sysroot::text)).join("\n");
    let lines = text.lines().filter_map(|line| line.trim().strip_prefix("Environment="));
    let folder = |word: String| Some(word.strip_prefix(VARIABLE)?.strip_prefix('=')?.into());
    lines.filter_map(shlex::split).flatten().filter_map(folder).collect()
}

/// Where the content with this SHA-256 would be, if that is one.
pub fn blob(folder: &Path, sum: &str) -> Option<PathBuf> {
    let is_sum = sum.len() == 64 && sum.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_sum.then(|| folder.join("blobs").join(format!("sha256-{sum}")))
}

/// Those that have a GGUF file. Cloud models have none.
pub fn models(folder: &Path) -> Vec<Stored> {
    let mut all: Vec<Stored> = Vec::new();
    for manifests in MANIFESTS.map(|name| folder.join(name)) {
        for (path, entry) in below(&manifests, 4..=4) {
            let name = name_of(&path);
            if all.iter().all(|other| other.name != name)
                && let Some((path, modelfile)) = read(folder, entry.path(), true)
                && let Ok(file) = path.metadata()
            {
                let (program, bytes) = (Program::Ollama, Bytes(file.len()));
                let removal = ["ollama", "rm", &name].map(String::from).to_vec();
                all.push(Stored {
                    program,
                    name,
                    path,
                    bytes,
                    removal,
                    modelfile: Some(modelfile),
                });
            }
        }
    }
    all
}

/// As `ollama list` shows it.
fn name_of(manifest: &str) -> String {
    let own = OWN_HOSTS.iter().find_map(|host| manifest.strip_prefix(host));
    let short = own.map_or(manifest, |rest| rest.strip_prefix("library/").unwrap_or(rest));
    let (model, tag) = short.rsplit_once('/').unwrap_or_default();
    format!("{model}:{tag}")
}

/// The path of the weights, and the rest of the model.
fn read(folder: &Path, manifest: &Path, may_be_list: bool) -> Option<(PathBuf, Modelfile)> {
    let Manifest { layers, manifests } =
        serde_json::from_str(&text_file::read(manifest).ok()?).ok()?;
    let blob = |it: &Reference| blob(folder, it.digest.strip_prefix("sha256:")?);
    let layer = |kind| {
        let mut layers = layers.iter().flatten();
        layers.find(|layer| layer.media_type.strip_prefix(LAYER) == Some(kind)).and_then(blob)
    };
    let Some(weights) = layer("model") else {
        let mut listed = manifests.iter().flatten().filter(|_| may_be_list).filter_map(blob);
        return listed.find_map(|manifest| read(folder, &manifest, false));
    };
    let text = |kind| text_file::read(&layer(kind)?).ok();
    let parameters = text("params").and_then(|text| serde_json::from_str(&text).ok());
    let (system, has_adapter) = (text("system"), layer("adapter").is_some());
    Some((weights, Modelfile { system, has_adapter, ..parameters.unwrap_or_default() }))
}
