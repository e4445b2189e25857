//! The cards that are known by name.

use std::sync::OnceLock;

use lodger_files::yaml;
use serde_json::Value;

use crate::names::Name;
use crate::{CardSpec, Error};

/// How alike two names must be, from 0 to 1, for one to be suggested for the other.
const SIMILAR: f64 = 0.75;
const MOST_SUGGESTIONS: usize = 3;
const BUILT_IN: [&str; 5] = [
    include_str!("../data/cards/geforce.yaml"),
    include_str!("../data/cards/nvidia-pro.yaml"),
    include_str!("../data/cards/radeon.yaml"),
    include_str!("../data/cards/arc.yaml"),
    include_str!("../data/cards/unified.yaml"),
];

/// The built-in cards, and the user's own.
#[derive(Debug, Default)]
pub struct Catalog {
    own: Vec<CardSpec>,
    /// Each is parsed when a search first reaches it.
    built_in: [OnceLock<Vec<CardSpec>>; BUILT_IN.len()],
}

/// What a name stands for.
#[derive(Clone, Debug, PartialEq)]
pub struct Found<'a> {
    /// The card's entries, the usual one first. There is at least one.
    pub specs: Vec<&'a CardSpec>,
    /// The size in GiB, if the name gives one.
    pub gib: Option<u64>,
}

impl Catalog {
    /// Adds a YAML list of cards, or a single one. They replace those of the same name and size.
    pub fn add(&mut self, text: &str) -> Result<(), Error> {
        let cards = yaml::parse(text).and_then(|any: Value| match any {
            Value::Null => Ok(Vec::new()),
            Value::Array(_) => yaml::parse(text),
            _ => yaml::parse(text).map(|card: CardSpec| vec![card]),
        });
        let cards = cards.map_err(|error| Error::BadCard(error.to_string()))?;
        for card in cards {
            if let Some(fault) = card.fault() {
                return Err(Error::BadCard(format!("{:?}: {fault}", card.name)));
            }
            self.own.retain(|earlier| !replaces(&card, earlier));
            self.own.push(card);
        }
        Ok(())
    }

    /// Every card, the user's own first.
    pub fn all(&self) -> impl Iterator<Item = &CardSpec> {
        self.own.iter().chain(self.files().flatten())
    }

    /// The card that `typed` means. A size in the name must be one that the card is sold in.
    pub fn find(&self, typed: &str) -> Result<Found<'_>, Error> {
        let reading = |(name, gib): (Name, Option<u64>)| {
            let is_meant = |card: &&CardSpec| {
                card.names().any(|known| known.matches(&name))
                    && gib.is_none_or(|gib| card.is_unified() || card.gib() == gib)
            };
            let specs = self.those(is_meant);
            (!specs.is_empty()).then_some(Found { specs, gib })
        };
        let found = Name::readings(typed).into_iter().find_map(reading);
        found.ok_or_else(|| Error::UnknownCard { name: typed.to_owned(), near: self.near(typed) })
    }

    /// The cards that have `part` in one of their names, however it is spelt.
    pub fn containing(&self, part: &str) -> Vec<&CardSpec> {
        let part = Name::new(part);
        let has = |name: Name| {
            name.key.contains(&part.key) && part.maker.is_none_or(|_| name.maker == part.maker)
        };
        self.all().filter(|card| card.names().any(has)).collect()
    }

    /// The name of `card`, with its size if it has entries for several.
    pub fn full_name(&self, card: &CardSpec) -> String {
        match self.those(|other| other.name == card.name).len() {
            1 => card.name.clone(),
            _ => format!("{} {} GB", card.name, card.gib()),
        }
    }

    /// The entries of one card. The built-in ones all lie in one file, so no later one is read.
    fn those(&self, is_meant: impl Fn(&&CardSpec) -> bool) -> Vec<&CardSpec> {
        let mut files = self.files().map(|cards| Vec::from_iter(cards.filter(&is_meant)));
        let built_in = files.find(|cards| !cards.is_empty()).unwrap_or_default();
        self.own.iter().filter(&is_meant).chain(built_in).collect()
    }

    /// The built-in cards that the user's own have not replaced, file by file.
    fn files(&self) -> impl Iterator<Item = impl Iterator<Item = &CardSpec>> {
        let parse = |text| yaml::parse(text).expect("the built-in catalog is valid");
        self.built_in.iter().zip(BUILT_IN).map(move |(cards, text)| {
            let cards = cards.get_or_init(|| parse(text)).iter();
            cards.filter(|card| !self.own.iter().any(|own| replaces(own, card)))
        })
    }

    fn near(&self, typed: &str) -> Vec<String> {
        let Some((typed, _)) = Name::readings(typed).pop() else { return Vec::new() };
        let likeness = |name: Name| strsim::jaro_winkler(&typed.key, &name.key);
        let score = |card: &CardSpec| card.names().map(likeness).fold(0.0, f64::max);
        let mut near: Vec<_> = self.all().map(|card| (score(card), &card.name)).collect();
        near.sort_by(|a, b| b.0.total_cmp(&a.0));
        near.dedup_by_key(|(_, name)| *name);
        let similar = near.into_iter().take_while(|(score, _)| *score >= SIMILAR);
        similar.take(MOST_SUGGESTIONS).map(|(_, name)| name.clone()).collect()
    }
}

fn replaces(new: &CardSpec, old: &CardSpec) -> bool {
    Name::new(&new.name).matches(&Name::new(&old.name))
        && (new.is_unified() || old.is_unified() || new.gib() == old.gib())
}
