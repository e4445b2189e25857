//! Finding a model's chat template.

use std::path::Path;

use lodger_chat::ChatTemplate;
use lodger_files::text_file;

use crate::companions::{self, TEMPLATE_FILE};
use crate::{Error, PlannedModel, Result};

impl PlannedModel {
    /// The template in the `given` file, or else the model's own, its companion, or the built-in one.
    pub fn template(&self, given: Option<&Path>) -> Result<ChatTemplate> {
        let metadata = self.file.metadata();
        let read = |path: &Path| {
            let source = text_file::read_template(path).map_err(|why| Error::file(why.into()))?;
            ChatTemplate::for_model(metadata, Some(&source))
                .map_err(|why| Error::unusable(path.display(), why))
        };
        if let Some(path) = given {
            return read(path);
        }
        if ChatTemplate::embedded(metadata)?.is_none()
            && let Some(path) = companions::find(&self.file, TEMPLATE_FILE)
        {
            self.listener.note(format!("the file has no chat template; using {}", path.display()));
            return read(&path)
                .map_err(|why| Error::File(format!("correct or remove that template: {why}")));
        }
        let template = ChatTemplate::for_model(metadata, None)?;
        if template.is_built_in() {
            self.listener.note(
                "the file has no chat template; using Clover's format (--chat-template-file gives another)",
            );
        }
        Ok(template)
    }
}
