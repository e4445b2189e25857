//! What a model's files hold, as a hash that is worked out once for each revision of them.

use std::io::Write;

use lodger_files::sha256;
use lodger_gguf::Gguf;
use rayon::prelude::*;

use super::file::key;
use super::folder::Folder;
use crate::Result;

/// Pieces of this length are hashed on every core, and then their hashes.
const PIECE: usize = 4 << 20;

pub(super) fn of(model: &Gguf, folder: &Folder) -> Result<String> {
    let revisions = model.revisions();
    let name = key([format!("{:?} {revisions:?}", std::path::absolute(model.path()))]) + ".model";
    let noted =
        std::fs::read_to_string(folder.path.join(&name)).ok().filter(|_| !revisions.is_empty());
    // A note ends in a key of its own, which shows whether it is sound.
    if let Some((digest, check)) = noted.as_ref().and_then(|text| text.split_once(' '))
        && check == key([digest, &name])
    {
        return Ok(digest.to_owned());
    }
    let pieces = model.shard_lengths().enumerate().flat_map(|(shard, length)| {
        (0..length).step_by(PIECE).map(move |start| (shard, start, PIECE.min(length - start)))
    });
    let hash = |(shard, start, length)| {
        let mut bytes = vec![0; length];
        model.read_shard(shard, start, &mut bytes).map(|()| sha256::of([bytes]))
    };
    let digest = sha256::of(
        Vec::from_iter(pieces).into_par_iter().map(hash).collect::<Result<Vec<_>, _>>()?,
    );
    // Without the note it is only worked out again.
    let _ = folder.write(&name, |mut file| write!(file, "{digest} {}", key([&digest, &name])));
    Ok(digest)
}
