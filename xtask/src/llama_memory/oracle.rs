//! Asks llama-server. An RPC server on the loopback address stands in for each GPU.

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use lodger_presets::Preset;
use tempfile::TempDir;

use super::case::Breakdown;
use crate::workspace;

const MOST_GPUS: usize = 3;
const LINES_SHOWN: usize = 25;

pub struct Oracle {
    programs: PathBuf,
    folder: TempDir,
    /// The RPC servers' addresses.
    pub servers: Vec<String>,
    _running: Vec<Running>,
}

/// A process that ends when this is dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

impl Oracle {
    pub fn start(programs: &Path) -> Result<Self> {
        let (mut servers, mut running) = (Vec::new(), Vec::new());
        for _ in 0..MOST_GPUS {
            let port = free_port()?;
            let mut server = Command::new(programs.join("ggml-rpc-server"));
            server.args(["-H", "127.0.0.1", "-p", &port, "-d", "CPU", "-t", "1"]);
            let server = server.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
            running.push(Running(server.context("cannot start ggml-rpc-server")?));
            let address = format!("127.0.0.1:{port}");
            let answers = |_: &u32| {
                thread::sleep(Duration::from_millis(50));
                TcpStream::connect(&address).is_ok()
            };
            (0..200).find(answers).context("ggml-rpc-server does not listen")?;
            servers.push(address);
        }
        let (programs, folder) = (programs.to_owned(), TempDir::new()?);
        Ok(Self { programs, folder, servers, _running: running })
    }

    /// The breakdown that the fitter prints for `flags`, before it changes any or loads a weight.
    pub fn ask(&self, preset: Preset, flags: &[String]) -> Result<Vec<Breakdown>> {
        let mut server = Command::new(self.programs.join("llama-server"));
        let path = self.folder.path().join(preset.name().replace(':', "-"));
        let mut metadata = preset.metadata();
        metadata.insert("tokenizer.ggml.model", "none");
        workspace::write_hollow(&path, &metadata, &preset.tensors())?;
        server.arg("-m").arg(path).args(flags);
        server.args(["--fit", "on", "--no-repack", "-lv", "4", "--no-warmup", "--offline"]);
        server.args(["--host", "127.0.0.1", "--port", &free_port()?]);
        let mut server = Running(server.stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?);
        let log = BufReader::new(server.0.stderr.take().context("no log")?);

        let (mut rows, mut others) = (Vec::new(), Vec::new());
        for line in log.lines().map_while(Result::ok) {
            let Some((_, row)) = line.split_once("|   - ") else {
                others.push(line);
                continue;
            };
            rows.push(figures(row).with_context(|| format!("cannot read {line:?}"))?);
            if row.starts_with("Host") {
                return Ok(rows);
            }
        }
        let end = others[others.len().saturating_sub(LINES_SHOWN)..].join("\n");
        let (name, flags) = (preset.name(), flags.join(" "));
        bail!("llama-server gave no breakdown of {name} with {flags}:\n{end}")
    }
}

/// The three terms after the last `=`, as in `(SELF = MODEL + CONTEXT + COMPUTE) + UNACCOUNTED`.
fn figures(row: &str) -> Option<Breakdown> {
    let terms = row.rsplit_once('=')?.1.split(|c: char| !c.is_ascii_digit());
    Vec::from_iter(terms.filter_map(|term| term.parse().ok()).take(3)).try_into().ok()
}

fn free_port() -> Result<String> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port().to_string())
}
