//! Assembles PTX as drivers will. NVRTC alone accepts code that no GPU can run.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::tools::{CURRENT_PTXAS, OLDEST_PTXAS, Tool};

const TARGETS: [(&str, Tool); 5] = [
    ("sm_75", OLDEST_PTXAS),
    ("sm_86", OLDEST_PTXAS),
    ("sm_89", OLDEST_PTXAS),
    ("sm_90", OLDEST_PTXAS),
    ("sm_120", CURRENT_PTXAS),
];

/// Fails unless every module assembles without spilling registers, for every GPU that loads it.
/// One named `_sm75` is only for those, and one named `_sm80` for all others.
pub fn assemble_for_every_gpu(modules: &[&Path]) -> Result<()> {
    let mut refused = Vec::new();
    for (target, tool) in TARGETS {
        let ptxas = tool.install()?;
        let others = if target == "sm_75" { "_sm80.ptx" } else { "_sm75.ptx" };
        let suits = |module: &&&Path| !module.to_string_lossy().ends_with(others);
        for module in modules.iter().filter(suits) {
            let status = Command::new(&ptxas)
                .args(["--gpu-name", target, "--warn-on-spills", "--warning-as-error"])
                .args(["--output-file", "/dev/null"])
                .arg(module)
                .status()
                .with_context(|| format!("starting {}", ptxas.display()))?;
            if !status.success() {
                refused.push(format!("ptxas refused {} for {target}", module.display()));
            }
        }
    }
    ensure!(refused.is_empty(), "{}", refused.join("\n"));
    Ok(())
}
