//! Builds the `lodger` program, and runs it for an audience.

use std::env::consts::ARCH;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::tools::{ZIG, ZIGBUILD};
use crate::workspace;

/// The minor version of the oldest glibc that Rust supports, from 2012.
pub const OLDEST_GLIBC: u32 = 17;

/// The target for Windows that other systems can link.
pub const MINGW: &str = "x86_64-pc-windows-gnu";

pub struct Lodger {
    program: PathBuf,
}

/// A line of cargo's report.
#[derive(Deserialize)]
struct BuildMessage {
    executable: Option<PathBuf>,
}

impl Lodger {
    pub fn at(program: PathBuf) -> Self {
        Self { program }
    }

    /// The program that was `given`, or else a release build.
    pub fn given_or_built(given: Option<&Path>) -> Result<Self> {
        given.map_or_else(Self::build, |program| Ok(Self::at(program.to_owned())))
    }

    /// Makes a release build.
    pub fn build() -> Result<Self> {
        Self::build_with(workspace::cargo().args(["build", "--release"]))
    }

    /// Makes a release build that runs on older systems than this one, with nothing installed. It is
    /// for this kind of system, unless it has another `target`.
    pub fn build_portable(target: Option<&str>) -> Result<Self> {
        // lodger is built with the same flags as this program was.
        ensure!(
            !cfg!(target_feature = "avx"),
            "this build needs a CPU like this machine's; take target-cpu out of RUSTFLAGS and cargo's settings"
        );
        let mut build = if cfg!(target_os = "linux") && target.is_none() {
            let mut build = workspace::like_cargo(ZIGBUILD.install()?);
            build.env("CARGO_ZIGBUILD_ZIG_PATH", ZIG.install()?).arg("zigbuild");
            build.arg(format!("--target={ARCH}-unknown-linux-gnu.2.{OLDEST_GLIBC}"));
            build
        } else {
            let mut build = workspace::cargo();
            build.env("MACOSX_DEPLOYMENT_TARGET", "11.0").arg("build");
            let is_static = "target.'cfg(windows)'.rustflags=['-Ctarget-feature=+crt-static']";
            build.args(["--config", is_static]).args(target.map(|it| format!("--target={it}")));
            build
        };
        Self::build_with(
            build.env("CARGO_PROFILE_RELEASE_STRIP", "symbols").args(["--release", "--locked"]),
        )
    }

    /// Makes the build that the tests use.
    pub fn build_dev() -> Result<Self> {
        Self::build_with(workspace::cargo().arg("build"))
    }

    /// Cargo says where the program is, since its settings can put it anywhere.
    fn build_with(cargo: &mut Command) -> Result<Self> {
        cargo.args(["--package", "lodger", "--message-format=json-render-diagnostics"]);
        let report = workspace::output(cargo.current_dir(workspace::root()))?;
        let mut messages = serde_json::Deserializer::from_str(&report).into_iter();
        let program =
            messages.find_map(|message: Result<BuildMessage, _>| message.ok()?.executable);
        program.map(Self::at).context("cargo did not say where it put lodger")
    }

    /// Where the program is.
    pub fn program(&self) -> &Path {
        &self.program
    }

    /// The program, with no arguments yet.
    pub fn command(&self) -> Command {
        Command::new(&self.program)
    }

    /// Runs a command on this terminal, so that it streams and has its colours.
    pub fn show(&self, arguments: &[impl AsRef<OsStr>]) -> Result<()> {
        self.run(arguments, Stdio::inherit()).map(drop)
    }

    /// Runs a command, and prints and returns its result once that is whole.
    pub fn capture(&self, arguments: &[impl AsRef<OsStr>]) -> Result<String> {
        self.run(arguments, Stdio::piped()).inspect(|result| print!("{result}"))
    }

    /// Prints a command as one would type it, and runs it.
    fn run(&self, arguments: &[impl AsRef<OsStr>], stdout: Stdio) -> Result<String> {
        let typed =
            arguments.iter().map(|word| quoted(word.as_ref())).collect::<Vec<_>>().join(" ");
        println!("\n$ lodger {typed}");
        workspace::output(self.command().args(arguments).stdout(stdout))
    }
}

/// Runs one of lodger's commands, and reads its result.
pub fn json<T: DeserializeOwned>(command: &mut Command) -> Result<T> {
    Ok(serde_json::from_str(&workspace::output(command.arg("--json"))?)?)
}

fn quoted(word: &OsStr) -> String {
    let word = word.to_string_lossy();
    if word.contains(' ') { format!("\"{word}\"") } else { word.into_owned() }
}
