//! The chat template that llama-server is given.

use std::fs;
use std::path::{Path, PathBuf};

use lodger_chat::{ChatTemplate, THINK_END, has_token};
use lodger_files::{text_file, whole_file};
use lodger_gguf::Gguf;

use crate::reply::template::{self, Origin};
use crate::{Error, Listener, Result};

/// The file of the template, unless llama-server has it already.
pub fn file_for(
    model: &Gguf,
    given: Option<&Path>,
    listener: &Listener,
) -> Result<Option<PathBuf>> {
    match template::find(model, given, listener)? {
        Origin::Embedded => Ok(None),
        Origin::Given(path) | Origin::Companion(path) => {
            text_file::read_template(&path).map_err(|why| Error::file(why.into()))?;
            Ok(Some(path))
        }
        Origin::Missing if knows_clovers_format(model) => {
            template::tell(template::BUILT_IN, listener);
            built_in().map(Some)
        }
        Origin::Missing => {
            template::tell("llama-server's ChatML (--chat-template-file gives another)", listener);
            Ok(None)
        }
    }
}

/// Any other model would never end the reasoning that the format begins, and so never answer.
fn knows_clovers_format(model: &Gguf) -> bool {
    ["<|im_start|>", THINK_END]
        .iter()
        .all(|mark| has_token(model.metadata(), mark).unwrap_or(false))
}

fn built_in() -> Result<PathBuf> {
    let path = lodger_hub::home()?.join("built-in-template.jinja");
    if !fs::read_to_string(&path).is_ok_and(|kept| kept == ChatTemplate::BUILT_IN) {
        whole_file::store(&path, ChatTemplate::BUILT_IN).map_err(|why| {
            let path = path.display();
            Error::File(format!("cannot write {path}: {why}; give a --chat-template-file"))
        })?;
    }
    Ok(path)
}
