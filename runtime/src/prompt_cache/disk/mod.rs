//! Conversations that outlast the process.
//!
//! A text is a chain of files, one for each page, so texts with a common beginning share them. The last
//! has the rest of its tokens, and the recurrent state.

mod digest;
mod file;
mod folder;
mod writer;

use std::collections::{HashSet, VecDeque};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::{Arc, Weak};

use lodger_buffers::PAGE;
use lodger_gguf::{Bytes, Gguf, TokenId};
use lodger_model::Tokens;
use lodger_planner::StateSize;

use super::checkpoint::shared_length;
use super::saved::Saved;
use crate::{Engine, Error, Result, Sequence};
use file::Contents;
use folder::Folder;
use writer::Writer;

/// A disk that falls further behind than this many texts skips the oldest.
const LONGEST_BACKLOG: usize = 16;
/// A shorter text is sooner read again; and so is one under a page, than a large recurrent state.
const SHORTEST: usize = 32;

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

/// One that is to be kept.
struct Text {
    tokens: Vec<TokenId>,
    /// The prompt cache may need its room first.
    recurrent: Weak<Saved>,
    names: Vec<String>,
    /// The files that have yet to be written, the next last; `None` until room has been made for them.
    missing: Option<Vec<usize>>,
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
        (0..=self.shared_length(prompt) / PAGE).rev().find_map(|page| {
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

    /// Notes that `text` is to be kept, with the `recurrent` state after it. Without one that the model
    /// needs, it stays if it is there.
    pub(super) fn keep(&mut self, text: &[TokenId], recurrent: Weak<Saved>) {
        let is_large = self.size.recurrent > self.size.kv(Tokens(PAGE as u32));
        if text.len() >= if is_large { PAGE } else { SHORTEST } {
            let names = file::names(&self.root, text).collect();
            self.backlog.push_back(Text { tokens: text.to_vec(), recurrent, names, missing: None });
            self.backlog.drain(..self.backlog.len().saturating_sub(LONGEST_BACKLOG));
        }
    }

    /// `kv` gives the last page of a text, which has this number, and the positions in it, if it still can.
    pub(super) fn write_some(
        &mut self,
        patience: bool,
        kv: impl FnOnce(&[TokenId], usize) -> Result<Option<(usize, Vec<u8>)>>,
    ) -> Result<bool> {
        if let Err(error) = self.writer.collect(patience) {
            self.abandon();
            self.warn(format!(
                "cannot keep a conversation in {}: {error}",
                self.folder.path.display()
            ));
        }
        let Some(mut text) = self.backlog.pop_front_if(|_| !self.writer.is_busy) else {
            return Ok(self.writer.is_busy);
        };
        match text.missing.as_mut().map(Vec::pop) {
            None => self.make_room(&mut text),
            Some(Some(page)) => {
                let end = text.tokens.len().min((page + 1) * PAGE);
                let kv = if end > page * PAGE {
                    kv(&text.tokens[..end], page)?
                } else {
                    Some((0, Vec::new()))
                };
                // Weights that were overwritten in mid-pass are not those of the digest.
                let Some((positions, kv)) = kv.filter(|_| self.model.rewritten().is_none()) else {
                    return Ok(true);
                };
                let (name, tokens) =
                    (text.names[page].clone(), text.tokens[page * PAGE..end].to_vec());
                let has_state = file::is_end(&name) && self.size.is_recurrent();
                let recurrent = text.recurrent.upgrade().filter(|_| has_state);
                if has_state && recurrent.is_none() {
                    return Ok(true);
                }
                self.writer.give(move |folder| {
                    let recurrent = recurrent.as_ref().map_or(&[][..], |saved| &saved.bytes);
                    let contents = Contents { positions, kv: &kv[..], recurrent };
                    folder.write(&name, |out| file::write(out, &name, &tokens, contents))
                });
            }
            Some(None) => {
                self.writer.give(move |folder| {
                    folder.touch(&text.names);
                    Ok(())
                });
                return Ok(true);
            }
        }
        self.backlog.push_front(text);
        Ok(true)
    }

    /// Lists the files that `text` lacks, unless it cannot be kept, and has room made for them.
    fn make_room(&mut self, text: &mut Text) {
        let (pages, size) = (0..text.names.len(), self.size);
        let length = |page: usize| file::length(&text.names[page], size, PAGE, PAGE);
        let mut missing =
            Vec::from_iter(pages.clone().rev().filter(|&page| !self.folder.has(&text.names[page])));
        // The end goes first, while its state is at hand.
        let lacks_end = missing.first() == Some(&(pages.end - 1));
        missing.rotate_left(lacks_end.into());
        let lacks_state = lacks_end && size.is_recurrent() && text.recurrent.strong_count() == 0;
        let is_too_long = pages.map(length).sum::<u64>() > self.folder.limit.0;
        if is_too_long {
            self.warn(format!(
                "a prompt needs more than {} on disk, and is not kept; raise --cache-disk",
                self.folder.limit
            ));
        }
        missing.retain(|_| !lacks_state && !is_too_long);
        if !missing.is_empty() {
            let (spared, needed) = (text.names.clone(), missing.iter().copied().map(length).sum());
            self.writer.give(move |folder| folder.make_room(&spared, needed));
        }
        text.missing = Some(missing);
    }
}
