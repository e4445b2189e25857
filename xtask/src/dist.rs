//! `cargo xtask dist`: the archive of a release, for the system that this runs on.

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};
use lodger_files::sha256;
use tempfile::TempDir;

use crate::lodger::{Lodger, OLDEST_GLIBC};
use crate::workspace;

/// Each shell, and what it calls a file of completions.
const COMPLETIONS: [(&str, &str); 4] = [
    ("bash", "lodger.bash"),
    ("zsh", "_lodger"),
    ("fish", "lodger.fish"),
    ("powershell", "lodger.ps1"),
];

pub fn run() -> Result<()> {
    let lodger = Lodger::build_portable()?;
    let needed = newest_glibc(&fs::read(lodger.program())?);
    ensure!(needed <= Some(OLDEST_GLIBC), "the program needs a later glibc than 2.{OLDEST_GLIBC}");

    let (name, stage) =
        (format!("lodger-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION")), TempDir::new()?);
    fill(&stage.path().join(&name), &lodger)?;
    let file_name = format!("{name}.{}", if cfg!(windows) { "zip" } else { "tar.gz" });
    let archive = workspace::target_dir().join("dist").join(&file_name);
    fs::create_dir_all(archive.with_file_name(""))?;
    workspace::run(Command::new(tar()).arg("-acf").arg(&archive).arg(&name).current_dir(&stage))?;

    let sum = sha256::of([fs::read(&archive)?]);
    fs::write(archive.with_added_extension("sha256"), format!("{sum}  {file_name}\n"))?;
    println!("{}", archive.display());
    Ok(())
}

fn fill(folder: &Path, lodger: &Lodger) -> Result<()> {
    for inner in ["completions", "docs"] {
        fs::create_dir_all(folder.join(inner))?;
    }
    fs::copy(lodger.program(), folder.join(format!("lodger{EXE_SUFFIX}")))?;
    let pages = fs::read_dir(workspace::root().join("docs"))?.flatten();
    let pages = pages.map(|page| Path::new("docs").join(page.file_name()));
    for name in pages.chain(["README.md".into(), "CHANGELOG.md".into(), "LICENSE".into()]) {
        fs::copy(workspace::root().join(&name), folder.join(&name))?;
    }
    for (shell, name) in COMPLETIONS {
        let script = workspace::output(lodger.command().args(["completions", shell]))?;
        fs::write(folder.join("completions").join(name), script)?;
    }
    workspace::run(lodger.command().arg("man").arg(folder.join("man/man1")))
}

/// Windows' own can write a zip, but Git's may come first on the path.
fn tar() -> PathBuf {
    let windows = env::var_os("SystemRoot").filter(|_| cfg!(windows));
    windows.map_or("tar".into(), |root| Path::new(&root).join("System32/tar.exe"))
}

/// The highest minor version among the versions of glibc's symbols that `program` names.
fn newest_glibc(program: &[u8]) -> Option<u32> {
    let minor = |name: &[u8]| {
        str::from_utf8(name.strip_prefix(b"GLIBC_2.")?).ok()?.split('.').next()?.parse().ok()
    };
    program.split(|&byte| byte == 0).filter_map(minor).max()
}

#[test]
fn the_newest_glibc_is_found_by_number() {
    assert_eq!(newest_glibc(b"\0GLIBC_2.9\0GLIBC_2.34\0GLIBC_2.2.5\0"), Some(34));
    assert_eq!(newest_glibc(b"MZ\0kernel32.dll\0"), None);
}
