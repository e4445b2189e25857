//! `lodger models`: the presets.

use anyhow::Result;
use comfy_table::Cell;
use lodger::{Download, home, printable};
use lodger_hub::Settings;
use lodger_presets::Preset;
use serde_json::{Value, json};

use super::Outcome;
use crate::output;
use crate::report::fitted;
use crate::report::screen::{self, faint, right};

/// The arguments of `lodger models`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print JSON, with sizes in bytes, each file's address and the source of each note
    #[arg(long)]
    json: bool,
}

/// Prints the presets.
pub fn run(args: &Args) -> Result<Outcome> {
    let library = home::presets()?;
    if args.json {
        let settings = Settings::from_env()?;
        output::print_json(&library.presets().map(|it| as_json(it, &settings)).collect::<Value>())?;
        return Ok(Outcome::Yes);
    }
    let mut table = screen::table();
    table.set_header(["Preset", "Size", "Publisher", "Dialect", "Quality"]);
    for preset @ Preset { file, .. } in library.presets() {
        let text = |field: Option<&str>| printable(field.unwrap_or_default());
        table.add_row([
            Cell::new(printable(&preset.name())),
            right(format!("{}{}", if file.estimated { "~" } else { "" }, preset.bytes())),
            Cell::new(text(file.repository.as_deref().and_then(|name| name.split('/').next()))),
            Cell::new(text(file.dialect.as_deref())),
            faint(text(file.quality.as_deref())),
        ]);
    }
    screen::keep_whole(&mut table, 2);
    output::print(fitted(table))?;
    output::print(screen::paragraph(
        "~ The recipe or the exact size is estimated. \
         llama.cpp loads the preview dialect only after `lodger convert`.",
    ))?;
    Ok(Outcome::Yes)
}

fn as_json(preset @ Preset { family, file }: Preset, settings: &Settings) -> Value {
    json!({
        "name": preset.name(),
        "title": family.title,
        "bytes": preset.bytes(),
        "estimated": file.estimated,
        "repository": file.repository,
        "file": file.name,
        "url": Download::of_preset(preset, settings).map(|download| download.url),
        "dialect": file.dialect,
        "chat_template": !file.no_template,
        "quality": file.quality,
        "source": file.source,
    })
}
