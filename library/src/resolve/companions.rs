//! The small files that go with a Clover whose GGUF lacks what they hold.

use std::path::PathBuf;

use lodger_chat::ChatTemplate;
use lodger_gguf::Gguf;
use lodger_hub::{RemoteFile, Settings};
use lodger_model::DIFFUSION_TENSORS;
use lodger_model::architectures::{self, clover_moe};
use lodger_runtime::SIDE_FILES;

/// What a template is called in a model's repository, and so once it is downloaded.
pub const TEMPLATE_FILE: &str = "chat_template.jinja";

const REPOSITORY: &str = "Diffuspace/Clover-35B-A3B-Preview";
/// The side files are weights, and later ones might not suit the GGUF files that are published.
const SIDE_FILES_REVISION: &str = "4b0402b65e523d0183a14c431955438714cb16ff";
/// Their SHA-256 sums at that revision.
const SIDE_FILES_SUMS: [&str; 2] = [
    "6b27471aa645628c403ce1cba40105528f60aa9bd5b4e873b5ffaa2074ad71d4",
    "a8165aee2433e9b795bcc572a80c53fdfa1585a1b84534af4c20bbdb1332037a",
];

/// The names of the companions that `model` needs, whether they are here or not.
pub(super) fn needed_by(model: &Gguf) -> Vec<&'static str> {
    if !is_clover(model) {
        return Vec::new();
    }
    let is_diffusion = |name: &str| DIFFUSION_TENSORS.iter().any(|end| name.ends_with(end));
    let can_mask = model.tensors().iter().any(|tensor| is_diffusion(&tensor.name));
    let lacks_template = matches!(ChatTemplate::embedded(model.metadata()), Ok(None));
    let side_files = SIDE_FILES.into_iter().filter(|_| !can_mask);
    lacks_template.then_some(TEMPLATE_FILE).into_iter().chain(side_files).collect()
}

/// The companion called `name`: beside `model`, else where `lodger pull` put it, else in Hugging
/// Face's cache. It uses no network.
pub fn find(model: &Gguf, name: &str) -> Option<PathBuf> {
    let beside = |name: &str| model.path().with_file_name(name);
    let sum = SIDE_FILES.iter().position(|it| *it == name).map(|index| SIDE_FILES_SUMS[index]);
    // A lone side file may be of another revision than the one that would be found elsewhere.
    let set = if sum.is_some() { &SIDE_FILES[..] } else { &[name] };
    if set.iter().all(|name| beside(name).is_file()) {
        return Some(beside(name));
    }
    let file = on_the_hub(name).ok().filter(|_| is_clover(model))?;
    Settings::from_env().ok()?.find_cached(&file, sum.as_slice())
}

/// Where the companion called `name` is published.
pub(super) fn on_the_hub(name: &str) -> Result<RemoteFile, lodger_hub::Error> {
    let revision = SIDE_FILES.contains(&name).then_some(SIDE_FILES_REVISION);
    Ok(RemoteFile::new(REPOSITORY, name)?.at(revision))
}

fn is_clover(model: &Gguf) -> bool {
    architectures::of(model.metadata()).name == clover_moe::ARCHITECTURE.name
}
