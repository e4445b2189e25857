//! How llama-server is started under a plan.

use std::path::Path;

use lodger_planner::{Backend, Gpu};
use lodger_runtime::Sampling;

use super::estimate::Estimate;

/// A program with its arguments.
#[derive(Clone, Debug, Default)]
pub struct CommandLine {
    /// The variables that it needs, with their values.
    pub variables: Vec<(&'static str, String)>,
    /// The program, and then the arguments.
    pub words: Vec<String>,
}

impl CommandLine {
    /// These `words`, with no variables.
    pub fn of(words: &[&str]) -> Self {
        Self { variables: Vec::new(), words: words.iter().map(|&word| word.to_owned()).collect() }
    }
}

impl Estimate<'_> {
    /// llama-server's arguments but for the model, if the plan is for llama.cpp.
    pub fn flags(&self) -> Option<Vec<String>> {
        let (plan, gpus) = (&self.plan, &self.resolved.machine.gpus);
        let mut flags = plan.setup()?.flags(&self.model.spec, gpus, &plan.workload);
        flags.extend(self.devices().into_iter().flat_map(|names| ["-dev".to_owned(), names]));
        // Its own count ignores quotas and affinity masks, and is wrong on some hybrid CPUs.
        if self.resolved.is_here || self.query.machine.threads.is_some() {
            let threads = self.resolved.machine.host.threads_for(plan.engine());
            flags.extend(["-t".to_owned(), threads.to_string()]);
        }
        if let Some(path) = &self.query.mmproj {
            flags.extend(["--mmproj".to_owned(), argument(path)]);
        }
        flags.extend(sampling_flags(&self.model.sampling));
        Some(flags)
    }

    /// The whole command, for the model at `path` or else wherever it is now.
    pub fn command(&self, path: Option<&Path>, template: Option<&Path>) -> Option<CommandLine> {
        let model = self.model;
        let mut words = vec!["llama-server".to_owned()];
        match (path.or(model.file.as_ref().map(|file| file.path())), &model.download) {
            (Some(path), _) => words.extend(["-m".to_owned(), argument(path)]),
            // -hf reads only the main branch.
            (None, Some(download)) if download.file.repo().revision().is_some() => {
                words.extend(["--model-url".to_owned(), download.url.clone()]);
            }
            (None, Some(download)) => {
                let (repo, file) = (download.file.repo(), download.file.path());
                words.extend(["-hf", &repo.to_string(), "-hff", file].map(String::from));
                // It would fetch and load a projector that the plan has no room for.
                words.extend(self.query.mmproj.is_none().then(|| "--no-mmproj".to_owned()));
            }
            (None, None) => words.extend(["-m".to_owned(), self.file_name()]),
        }
        words.extend(self.flags()?);
        if let Some(path) = template {
            words.extend(["--chat-template-file".to_owned(), argument(path)]);
        }
        let variable = self.gpus_to_show().map(|uuids| ("CUDA_VISIBLE_DEVICES", uuids));
        Some(CommandLine { variables: Vec::from_iter(variable), words })
    }

    /// The plan's own NVIDIA GPUs, in its order, on a machine where llama.cpp might take others.
    pub fn gpus_to_show(&self) -> Option<String> {
        let gpus = self.resolved.machine.gpus.iter();
        let local = gpus.filter(|gpu| gpu.address().is_none() && gpu.backend == Backend::Cuda);
        let uuids: Vec<_> = local.map(|gpu: &Gpu| gpu.uuid.as_deref()).collect::<Option<_>>()?;
        let has_others = self.gpus_here > 1 || uuids.iter().any(|uuid| uuid.starts_with("MIG-"));
        (has_others && !uuids.is_empty()).then(|| uuids.join(","))
    }

    /// llama.cpp's names for the plan's GPUs, on a machine where it would find other makers' too.
    fn devices(&self) -> Option<String> {
        let (mut remote, mut nvidia) = (0.., 0..);
        let name = |gpu: &Gpu| match (gpu.address(), gpu.backend) {
            (Some(_), _) => Some(format!("RPC{}", remote.next()?)),
            (None, Backend::Cuda) => gpu.uuid.as_ref().and(Some(format!("CUDA{}", nvidia.next()?))),
            (None, _) => gpu.device.clone(),
        };
        let names: Vec<_> = self.resolved.machine.gpus.iter().map(name).collect::<Option<_>>()?;
        (self.resolved.names_devices && !names.is_empty()).then(|| names.join(","))
    }

    /// The model's path, or the name that it will have once it is downloaded.
    pub fn file_name(&self) -> String {
        match (&self.model.file, &self.model.download) {
            (Some(file), _) => argument(file.path()),
            (None, Some(download)) => argument(Path::new(download.file.name())),
            (None, None) => format!("{}.gguf", self.model.label.replace(':', "-")),
        }
    }
}

/// A path that cannot be taken for a flag.
fn argument(path: &Path) -> String {
    let text = path.to_string_lossy();
    if text.starts_with('-') { format!("./{text}") } else { text.into_owned() }
}

/// The model's own settings. For a model that has none, llama.cpp's defaults stand.
fn sampling_flags(sampling: &Sampling) -> Vec<String> {
    let neutral = Sampling::GREEDY;
    let draws = sampling.temperature > 0.0;
    let settings = [
        ("--temp", sampling.temperature, *sampling != neutral),
        ("--top-k", sampling.top_k as f32, draws),
        ("--top-p", sampling.top_p, draws),
        ("--min-p", sampling.min_p, draws),
        ("--presence-penalty", sampling.presence_penalty, sampling.presence_penalty != 0.0),
        ("--repeat-penalty", sampling.repeat_penalty, sampling.repeat_penalty != 1.0),
    ];
    let given = settings.into_iter().filter(|(.., matters)| *matters);
    given.flat_map(|(flag, value, _)| [flag.to_owned(), value.to_string()]).collect()
}
