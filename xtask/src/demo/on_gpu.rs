//! The demo's model on a GPU, held to what the CPU makes of it.

use std::ffi::OsStr;
use std::fs;

use anyhow::{Result, ensure};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::lodger::{Lodger, json};
use crate::workspace;

const ON_CPU: &str = "--gpu none";
/// Long enough for a pass on tensor cores.
const TEXT: &str = "The lighthouse keeper climbed the stairs each evening to light the lamp. From the \
    top he could see the fishing boats coming home, and the first stars over the harbour. In winter \
    the wind shook the windows, and he wrote the weather in his log.";

struct Subject<'a> {
    lodger: &'a Lodger,
    model: &'a OsStr,
    variables: &'a [(&'a str, &'a OsStr)],
}

impl Subject<'_> {
    /// The `options` are split at spaces, and the `rest` are not.
    fn json(&self, command: &str, options: &str, rest: &[&OsStr]) -> Result<Value> {
        let mut lodger = self.lodger.command();
        lodger.envs(self.variables.iter().copied()).env("LODGER_SELF_CHECK", "off");
        json(lodger.arg(command).arg(self.model).args(options.split_whitespace()).args(rest))
    }

    /// Fails unless the reply is the CPU's with each of these `thirds` of the experts cached.
    fn check_replies(&self, backend: &str, question: &str, thirds: &[u64]) -> Result<()> {
        let all = self.json("plan", ON_CPU, &[])?["total_experts"].as_u64().unwrap_or_default();
        // Longer passes round attention to half floats.
        let ask = |place: &str| {
            let options = format!("{place} --ctx 2k --batch 32 --decode causal --temp 0 -p");
            self.json("run", &options, &[question.as_ref()])
        };
        let (expected, mut counts) =
            (ask(ON_CPU)?, Vec::from_iter(thirds.iter().map(|it| it * all / 3)));
        counts.dedup();
        for cached in counts {
            let found = ask(&format!("--backend {backend} --cached-experts {cached}"))?;
            let hit_rate = found["cache_hit_rate"].as_f64().unwrap_or_default();
            ensure!(
                all == 0 || [hit_rate > 0.0, hit_rate < 1.0] == [cached > 0, cached < all],
                "{cached} of {all} experts had a hit rate of {hit_rate}"
            );
            let (text, wanted) = (&found["text"], &expected["text"]);
            ensure!(
                found["tokens"] == expected["tokens"],
                "the GPU says {text}, and the CPU {wanted}"
            );
            println!(
                "\nWith {cached} of {all} experts, --backend {backend} gives the CPU's tokens: {text}"
            );
        }
        Ok(())
    }

    /// Each position's logits for [`TEXT`].
    fn logits(&self, options: &str) -> Result<Vec<Vec<f32>>> {
        let (text, logits) = (NamedTempFile::new()?, NamedTempFile::new()?);
        fs::write(&text, TEXT)?;
        let files = [text.path().as_os_str(), "--logits".as_ref(), logits.path().as_os_str()];
        let printed = self.json("eval", &format!("{options} --ctx 2k --text"), &files)?;
        let (bytes, rows) = (fs::read(&logits)?, printed["tokens"].as_u64().unwrap_or(1) as usize);
        let floats =
            |row: &[u8]| row.as_chunks().0.iter().map(|&it| f32::from_le_bytes(it)).collect();
        Ok(bytes.chunks(bytes.len() / rows).map(floats).collect())
    }
}

/// Asks on cuda-sim, which has time for only one size of cache.
pub fn emulated(lodger: &Lodger, model: &OsStr, question: &str) -> Result<()> {
    let driver = workspace::cuda_sim()?;
    let variables = &[("LD_LIBRARY_PATH", driver.as_ref())];
    Subject { lodger, model, variables }.check_replies("cuda", question, &[1])
}

/// Asks on the GPU that Vulkan offers. Short passes must have the CPU's bits. A long one rounds attention
/// to half floats, and may move the logits twice as far as rounding the CPU's KV cache to them does.
pub fn vulkan(lodger: &Lodger, model: &OsStr, question: &str) -> Result<()> {
    let subject = Subject { lodger, model, variables: &[] };
    subject.check_replies("vulkan", question, &[0, 1, 3])?;
    let expected = subject.logits(ON_CPU)?;
    let short = subject.logits("--backend vulkan --batch 32")?;
    ensure!(short == expected, "in passes of 32, the logits are not the CPU's");
    let long = divergence(&expected, &subject.logits("--backend vulkan --batch 64")?);
    let rounding = divergence(&subject.logits(&format!("{ON_CPU} --kv f32"))?, &expected);
    println!(
        "\nIn passes of 32, its logits have the CPU's bits. In one long pass their mean KL is {long:.5},"
    );
    println!("where that of f16 KV from f32 is {rounding:.5}.");
    ensure!(long <= 2.0 * rounding, "that is over twice as much");
    Ok(())
}

/// The mean Kullback-Leibler divergence of rows of logits.
fn divergence(expected: &[Vec<f32>], found: &[Vec<f32>]) -> f64 {
    let logarithms = |row: &[f32]| {
        let total = row.iter().map(|&logit| f64::from(logit).exp()).sum::<f64>().ln();
        Vec::from_iter(row.iter().map(|&logit| f64::from(logit) - total))
    };
    let pairs =
        expected.iter().zip(found).flat_map(|(p, q)| logarithms(p).into_iter().zip(logarithms(q)));
    pairs.map(|(p, q)| p.exp() * (p - q)).sum::<f64>() / expected.len() as f64
}
