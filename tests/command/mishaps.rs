//! A full disk, a home that cannot be written, stored files that are corrupt, and kills.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{Answer, Lodger, Place};

impl Lodger {
    /// Runs the command where no file may grow past this many `blocks` of 512 bytes. With `trap`,
    /// such a write fails as on a full disk. Without, it kills the process there.
    fn with_room_for(&self, blocks: u32, trap: bool, arguments: &str) -> std::process::Output {
        let trap = if trap { "trap '' XFSZ;" } else { "" };
        let line = format!("ulimit -c 0; ulimit -f {blocks}; {trap} exec \"$LODGER\" {arguments}");
        self.through("sh").args(["-c", &line]).output().unwrap()
    }
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

fn drafts(lodger: &Lodger) -> usize {
    files_under(&lodger.path(""))
        .iter()
        .filter(|it| it.extension() == Some("part".as_ref()))
        .count()
}

const WRITERS: [(&str, u32); 3] = [
    ("plan model.gguf --ram 8 -o", 0),
    ("eval model.gguf --ram 8 --tokens 1,2,3 --logits", 2),
    ("convert model.gguf -o", 999),
];

#[test]
fn a_full_disk_is_named_and_leaves_the_old_file() {
    for (line, blocks) in WRITERS {
        let lodger = Lodger::new();
        let old = (!line.starts_with("convert")).then(|| b"old".to_vec());
        old.iter().for_each(|old| lodger.write("result", old));
        Answer::from(lodger.with_room_for(blocks, true, &format!("{line} result")))
            .refuses(2, &["cannot", "result", "too large"]);
        assert_eq!((fs::read(lodger.path("result")).ok(), drafts(&lodger)), (old, 0), "{line}");
    }
}

#[test]
fn a_kill_in_mid_write_shows_no_file_and_the_next_write_clears_up() {
    for (line, blocks) in &WRITERS[1..] {
        let (lodger, line) = (Lodger::new(), format!("{line} result"));
        lodger.write("lodger-0.1.0.tar.gz.part", "a browser's download");
        assert_eq!(lodger.with_room_for(*blocks, false, &line).status.code(), None);
        assert!(!lodger.path("result").exists() && drafts(&lodger) == 2);
        lodger.run(&line).succeeds();
        assert!(lodger.path("result").exists() && drafts(&lodger) == 1);
    }
}

fn on_every_kind_of_machine(check: impl Fn(&Lodger, &str)) {
    for place in Place::all(128).into_iter().step_by(2) {
        let (lodger, options) = Lodger::at(place);
        check(&lodger, &format!("run model.gguf --ram 8 {options} -p Count. -n 3 --json"));
    }
}

/// Permissions do not hold root back, but a file in the way of a folder does.
#[test]
fn a_home_that_cannot_be_written_stops_only_what_must_be_stored() {
    on_every_kind_of_machine(|lodger, run| {
        fs::remove_dir_all(lodger.path("home")).unwrap();
        lodger.write("home", "");
        assert_eq!(lodger.run(run).json()["reasoning"], "Count");
        lodger.run("plan clover --gpu 4060 --ram 32").succeeds();
        lodger
            .run("bench clover:q4_0 --ram 8 --twin-layers 1")
            .refuses(2, &["cannot write", "LODGER_HOME"]);
    });
}

#[test]
fn whatever_is_stored_is_made_again_if_it_is_corrupt() {
    on_every_kind_of_machine(|lodger, run| {
        lodger.run(run).succeeds();
        lodger.write("home/calibration.json", "");
        for junk in [&b""[..], b"{\"version\": 1", b"\xff\xfe\x00", b"{\"version\": 999}"] {
            files_under(&lodger.path("home"))
                .iter()
                .for_each(|path| fs::write(path, junk).unwrap());
            let answer = lodger.run(run);
            assert_eq!(answer.json()["reasoning"], "Count");
            assert!(!answer.stderr.contains("warning"), "{answer:?}");
            let profiles = fs::read_dir(lodger.path("home/profiles")).into_iter().flatten();
            assert!(profiles.flatten().all(|it| fs::read(it.path()).unwrap().len() > junk.len()));
        }
        lodger.run("plan model.gguf").succeeds();
    });
}
