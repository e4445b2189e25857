//! A map of bounded size, which forgets what was used longest ago.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::hash::Hash;

pub(super) struct Recent<K, V, const MOST: usize> {
    /// Each value with the number of its last use.
    entries: HashMap<K, (V, u64)>,
    uses: u64,
}

impl<K, V, const MOST: usize> Default for Recent<K, V, MOST> {
    fn default() -> Self {
        Self { entries: HashMap::new(), uses: 0 }
    }
}

impl<K: Eq + Hash, V, const MOST: usize> Recent<K, V, MOST> {
    pub fn get<Q: Eq + Hash + ?Sized>(&mut self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        let (value, used) = self.entries.get_mut(key)?;
        self.uses += 1;
        *used = self.uses;
        Some(value)
    }

    pub fn insert(&mut self, key: K, value: V) -> &V {
        if self.entries.len() >= MOST {
            let oldest = self.entries.values().map(|&(_, used)| used).min();
            self.entries.retain(|_, &mut (_, used)| Some(used) != oldest);
        }
        self.uses += 1;
        &self.entries.entry(key).insert_entry((value, self.uses)).into_mut().0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_stays_in_use_outlasts_any_number_of_others() {
        let mut recent = Recent::<u32, u32, 3>::default();
        for key in 0..10 {
            assert_eq!(*recent.insert(key, key * key), key * key);
            assert_eq!(recent.get(&0), Some(&0));
        }
        let kept: Vec<_> = (0..10).filter(|key| recent.get(key).is_some()).collect();
        assert_eq!(kept, [0, 8, 9]);
    }
}
