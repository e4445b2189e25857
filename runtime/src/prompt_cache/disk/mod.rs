//! Conversations that outlast the process.
//!
//! A text is a chain of files, one for each page, so texts with a common beginning share them. The last
//! has the rest of its tokens, and the recurrent state.

mod digest;
mod file;
mod folder;
mod keeping;
mod writer;

use std::collections::{HashSet, VecDeque};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::{Arc, Weak};

use lodger_buffers::PAGE;
use lodger_gguf::{Bytes, Gguf, TokenId};
use lodger_planner::StateSize;

use super::checkpoint::shared_length;
use crate::{Engine, Error, Result, Sequence};
use file::Contents;
use folder::Folder;
use writer::{Text, Writer};

/// A folder in which a [`PromptCache`](super::PromptCache) keeps one model's conversations.
pub struct DiskCache {
    folder: Folder,
    writer: Writer,
    model: Arc<Gguf>,
    /// That of its contents.
    digest: String,
    /// The key of the empty text, which also stands for the layout of the state.
    root: String,
    size: StateSize,
    backlog: VecDeque<Text>,
    /// Files that are not to be tried again.
    unreadable: HashSet<String>,
    /// Each is given only once.
    warnings: Vec<String>,
    warned: usize,
}

/// The files that lead furthest into a prompt.
pub(super) struct Found {
    names: Vec<String>,
    pub reach: usize,
}

impl DiskCache {
    /// Keeps at most `limit` in `folder`, the files of other models included. The first time that it meets
    /// this revision of `model`, it reads all of it.
    pub fn open(folder: &Path, limit: Bytes, model: Arc<Gguf>) -> Result<Self> {
        let unusable = |cause| Error::DiskCache { folder: folder.to_owned(), cause };
        let folder = Folder::open(folder, limit).map_err(unusable)?;
        let (digest, writer) =
            (digest::of(&model, &folder)?, Writer::start(folder.clone()).map_err(unusable)?);
        let (root, size, backlog, unreadable, warnings, warned) = Default::default();
        Ok(Self {
            folder,
            writer,
            model,
            digest,
            root,
            size,
            backlog,
            unreadable,
            warnings,
            warned,
        })
    }

    pub(super) fn attach(&mut self, engine: &Engine) {
        let layout = format!(" {} {}", engine.workload().kv, engine.has_draft_layer());
        self.root = file::key([file::MAGIC, self.digest.as_bytes(), layout.as_bytes()]);
        self.size = engine.state_size();
    }

    /// Writes nothing more of what an engine has computed.
    pub(super) fn abandon(&mut self) {
        self.backlog.clear();
    }

    pub(super) fn take_warnings(&mut self) -> Vec<String> {
        self.warnings[std::mem::replace(&mut self.warned, self.warnings.len())..].to_vec()
    }

    fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    fn has(&self, name: &str) -> bool {
        self.folder.has(name) && !self.unreadable.contains(name)
    }

    /// How many tokens of `prompt` are in whole pages that it has.
    pub(super) fn shared_length(&self, prompt: &[TokenId]) -> usize {
        let pages = file::names(&self.root, prompt).take(prompt.len() / PAGE);
        pages.take_while(|name| self.has(name)).count() * PAGE
    }

    pub(super) fn find(&mut self, prompt: &[TokenId]) -> Option<Found> {
        let is_recurrent = self.size.is_recurrent();
        let chain = Vec::from_iter(file::names(&self.root, prompt));
        let can_end = |name: &String| {
            (file::is_end(name) || !is_recurrent) && !self.unreadable.contains(name)
        };
        let endings = Vec::from_iter(file::list(&self.folder.path).filter(can_end));
        let whole = chain[..prompt.len() / PAGE].iter().take_while(|name| self.has(name)).count();
        (0..=whole).rev().find_map(|page| {
            let reach = |name: &String| {
                let tokens = file::read_tokens(&self.folder.path, name)
                    .inspect_err(|why| self.give_up(name, why))
                    .ok()?;
                let shared = shared_length(&tokens, &prompt[page * PAGE..]);
                let is_of_use = if is_recurrent { shared == tokens.len() } else { shared > 0 };
                is_of_use.then(|| (page * PAGE + shared, name.clone()))
            };
            let here =
                endings.iter().filter(|name| file::parent(name) == file::parent(&chain[page]));
            let (reach, last) = here.filter_map(reach).max()?;
            Some(Found { names: [&chain[..page], &[last]].concat(), reach })
        })
    }

    /// Makes `sequence`, which has its first `kept` pages, the `text` that was `found`. Says whether the
    /// files were sound. If not, one has been dropped, and the sequence is of no use.
    pub(super) fn load(
        &mut self,
        engine: &mut Engine,
        sequence: &mut Sequence,
        text: &[TokenId],
        Found { names, .. }: &Found,
        kept: usize,
    ) -> Result<bool> {
        let last = names.len() - 1;
        for page in [last].into_iter().chain(kept..last) {
            let read = file::read(&self.folder.path, &names[page], self.size);
            let Ok(Contents { positions, kv, recurrent }) =
                read.map_err(|why| self.give_up(&names[page], &why))
            else {
                return Ok(false);
            };
            if page == last {
                engine.restore(sequence, text, &recurrent)?;
            }
            engine.restore_kv(sequence, page * PAGE..page * PAGE + positions, &kv)?;
        }
        self.keep(text, Weak::new());
        Ok(true)
    }

    /// Drops a file that has proved damaged. One that could not be read for another reason is only left alone.
    fn give_up(&mut self, name: &str, why: &io::Error) {
        let (path, folder) = (self.folder.path.join(name), self.folder.path.display().to_string());
        match why.kind() {
            // Another server has needed its room.
            ErrorKind::NotFound if !path.is_symlink() => {}
            ErrorKind::InvalidData | ErrorKind::UnexpectedEof if fs::remove_file(&path).is_ok() => {
                self.warn(format!("a damaged file in {folder} was dropped"));
            }
            _ => {
                self.unreadable.insert(name.to_owned());
                self.warn(format!("cannot read a conversation in {folder}: {why}"));
            }
        }
    }
}
