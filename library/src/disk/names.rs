//! Which model on this machine a name stands for.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use lodger_hub::{Pick, Reference, Settings};
use lodger_presets::{Library, Named};

use super::model::{DiskModel, Keeper};
use super::own;
use crate::{Error, Result, home};

/// Every model, lodger's own first. No header is read, so projectors and the like are among them.
pub fn all() -> Result<Vec<DiskModel>> {
    among(&home::presets()?)
}

fn among(presets: &Library) -> Result<Vec<DiskModel>> {
    let settings = Settings::from_env()?;
    let mut all = own::models(&settings, presets);
    all.extend(settings.stores.models().into_iter().map(DiskModel::from));
    let mut taken = HashSet::new();
    for model in &mut all {
        let names = [model.name.clone(), format!("{}:{}", model.source(), model.name)];
        let is_download = matches!(model.keeper, Keeper::Download(_));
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
    let exact = [
        those(&|it| it.name.eq_ignore_ascii_case(typed)),
        those(&|it| answers(it, &|alias| alias == bare)),
        those(&|it| matches!(&preset, Some(named @ Named::Preset(_)) if is_of(named, it))),
        those(&|it| preset.is_none() && answers(it, &|alias| alias == format!("{bare}:latest"))),
    ];
    if let Some(&model) = exact.iter().flatten().next() {
        return Ok(Some(model.clone()));
    }
    let marks = if bare.contains('/') { &[':', '/'][..] } else { &[':'] };
    let goes_on = |alias: String| alias.strip_prefix(&bare).is_some_and(|it| it.starts_with(marks));
    let is_meant = |it: &DiskModel| match &preset {
        Some(named) => is_of(named, it),
        None => bare != it.source() && answers(it, &goes_on) && !it.is_accessory(),
    };
    match those(&is_meant)[..] {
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
    let found = if name.exists() { None } else { find(name)? };
    Ok(found.map_or(name.to_owned(), |model| model.path))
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
            repository.is_some_and(|it| model.aliases[0].starts_with(it))
                && file.is_some_and(|it| model.path.ends_with(it))
        }
    })
}
