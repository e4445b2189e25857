//! The greatest of many keys that keep changing.

/// A knockout tree. Unlike a heap it changes a key in place, and most changes stop in a round or two.
#[derive(Clone, Debug)]
pub(super) struct Tournament<Key> {
    /// Node `n` is the greater of `2n` and `2n + 1`. The players are the second half.
    nodes: Vec<Option<Key>>,
}

impl<Key: Copy + Ord> Tournament<Key> {
    /// One in which none of `players` takes part yet.
    pub fn new(players: usize) -> Self {
        Self { nodes: vec![None; 2 * players.max(1)] }
    }

    /// Gives `player` a new key, or withdraws it.
    pub fn set(&mut self, player: usize, mut key: Option<Key>) {
        let mut node = self.nodes.len() / 2 + player;
        while node > 0 && self.nodes[node] != key {
            self.nodes[node] = key;
            key = key.max(self.nodes[node ^ 1]);
            node /= 2;
        }
    }

    pub fn winner(&self) -> Option<Key> {
        self.nodes[1]
    }
}
