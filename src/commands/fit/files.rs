//! The files that `fit MODEL` is about.

use std::collections::BTreeSet;

use anyhow::Result;
use lodger::{Folder, ModelInfo, ModelSource};
use lodger_gguf::{QuantName, ShardName};
use lodger_planner::{Machine, PlanRequest};

use crate::options::Question;
use crate::report::sheet::add_new;

pub enum Files {
    Named(Box<ModelSource>),
    Folder(Folder),
}

impl Files {
    pub fn of(question: &Question) -> Result<Self> {
        // A preset's name stands for the preset, even beside a folder of that name.
        let is_preset =
            |name| lodger::home::presets().is_ok_and(|it| !matches!(it.find(name), Ok(None)));
        let is_folder = question.model.is_dir() && !question.model.to_str().is_some_and(is_preset);
        let folder = if is_folder { Folder::read(&question.model)? } else { None };
        Ok(match folder {
            Some(folder) => Self::Folder(folder),
            None => Self::Named(Box::new(question.source()?)),
        })
    }

    /// All of them, and what there is to warn of. There is at least one.
    pub fn all(&self) -> Result<(Vec<&ModelInfo>, Vec<String>)> {
        let (models, mut warnings) = match self {
            Self::Named(source) => (source.asked_for()?, source.warnings()),
            Self::Folder(folder) => (Vec::from_iter(&folder.models), folder.warnings.clone()),
        };
        add_new(&mut warnings, models.iter().flat_map(|model| model.spec.guesses.clone()));
        Ok((models, warnings))
    }

    /// The one to take on `machine`.
    pub fn best(&self, machine: &Machine, request: &PlanRequest) -> Result<&ModelInfo> {
        Ok(match self {
            Self::Named(source) => source.best(machine, request)?,
            Self::Folder(folder) => folder.best(machine, request)?,
        })
    }
}

/// Whether these are all quants of one model.
pub fn are_one_model(models: &[&ModelInfo]) -> bool {
    models.iter().all(|model| model.is_same_model(models[0]))
}

/// The shortest names that tell `models` apart: their quants, their files' names, or their labels.
pub fn short_names<'a>(models: &[&'a ModelInfo]) -> Vec<&'a str> {
    fn last(label: &str) -> &str {
        label.rsplit(|c| c == ':' || std::path::is_separator(c)).next().unwrap_or(label)
    }
    fn quant(label: &str) -> &str {
        let name = last(label);
        let stem = ShardName::parse(name).map(|it| it.stem).or(name.strip_suffix(".gguf"));
        stem.and_then(QuantName::within).map_or(name, |quant| quant.label)
    }
    let names = |shorten: fn(&str) -> &str| -> Vec<&'a str> {
        models.iter().map(|model| shorten(&model.label)).collect()
    };
    // A fine-tune has its base's header, and shows only in what precedes the quant in its name.
    let stems = models.iter().map(|it| last(&it.label).split(quant(&it.label)).next());
    let are_alike = are_one_model(models) && BTreeSet::from_iter(stems).len() == 1;
    let shorter = [are_alike.then(|| names(quant)), Some(names(last))];
    let are_distinct =
        |names: &Vec<&str>| names.len() > 1 && BTreeSet::from_iter(names).len() == names.len();
    shorter.into_iter().flatten().find(are_distinct).unwrap_or_else(|| names(|label| label))
}
