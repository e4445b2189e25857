//! The rules of `docs/internals/architecture.md` that a compiler does not check.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

type Names = Vec<String>;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Each Rust file under `folder`, without its tests and comments.
fn sources(folder: &Path) -> BTreeMap<PathBuf, String> {
    let mut all = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.to_str().unwrap();
        if path.is_dir() && !path.ends_with("tests") {
            all.extend(sources(&path));
        } else if name.ends_with(".rs") && !name.ends_with("tests.rs") {
            let text = fs::read_to_string(&path).unwrap();
            let lines = text.split("mod tests {").next().unwrap().lines();
            let code = lines.filter(|line| !line.trim_start().starts_with("//"));
            all.insert(path, Vec::from_iter(code).join("\n"));
        }
    }
    all
}

fn crates() -> Vec<PathBuf> {
    let members = fs::read_dir(root()).unwrap().map(|entry| entry.unwrap().path());
    let folders = members.chain([root().to_owned()]).map(|folder| folder.join("src"));
    folders.filter(|folder| folder.is_dir()).collect()
}

/// The paths in `code`, with braces multiplied out: `a::{b, c}` is `a::b` and `a::c`.
fn paths(code: &str) -> Vec<Names> {
    let unquoted = code.lines().flat_map(|line| line.split('"').step_by(2));
    let code = Vec::from_iter(unquoted)
        .join(" ")
        .replace('{', " { ")
        .replace('}', " } ")
        .replace(":: {", " « ")
        .replace("::", " · ");
    let (mut all, mut prefixes, mut path, mut goes_on) = (vec![], vec![vec![]], vec![], false);
    let is_kept = |c: char| c.is_alphanumeric() || "_*{}«·".contains(c);
    for word in code.split(|c| !is_kept(c)).filter(|word| !word.is_empty()) {
        match word {
            "·" => goes_on = true,
            "«" => prefixes.push(std::mem::take(&mut path)),
            "{" => prefixes.push(vec![]),
            "}" if prefixes.len() > 1 => _ = prefixes.pop(),
            name => {
                if !std::mem::take(&mut goes_on) {
                    all.push(std::mem::replace(&mut path, prefixes.last().unwrap().clone()));
                }
                path.push(name.to_owned());
            }
        }
    }
    all.into_iter().chain([path]).filter(|path| path.len() > 1).collect()
}

/// A crate's modules, each with the paths that it re-exports and those that it uses.
struct Modules(BTreeMap<Names, [Vec<Names>; 2]>);

impl Modules {
    fn of(folder: &Path) -> Self {
        let module = |(file, code): (PathBuf, String)| {
            let stem = file.strip_prefix(folder).unwrap().with_extension("");
            let names = stem.iter().map(|name| name.to_str().unwrap().to_owned());
            let names = names.filter(|name| !["mod", "lib", "main"].contains(&name.as_str()));
            let is_export =
                |it: &&str| ["pub use ", ") use "].iter().any(|start| it.contains(start));
            let (exports, rest): (Vec<_>, Vec<_>) = code.split(';').partition(is_export);
            (names.collect(), [exports, rest].map(|statements| paths(&statements.join(" "))))
        };
        Self(sources(folder).into_iter().map(module).collect())
    }

    /// The module that defines what `path` names in `from`, if it is in this crate.
    fn home(&self, from: &Names, path: &[String]) -> Option<Names> {
        let mut at = from.clone();
        for (index, name) in path.iter().enumerate() {
            let child = [&at[..], &path[index..=index]].concat();
            match name.as_str() {
                "crate" => at.clear(),
                "super" => _ = at.pop(),
                "self" => {}
                _ if self.0.contains_key(&child) => at = child,
                _ if index == 0 => return None,
                _ => {
                    let [exports, used] = self.0.get(&at)?;
                    let is_it = |import: &&Names| import.last() == Some(name) && at != *from;
                    if let Some(import) = exports.iter().chain(used).find(is_it) {
                        return self.home(&at, import);
                    }
                    let glob = exports.iter().find_map(|it| it.strip_suffix(&["*".to_owned()]));
                    return match glob {
                        Some(module) => self.home(&at, &[module, &path[index..]].concat()),
                        None => Some(at),
                    };
                }
            }
        }
        Some(at)
    }

