//! The options of the commands that run a model with either engine.

use anyhow::{Error, Result, anyhow};
use lodger::{EngineRequest, Planned};

use super::engine::EngineArgs;
use super::load::LoadArgs;
use crate::listener;

/// Which model to run, and with what.
#[derive(Debug, clap::Args)]
pub struct EitherEngineArgs {
    /// Do not ask before downloading a model, or converting one for llama.cpp
    #[arg(short, long)]
    yes: bool,

    #[command(flatten)]
    pub load: LoadArgs,

    #[command(flatten)]
    engine: EngineArgs,
}

impl EitherEngineArgs {
    /// The model and its plan, beside a `lodger_option` that llama.cpp could not honour.
    pub fn planned(&self, lodger_option: Option<&'static str>) -> Result<Planned> {
        let mut load = self.load.request()?;
        load.options = self.engine.request(load.options)?;
        let mut given = self.engine.given(load.options.engine);
        // Without this, `pull` would take the count for llama.cpp's slots.
        given.extend(load.options.parallel.map(|_| vec!["--serve".to_owned()]));
        let listener = if self.yes { listener::agreeing() } else { listener::asking() };
        let request = EngineRequest { load, mmproj: self.engine.mmproj.clone(), lodger_option };
        request.plan(&listener).map_err(|error| self.load.with_pull_command(error, given))
    }
}

/// Adds the ways out to the want of a converted copy.
pub fn with_way_to_convert(error: lodger::Error) -> Error {
    match error {
        lodger::Error::NotConverted(_) => anyhow!(
            "{error}; --yes writes the copy, `lodger convert FILE -o OUT` puts it elsewhere, \
             and --engine lodger needs none"
        ),
        _ => error.into(),
    }
}
