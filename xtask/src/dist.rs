//! `cargo xtask dist`: the archive of a release.

use std::env::consts::{ARCH, OS};
use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use lodger_files::sha256;
use tempfile::TempDir;
use walkdir::WalkDir;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::lodger::{Lodger, MINGW, OLDEST_GLIBC};
use crate::workspace;

/// Each shell, and what it calls a file of completions.
const COMPLETIONS: [(&str, &str); 4] = [
    ("bash", "lodger.bash"),
    ("zsh", "_lodger"),
    ("fish", "lodger.fish"),
    ("powershell", "lodger.ps1"),
];

const MANUAL: [&str; 4] = ["README.md", "CHANGELOG.md", "LICENSE", "docs"];

#[derive(clap::Args)]
pub struct Options {
    /// Build for Windows on x86-64 with MinGW, in place of the system that this runs on
    #[arg(long)]
    windows: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let (arch, os) = if options.windows { ("x86_64", "windows") } else { (ARCH, OS) };
    let lodger = Lodger::build_portable(options.windows.then_some(MINGW))?;
    let needed = newest_glibc(&fs::read(lodger.program())?);
    ensure!(needed <= Some(OLDEST_GLIBC), "the program needs a later glibc than 2.{OLDEST_GLIBC}");

    let (name, stage) =
        (format!("lodger-{}-{arch}-{os}", env!("CARGO_PKG_VERSION")), TempDir::new()?);
    let folder = stage.path().join(&name);
    copy_manual(&folder)?;
    fs::copy(lodger.program(), folder.join(lodger.program().file_name().unwrap_or_default()))?;
    write_help(&folder, &if os == OS { lodger } else { Lodger::build_dev()? })?;

    let file_name = format!("{name}.{}", if os == "windows" { "zip" } else { "tar.gz" });
    let archive = workspace::target_dir().join("dist").join(&file_name);
    fs::create_dir_all(archive.with_file_name(""))?;
    if os == "windows" {
        zip(stage.path(), &archive)?;
    } else {
        workspace::run(
            Command::new("tar").arg("-czf").arg(&archive).arg(&name).current_dir(&stage),
        )?;
    }
    let sum = sha256::of([fs::read(&archive)?]);
    fs::write(archive.with_added_extension("sha256"), format!("{sum}  {file_name}\n"))?;
    println!("{}", archive.display());
    Ok(())
}

fn copy_manual(folder: &Path) -> Result<()> {
    for entry in MANUAL.iter().flat_map(|name| WalkDir::new(workspace::root().join(name))) {
        let original = entry?.into_path();
        if original.is_file() {
            let copy = folder.join(original.strip_prefix(workspace::root())?);
            fs::create_dir_all(copy.with_file_name(""))?;
            fs::copy(original, copy)?;
        }
    }
    Ok(())
}

/// The completions and the man pages, from a build that runs here.
fn write_help(folder: &Path, lodger: &Lodger) -> Result<()> {
    fs::create_dir_all(folder.join("completions"))?;
    for (shell, name) in COMPLETIONS {
        let script = workspace::output(lodger.command().args(["completions", shell]))?;
        fs::write(folder.join("completions").join(name), script)?;
    }
    workspace::run(lodger.command().arg("man").arg(folder.join("man/man1")))
}

fn zip(stage: &Path, archive: &Path) -> Result<()> {
    let mut zip = ZipWriter::new(File::create(archive)?);
    for entry in WalkDir::new(stage).sort_by_file_name() {
        let path = entry?.into_path();
        if path.is_file() {
            zip.start_file_from_path(path.strip_prefix(stage)?, SimpleFileOptions::default())?;
            io::copy(&mut File::open(path)?, &mut zip)?;
        }
    }
    Ok(zip.finish().map(drop)?)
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