    /// The modules that are left once those that lead to no circle, or follow from none, are gone.
    fn circles(&self) -> BTreeMap<String, BTreeSet<String>> {
        let imports = |(module, [_, used]): (&Names, &[Vec<Names>; 2])| {
            let homes = used.iter().filter_map(|path| self.home(module, path));
            (module.join("::"), homes.filter(|it| it != module).map(|it| it.join("::")).collect())
        };
        let mut left: BTreeMap<String, BTreeSet<String>> = self.0.iter().map(imports).collect();
        for _ in 0..left.len() {
            let before = left.clone();
            left.values_mut().for_each(|imports| imports.retain(|it| before.contains_key(it)));
            left.retain(|module, imports| {
                !imports.is_empty() && before.values().any(|others| others.contains(module))
            });
        }
        left
    }
}

#[test]
fn no_modules_import_each_other() {
    let circles = crates().into_iter().map(|folder| (Modules::of(&folder).circles(), folder));
    let circles = Vec::from_iter(circles.filter(|(circles, _)| !circles.is_empty()));
    assert!(circles.is_empty(), "{circles:?}");
}

#[test]
fn a_circle_is_seen_through_a_re_export() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("lib.rs", "mod a; mod b; mod c; pub use a::A;"),
        ("a.rs", "use crate::b::{self, B};"),
        ("b.rs", "fn make() -> crate::A {}"),
        ("c.rs", "use crate::A;"),
    ];
    files.iter().for_each(|(name, code)| fs::write(folder.path().join(name), code).unwrap());
    assert_eq!(Vec::from_iter(Modules::of(folder.path()).circles().into_keys()), ["a", "b"]);
}

fn files_with(folders: &[PathBuf], words: &[&str]) -> Vec<PathBuf> {
    let files = folders.iter().flat_map(|folder| sources(folder));
    let has_any = |code: String| words.iter().any(|word| code.contains(word));
    // That program's name looks like a key of the architecture.
    files
        .filter(|(_, code)| has_any(code.to_lowercase().replace("llama.cpp", "")))
        .map(|(file, _)| file)
        .collect()
}

#[test]
fn offloading_names_no_back_end() {
    let found = files_with(&[root().join("runtime/src/offload")], &["cuda", "nvidia", "vulkan"]);
    assert_eq!(found, [""; 0].map(PathBuf::from));
}

#[test]
fn only_the_programs_print() {
    let libraries = Vec::from_iter(crates().into_iter().filter(|it| !it.join("main.rs").exists()));
    assert!(libraries.len() > 10);
    let found = files_with(&libraries, &["println!", "print!", "dbg!", "stdout()", "stderr()"]);
    assert_eq!(found, [""; 0].map(PathBuf::from));
}

#[test]
fn an_architecture_is_named_only_in_its_own_file() {
    let product = Vec::from_iter(crates().into_iter().filter(|it| !it.ends_with("xtask/src")));
    for name in lodger_model::architectures::runnable() {
        let own = root().join(format!("model/src/architectures/{name}.rs"));
        let mut files = files_with(&product, &[&format!("\"{name}\""), &format!("\"{name}.")]);
        // Some tokenizers, parsers and engines are named after the first architecture that had them.
        let namesakes = [
            "chat/src/tokenizer",
            "model/src/dummy/vocabulary.rs",
            "safetensors/src/sglang.rs",
            "planner/src/plan.rs",
        ]
        .map(|it| root().join(it));
        files.retain(|file| !namesakes.iter().any(|it| file.starts_with(it)));
        assert_eq!(files, [own]);
    }
}
