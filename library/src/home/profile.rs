//! Keeps each model's expert [`Profile`] in `LODGER_HOME`, so that its next start is warm.
//!
//! A profile only saves a few seconds of warming up, so no failure here is worth a message.

use std::path::{Path, PathBuf};

use lodger_files::{text_file, whole_file};
use lodger_gguf::Gguf;
use lodger_model::dummy::Label;
use lodger_runtime::Profile;
use serde::{Deserialize, Serialize};

use crate::Identity;

const VERSION: u32 = 1;

/// Where one model's profile is kept.
pub struct ProfileFile {
    folder: PathBuf,
    tensors: String,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    /// The digest of the model's tensor table.
    tensors: String,
    profile: Profile,
}

impl ProfileFile {
    /// That of `file`, unless there is no home or it is a twin, whose routing is nothing like that
    /// of the real file with the same tensor table.
    pub fn of(file: &Gguf) -> Option<Self> {
        let home = lodger_hub::home().ok().filter(|_| Label::read(file.metadata()).is_none())?;
        Some(Self::under(&home, Identity::digest(file.tensors())))
    }

    /// The file's size is no part of the key, since a new chat template changes no routing.
    fn under(home: &Path, tensors: String) -> Self {
        Self { folder: home.join("profiles"), tensors }
    }

    /// The saved profile, unless it is missing, corrupt, or of another model or version.
    pub fn load(&self) -> Option<Profile> {
        let stored: Stored = serde_json::from_str(&text_file::read(&self.path()).ok()?).ok()?;
        (stored.version == VERSION && stored.tensors == self.tensors).then_some(stored.profile)
    }

    /// Replaces the saved profile, or else leaves it as it was.
    pub fn save(&self, profile: Profile) {
        let stored = Stored { version: VERSION, tensors: self.tensors.clone(), profile };
        let _ = whole_file::store_json(&self.path(), &stored);
    }

    fn path(&self) -> PathBuf {
        self.folder.join(&self.tensors).with_extension("json")
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use lodger_planner::Tokens;
    use lodger_runtime::{Expert, Policy};
    use tempfile::TempDir;

    use super::*;

    const VERSION_1: &str = include_str!("../../../tests/fixtures/profile-v1.json");
    const DIGEST: &str = "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff";

    fn file_in(home: &Path, digest: &str) -> ProfileFile {
        ProfileFile::under(home, digest.into())
    }

    fn holding(home: &TempDir, text: &str) -> ProfileFile {
        fs::create_dir_all(home.path().join("profiles")).unwrap();
        fs::write(home.path().join(format!("profiles/{DIGEST}.json")), text).unwrap();
        file_in(home.path(), DIGEST)
    }

    /// After a prompt, so that its counts are not whole.
    fn favouring(index: usize) -> Profile {
        let mut policy = Policy::new(&[0, 0], 4, None);
        policy.observe(1, [(index, 100)]);
        policy.end_pass(Tokens(333));
        policy.profile()
    }

    #[test]
    fn each_model_gets_back_what_it_saved_last() {
        let folder = TempDir::new().unwrap();
        let home = folder.path().join("not yet made");
        let (one, other) = (file_in(&home, DIGEST), file_in(&home, "ab"));
        assert_eq!(one.load(), None);
        one.save(favouring(0));
        other.save(favouring(1));
        one.save(favouring(2));
        assert_eq!((one.load(), other.load()), (Some(favouring(2)), Some(favouring(1))));
        assert_eq!(fs::read_dir(&one.folder).unwrap().count(), 2);
    }

    #[test]
    fn version_1_still_warms_a_start() {
        let home = TempDir::new().unwrap();
        let mut policy = Policy::new(&[0, 0], 4, holding(&home, VERSION_1).load().as_ref());
        policy.resize(0, 2);
        assert_eq!(policy.fill(), [Expert { layer: 1, index: 3 }, Expert { layer: 0, index: 2 }]);
    }

    #[test]
    fn a_corrupt_or_foreign_file_is_ignored_and_then_replaced() {
        let edits = [
            (VERSION_1, ""),
            ("]]", ""),
            ("\"version\": 1", "\"version\": 2"),
            ("0011", "1100"),
            ("100.0", "1e99"),
            ("70.5", "-70.5"),
            ("70.5", "-0.0"),
            ("70.5", "170.5"),
            ("70.5", "null"),
            ("70.5,", ""),
        ];
        for (sound, broken) in edits {
            let home = TempDir::new().unwrap();
            let file = holding(&home, &VERSION_1.replace(sound, broken));
            assert_eq!(file.load(), None, "with {broken:?} for {sound:?}");
            file.save(favouring(0));
            assert_eq!(file.load(), Some(favouring(0)));
        }
    }

    #[test]
    fn a_home_that_cannot_be_written_is_left_alone() {
        let folder = TempDir::new().unwrap();
        let home = folder.path().join("home");
        fs::write(&home, "a file").unwrap();
        let file = file_in(&home, DIGEST);
        file.save(favouring(0));
        assert_eq!(file.load(), None);
        assert_eq!(fs::read_to_string(home).unwrap(), "a file");
    }
}
