//! The file's pages under cached experts, which RAM can do without.

use std::collections::HashSet;
use std::sync::Arc;

use crate::Expert;
use crate::loading::touch;
use crate::model::MappedModel;

/// Lets go of no more experts than have a slot of the plan's own. The others can lose theirs to
/// any prompt, so the plan keeps RAM for them.
pub(super) struct Pages {
    model: Arc<MappedModel>,
    released: HashSet<Expert>,
    most: usize,
    /// The first layers, whose pages stay.
    pub pinned_layers: usize,
}

impl Pages {
    pub fn new(model: Arc<MappedModel>, own_slots: usize, pinned_layers: usize) -> Self {
        let layers = model.layers().len();
        let most = own_slots * (layers - pinned_layers) / layers;
        Self { model, released: HashSet::new(), most, pinned_layers }
    }

    /// Notes that `expert` is now cached.
    pub fn arrived(&mut self, expert: Expert) {
        if expert.layer >= self.pinned_layers
            && self.released.len() < self.most
            && self.released.insert(expert)
        {
            self.in_background(expert, |model, bytes| model.file.release(bytes));
        }
    }

    /// Notes that it no longer is. Its pages are read back before a token has to wait for them.
    pub fn left(&mut self, expert: Expert) {
        if self.released.remove(&expert) {
            self.in_background(expert, |_, bytes| touch(bytes));
        }
    }

    fn in_background(&self, expert: Expert, work: fn(&MappedModel, &[u8])) {
        let model = self.model.clone();
        rayon::spawn(move || {
            model.expert_parts(expert).into_iter().for_each(|bytes| work(&model, bytes))
        });
    }
}
