//! Which model on this machine a name stands for.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use lodger_hub::{Pick, Reference, Settings};
use lodger_presets::{Library, Named};

use super::model::{DiskModel, Kind};
use super::own;
use crate::{Error, Result, home};

/// Every model, lodger's own first and the unfinished last. No header is read, so projectors and the
/// like are among them.
pub fn all() -> Result<Vec<DiskModel>> {
    among(&home::presets()?)
}

fn among(presets: &Library) -> Result<Vec<DiskModel>> {
    let settings = Settings::from_env()?;
    let others = Vec::from_iter(settings.stores.models().into_iter().map(DiskModel::from));
    let mut all = [own::models(&settings, presets, &others), others].concat();
    // A whole copy has the better claim to a name.
    all.sort_by_key(|model| !model.is_whole);
    let mut taken = HashSet::new();
    for model in &mut all {
        let names = [model.name.clone(), format!("{}:{}", model.source(), model.name)];
        let is_download = matches!(model.kind, Kind::Download(_));
        let is_free = |name: &&String| {
            let is_preset = !is_download && matches!(presets.find(name), Ok(Some(_)));
            !is_preset && !Path::new(name).exists() && taken.insert(name.to_lowercase())
        };
        model.name =
            names.iter().find(is_free).cloned().unwrap_or(model.path.display().to_string());
        model.aliases.extend(names);
    }
    Ok(all)
}

/// The model that has this `name` or path. A tag or a quant may be left out where only one is here.
/// A preset's name or an `hf:` name means that model's copy.
pub fn find(name: &Path) -> Result<Option<DiskModel>> {
    let presets = home::presets()?;
    let (all, typed) = (among(&presets)?, name.to_string_lossy());
    let typed = typed.trim();
    let those =
        |keep: &dyn Fn(&DiskModel) -> bool| Vec::from_iter(all.iter().filter(|it| keep(it)));
    if name.is_file() {
        let real = fs::canonicalize(name).ok();
        return Ok(those(&|it| fs::canonicalize(&it.path).ok() == real).first().copied().cloned());
    }
    let (bare, preset) =
        (without_the_hub(typed).to_lowercase(), presets.find(typed).ok().flatten());
    let answers = |it: &DiskModel, is_it: &dyn Fn(String) -> bool| {
        it.aliases.iter().any(|alias| is_it(alias.to_lowercase()))
    };
    let is_untagged = |it: &DiskModel| it.name.eq_ignore_ascii_case(&format!("{typed}:latest"));
    let marks = if bare.contains('/') { &[':', '/'][..] } else { &[':'] };
    let goes_on = |alias: String| alias.strip_prefix(&bare).is_some_and(|it| it.starts_with(marks));
    let rules: [&dyn Fn(&DiskModel) -> bool; 5] = [
        &|it| it.name.eq_ignore_ascii_case(typed),
        &|it| preset.as_ref().is_some_and(|named| is_of(named, it)),
        &is_untagged,
        &|it| answers(it, &|alias| alias == bare || alias == format!("{bare}:latest")),
        &|it| bare != it.source() && answers(it, &goes_on) && !it.is_accessory(),
    ];
    let mut meant =
        rules.into_iter().map(those).find(|found| !found.is_empty()).unwrap_or_default();
    // Another program's copy of a file is the same model.
    meant.dedup_by(|a, b| {
        a.source() != b.source() && (a.path.file_name(), a.bytes) == (b.path.file_name(), b.bytes)
    });
    match meant[..] {
        [] => Ok(None),
        [only] => Ok(Some(only.clone())),
        ref several => {
            let names = Vec::from_iter(several.iter().map(|it| it.name.as_str())).join(", ");
            Err(Error::UnknownModel(format!("{typed:?} may mean any of {names}; name one")))
        }
    }
}

/// `name` itself if there is such a path, and else the path of the model that has this name.
pub fn path_of(name: &Path) -> Result<PathBuf> {
    let shown = name.display();
    let is_path =
        name.exists() || name.extension().is_some_and(|it| it.eq_ignore_ascii_case("gguf"));
    match if name.exists() { None } else { find(name)? } {
        Some(model) if model.is_whole => Ok(model.path),
        Some(_) => {
            Err(Error::Download(format!("{shown} is unfinished; `lodger pull` resumes a download")))
        }
        None if is_path => Ok(name.to_owned()),
        None => Err(Error::UnknownModel(format!(
            "{shown} is neither a file nor a model on this disk; `lodger list` shows those, \
             and `lodger pull` fetches one"
        ))),
    }
}

/// A name on the hub, as a copy of it goes by.
fn without_the_hub(typed: &str) -> String {
    match Reference::parse(typed) {
        Some(Ok(Reference { repo, pick: Pick::Any })) => repo.to_string(),
        Some(Ok(Reference { repo, pick: Pick::Quant(quant) })) => format!("{repo}:{quant}"),
        Some(Ok(Reference { repo, pick: Pick::File(path) })) => format!("{repo}/{path}"),
        _ => typed.to_owned(),
    }
}

/// Whether `model` is the file of that preset, or of one of that family.
fn is_of(named: &Named, model: &DiskModel) -> bool {
    let presets = match named {
        Named::Preset(preset) => vec![*preset],
        Named::Family(family) => family.presets().collect(),
    };
    presets.iter().any(|preset| match model.program() {
        None => model.aliases.contains(&preset.name()),
        Some(_) => {
            let (repository, file) = (preset.file.repository.as_ref(), preset.file.name.as_ref());
            repository.is_some_and(|it| model.aliases.iter().any(|alias| alias.starts_with(it)))
                && file.is_some_and(|it| model.path.ends_with(it))
        }
    })
}
