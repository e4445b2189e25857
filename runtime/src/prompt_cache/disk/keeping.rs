//! Working through the texts that are to be kept, a file at a time.

use std::sync::Weak;

use lodger_buffers::PAGE;
use lodger_gguf::TokenId;
use lodger_model::Tokens;

use super::DiskCache;
use super::file::{self, Contents};
use super::writer::Text;
use crate::Result;
use crate::prompt_cache::saved::Saved;

/// A disk that falls further behind than this many texts skips the oldest.
const LONGEST_BACKLOG: usize = 16;
/// A shorter text is cheaper to prefill again than to keep. With a large recurrent state, so is any under a page.
const SHORTEST: usize = 32;

impl DiskCache {
    /// Notes that `text` is to be kept, with the `recurrent` state after it. Without one that the model
    /// needs, it stays if it is there.
    pub(in crate::prompt_cache) fn keep(&mut self, text: &[TokenId], recurrent: Weak<Saved>) {
        let is_large = self.size.recurrent > self.size.kv(Tokens(PAGE as u32));
        if text.len() >= if is_large { PAGE } else { SHORTEST } {
            let names = file::names(&self.root, text).collect();
            self.backlog.push_back(Text { tokens: text.to_vec(), recurrent, names, missing: None });
            self.backlog.drain(..self.backlog.len().saturating_sub(LONGEST_BACKLOG));
        }
    }

    /// `kv` gives the last page of a text, which has this number, and the positions in it, if it still can.
    pub(in crate::prompt_cache) fn write_some(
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
        let length = |page: usize| file::longest(&text.names[page], size);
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
