//! Asks llama-server. An RPC server on the loopback address stands in for each GPU.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use lodger_gguf::{TensorInfo, Writer};
use lodger_presets::Preset;
use tempfile::TempDir;

use super::case::Breakdown;

const MOST_GPUS: usize = 3;
const LINES_SHOWN: usize = 25;
/// More than a header without a vocabulary and all padding take.
const SPARE_BYTES: u64 = 1 << 20;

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
        Ok(Self {
            programs: programs.to_owned(),
            folder: TempDir::new()?,
            servers,
            _running: running,
        })
    }

    /// The breakdown that the fitter prints for `flags`, before it changes any or loads a weight.
    pub fn ask(&self, preset: Preset, flags: &[String]) -> Result<Vec<Breakdown>> {
        let mut server = Command::new(self.programs.join("llama-server"));
        server.arg("-m").arg(self.hollow_file(preset)?).args(flags);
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
        bail!(
            "llama-server gave no breakdown of {} with {}:\n{end}",
            preset.name(),
            flags.join(" ")
        )
    }

    /// The preset's header, and a hole where its weights would be.
    fn hollow_file(&self, preset: Preset) -> Result<PathBuf> {
        let path = self.folder.path().join(preset.name().replace(':', "-"));
        let (mut metadata, tensors) = (preset.metadata(), preset.tensors());
        metadata.insert("tokenizer.ggml.model", "none");
        let mut file = File::create(&path)?;
        Writer::new(&mut file, &metadata, &tensors)?;
        file.set_len(
            SPARE_BYTES + tensors.iter().map(TensorInfo::bytes).map(|it| it.0).sum::<u64>(),
        )?;
        Ok(path)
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
