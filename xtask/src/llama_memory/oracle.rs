//! Asks llama-server. An RPC server on the loopback address stands in for each GPU.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use lodger_gguf::{Strings, Value};
use lodger_model::keys::Keys;
use tempfile::TempDir;

use super::case::Breakdown;
use super::models::Model;
use crate::presets;
use crate::running::{Running, free_port};

const MOST_GPUS: usize = 3;
const LINES_SHOWN: usize = 3;

pub struct Oracle {
    programs: PathBuf,
    folder: TempDir,
    /// The RPC servers' addresses.
    pub servers: Vec<String>,
    running: Vec<Running>,
}

impl Oracle {
    pub fn start(programs: &Path) -> Result<Self> {
        let address = |_| Ok(format!("127.0.0.1:{}", free_port()?));
        let servers = (0..MOST_GPUS).map(address).collect::<Result<Vec<_>>>()?;
        let running =
            servers.iter().map(|address| serve(programs, address)).collect::<Result<_>>()?;
        Ok(Self { programs: programs.to_owned(), folder: TempDir::new()?, servers, running })
    }

    /// The breakdown that the fitter prints for `flags`, before it changes any or loads a weight.
    pub fn ask(&mut self, model: &Model, flags: &[String]) -> Result<Vec<Breakdown>> {
        // One can die of the last client's end, and llama-server would go on without it.
        for (Running(child), address) in self.running.iter_mut().zip(&self.servers) {
            if child.try_wait()?.is_some() {
                std::mem::swap(child, &mut serve(&self.programs, address)?.0);
            }
        }
        let mut server = Command::new(self.programs.join("llama-server"));
        let (path, mut metadata) = (self.folder.path().join("model.gguf"), model.metadata.clone());
        metadata.insert("tokenizer.ggml.model", "none");
        // With padded tables, the tokenizer has to say how many tokens there are.
        if let Some(count) = Keys::new(&model.metadata)?.optional_size("vocab_size_unpadded")? {
            let tokens = Strings::from_iter((0..count).map(|token| token.to_string()));
            metadata.insert("tokenizer.ggml.model", "test");
            metadata.insert("tokenizer.ggml.tokens", Value::from(tokens));
        }
        presets::write_hollow(&path, &metadata, &model.tensors)?;
        server.arg("-m").arg(path).args(flags);
        server.args(["--fit", "on", "--no-repack", "-lv", "4", "--no-warmup", "--offline"]);
        server.env("GGML_NO_BACKTRACE", "1");
        server.args(["--host", "127.0.0.1", "--port", &free_port()?]);
        let mut server = Running(server.stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?);
        let log = BufReader::new(server.0.stderr.take().context("no log")?);

        let (mut rows, mut others) = (Vec::new(), Vec::new());
        for line in log.lines().map_while(Result::ok) {
            let Some((_, row)) = line.split_once("|   - ") else {
                // Past its fitting, it would go on to load the model.
                let is_lost = line.contains("fitting params to free memory took");
                others.extend((!line.contains(" I ")).then_some(line));
                if is_lost { break } else { continue }
            };
            rows.push(figures(row).with_context(|| format!("cannot read {line:?}"))?);
            if row.starts_with("Host") {
                return Ok(rows);
            }
        }
        let end = others[others.len().saturating_sub(LINES_SHOWN)..].join("\n");
        let (name, flags) = (&model.name, flags.join(" "));
        bail!("llama-server gave no breakdown of {name} with {flags}:\n{end}")
    }
}

fn serve(programs: &Path, address: &str) -> Result<Running> {
    let (host, port) = address.split_once(':').context("no port")?;
    let mut server = Command::new(programs.join("ggml-rpc-server"));
    server.args(["-H", host, "-p", port, "-d", "CPU", "-t", "1"]).env("GGML_NO_BACKTRACE", "1");
    let server = server.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    let server = Running(server.context("cannot start ggml-rpc-server")?);
    let answers = |_: &u32| {
        thread::sleep(Duration::from_millis(50));
        TcpStream::connect(address).is_ok()
    };
    (0..200).find(answers).context("ggml-rpc-server does not listen")?;
    Ok(server)
}

/// The three terms after the last `=`, as in `(SELF = MODEL + CONTEXT + COMPUTE) + UNACCOUNTED`.
fn figures(row: &str) -> Option<Breakdown> {
    let terms = row.rsplit_once('=')?.1.split(|c: char| !c.is_ascii_digit());
    Vec::from_iter(terms.filter_map(|term| term.parse().ok()).take(3)).try_into().ok()
}
