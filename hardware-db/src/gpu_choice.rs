//! What `--gpu` says, and which GPUs come first where it leaves a choice.

use lodger_planner::Api;

use crate::Error;
use crate::names::Name;

/// As many as llama.cpp takes.
const MOST_GPUS: usize = 16;

/// Which GPUs to use.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum GpuChoice {
    /// Whichever are there.
    #[default]
    Any,
    /// None: the CPU alone.
    None,
    /// These, of which there is at least one.
    Named(Vec<NamedGpu>),
}

/// A GPU that is here, in the catalog, or in another machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedGpu {
    /// Its name, as it was typed.
    pub name: String,
    /// The `HOST:PORT` of its RPC server, if it is in another machine.
    pub address: Option<String>,
}

impl GpuChoice {
    /// Reads names such as `5070ti`, `2x3090`, `3090+3060`, `3090@studio:50052` and `none`.
    pub fn parse(typed: &[impl AsRef<str>]) -> Result<Self, Error> {
        let mut gpus: Vec<NamedGpu> = Vec::new();
        let typed: Vec<_> = typed.iter().flat_map(|text| joined(text.as_ref())).collect();
        for text in typed.iter().map(|text| text.trim()) {
            if ["none", "cpu"].contains(&text.to_lowercase().as_str()) {
                return if typed.len() == 1 { Ok(Self::None) } else { Err(Error::NoneAmongGpus) };
            }
            let (name, address) = match text.split_once('@') {
                Some((name, address)) => (name, Some(checked_address(address.trim())?)),
                None => (text, None),
            };
            // llama.cpp would take one server that is named twice for one set of GPUs.
            if address.is_some() && gpus.iter().any(|gpu| gpu.address == address) {
                return Err(Error::AddressRepeated(address.unwrap_or_default()));
            }
            let (count, name) = counted(name);
            if !(1..=MOST_GPUS - gpus.len()).contains(&count) {
                return Err(Error::GpuCount(MOST_GPUS));
            }
            gpus.extend(vec![NamedGpu { name: name.trim().to_owned(), address }; count]);
        }
        Ok(if gpus.is_empty() { Self::Any } else { Self::Named(gpus) })
    }
}

/// Of several GPUs, lodger's engine takes those for which this is least: CUDA's, or else Vulkan's
/// cards, or else its integrated GPUs.
pub fn rank_for_lodger(api: Option<Api>, is_card: bool) -> impl Copy + Ord {
    (api == Some(Api::Vulkan)).then_some(!is_card)
}

/// The names on each side of a `+`, unless it is part of one, as in `Ryzen AI Max+ 395`.
fn joined(text: &str) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for part in text.split('+') {
        let is_cut = |name: &str| part.trim().is_empty() || Name::new(name).key.ends_with("aimax");
        match names.last_mut() {
            Some(name) if is_cut(name) => *name += &format!("+{part}"),
            _ => names.push(part.to_owned()),
        }
    }
    names
}

/// `2x3090` as 2 and `3090`. Longer numbers are names, as in `7900xtx`.
fn counted(text: &str) -> (usize, &str) {
    let split = text.split_once(['x', 'X', '×']).filter(|(count, _)| count.trim().len() <= 2);
    split.and_then(|(count, name)| Some((count.trim().parse().ok()?, name))).unwrap_or((1, text))
}

/// The address goes into a command that is used unquoted, so only a plain one will do.
fn checked_address(address: &str) -> Result<String, Error> {
    let is_host = |host: &str| {
        host.starts_with(|c: char| c.is_ascii_alphanumeric())
            && host.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_'))
    };
    let parts = address.split_once(':').filter(|(host, _)| is_host(host));
    match parts.map(|(host, port)| (host, port.parse::<u16>())) {
        Some((host, Ok(port @ 1..))) => Ok(format!("{host}:{port}")),
        _ => Err(Error::BadAddress(address.to_owned())),
    }
}
