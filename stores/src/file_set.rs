//! The files of a folder, with the shards of a model taken together.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lodger_gguf::{Bytes, QuantName, ShardName};
use walkdir::{DirEntry, WalkDir};

/// Deeper than any repository's folders.
const DEEPEST: usize = 9;

/// One file, or all the shards of one model.
#[derive(Clone, Debug)]
pub struct FileSet {
    /// The path of the file or of the first shard within the folder, with slashes.
    pub name: String,
    /// Where that is, or would be.
    pub path: PathBuf,
    /// What there is of the set.
    pub files: Vec<PathBuf>,
    /// The size of that.
    pub bytes: Bytes,
}

impl FileSet {
    /// Every set in `folder` or below it. A file that has one of `extensions` after its name counts
    /// towards the set of that name.
    pub fn all_in(folder: &Path, extensions: &[&str]) -> Vec<Self> {
        let mut sets = BTreeMap::new();
        for (name, entry) in below(folder, 1..=DEEPEST).filter(|(_, it)| it.file_type().is_file()) {
            let bare = name.rsplit_once('.').filter(|(_, last)| extensions.contains(last));
            let name = bare.map_or(name.as_str(), |(name, _)| name);
            let first = ShardName::parse(name).map(|it| ShardName { number: 1, ..it }.to_string());
            let set = sets.entry(first.unwrap_or(name.to_owned())).or_insert_with_key(|name| {
                let path = folder.join(PathBuf::from_iter(name.split('/')));
                Self { name: name.clone(), path, files: Vec::new(), bytes: Bytes::ZERO }
            });
            set.bytes += Bytes(entry.metadata().map_or(0, |it| it.len()));
            set.files.push(entry.into_path());
        }
        sets.into_values().collect()
    }

    /// Whether its name ends so, in any case.
    pub fn has_ending(&self, ending: &str) -> bool {
        self.name.to_lowercase().ends_with(ending)
    }

    /// What names it after its repository: `:QUANT` if that means no other of `all`, and else `/FILE`.
    pub fn suffix(&self, all: &[Self]) -> String {
        let is_unique = |quant: &&str| {
            let quants = all.iter().filter_map(Self::quant);
            quants.filter(|other| other.eq_ignore_ascii_case(quant)).count() == 1
        };
        let quant = self.quant().filter(is_unique);
        quant.map_or_else(|| format!("/{}", self.name), |quant| format!(":{quant}"))
    }

    /// A projector's precision is often also that of one of the models.
    fn quant(&self) -> Option<&str> {
        let is_model = self.has_ending(".gguf") && !self.name.to_lowercase().contains("mmproj");
        QuantName::of_file(&self.name).filter(|_| is_model).map(|quant| quant.label)
    }
}

/// What lies at these `depths` below `folder`, through links, each with its path from there. Hidden
/// files and those that cannot be read are passed over.
pub(crate) fn below(
    folder: &Path,
    depths: std::ops::RangeInclusive<usize>,
) -> impl Iterator<Item = (String, DirEntry)> {
    let walk = WalkDir::new(folder).min_depth(*depths.start()).max_depth(*depths.end());
    let entries = walk.follow_links(true).sort_by_file_name().into_iter().flatten();
    entries.filter_map(move |entry| {
        let parts = entry.path().strip_prefix(folder).ok()?.iter();
        let visible = parts.map(|part| part.to_str().filter(|it| !it.starts_with('.')));
        Some((visible.collect::<Option<Vec<_>>>()?.join("/"), entry))
    })
}
