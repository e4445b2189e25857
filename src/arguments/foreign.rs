//! Other programs' options: llama.cpp's spellings of those that it shares, and advice for the rest.
//!
//! They cannot be aliases, since many have one dash and several letters: `-ub`, `-ctk`.

use std::ffi::{OsStr, OsString};

use clap::error::ErrorKind;
use clap::{Arg, Command, Error};

/// Each of our options, and its spellings there. `model` is the argument that has no name.
const SHARED: [(&str, &[&str]); 15] = [
    ("model", &["-m", "--model", "-hf", "-hfr", "--hf-repo"]),
    ("ctx", &["-c", "--ctx-size"]),
    ("batch", &["-ub", "--ubatch-size"]),
    ("kv", &["-ctk", "-ctv", "--cache-type-k", "--cache-type-v"]),
    ("cache-ram", &["-cram"]),
    ("threads", &["-t"]),
    ("parallel", &["-np"]),
    ("n-cpu-moe", &["-ncmoe"]),
    ("mmproj", &["-mm"]),
    ("max-tokens", &["-n", "--predict", "--n-predict"]),
    ("seed", &["-s"]),
    ("system", &["-sys", "--system-prompt"]),
    ("text", &["-f", "--file"]),
    ("alias", &["-a"]),
    ("answer-tokens", &["--n-gen"]),
];

/// Options of llama.cpp's for which the plan has the last word.
const DECIDED: [&str; 15] = [
    "-ngl",
    "--gpu-layers",
    "--n-gpu-layers",
    "-fa",
    "--flash-attn",
    "-ot",
    "--override-tensor",
    "-cmoe",
    "--cpu-moe",
    "-b",
    "--batch-size",
    "--jinja",
    "--no-mmap",
    "--mlock",
    "--fit",
];

/// Options of `ollama run`, and what takes their place.
const OLLAMAS: [(&str, &str); 4] = [
    (
        "--think",
        "here models reason unless you give --no-think, and --reasoning-effort sets a level",
    ),
    ("--hidethinking", "here reasoning goes to stderr, apart from the answer"),
    ("--verbose", "here each answer ends with its speeds"),
    ("--keepalive", "here `lodger serve --idle-unload TIME` frees the GPU"),
];

/// `words`, which start with the program and a subcommand of `command`, in lodger's spelling.
pub fn respell(command: &Command, words: Vec<OsString>) -> Result<Vec<OsString>, Error> {
    let Some(subcommand) = words.get(1).and_then(|name| command.find_subcommand(name)) else {
        return Ok(words);
    };
    let (mut rest, mut kv) = (words.into_iter(), None::<OsString>);
    let mut respelt = Vec::from_iter(rest.by_ref().take(2));
    while let Some(word) = rest.next() {
        let text = word.to_str().filter(|text| text.starts_with('-')).unwrap_or_default();
        let (name, attached) = text.split_once('=').map_or((text, None), |(a, b)| (a, Some(b)));
        let name = name.replace('_', "-");
        if name == "--" {
            respelt.extend([word].into_iter().chain(rest));
            break;
        }
        let Some(option) = find(subcommand, &name) else {
            if DECIDED.contains(&name.as_str()) {
                return Err(mistake(&format!(
                    "{name} is llama.cpp's, and lodger decides that itself; leave it out"
                )));
            }
            if let Some((_, instead)) = OLLAMAS.iter().find(|(theirs, _)| *theirs == name) {
                return Err(mistake(&format!("{name} is Ollama's; {instead}")));
            }
            respelt.push(word);
            continue;
        };
        // Taking the value here keeps a prompt that starts with a dash from being respelt.
        let takes_value = option.get_action().takes_values();
        let value = attached.map(OsString::from).or_else(|| takes_value.then(|| rest.next())?);
        if option.get_id() == "kv" {
            match (&kv, &value) {
                (Some(first), Some(second)) if first.eq_ignore_ascii_case(second) => {
                    continue;
                }
                (Some(_), _) => {
                    return Err(mistake("keys and values have one type; give it with --kv"));
                }
                (None, _) => kv.clone_from(&value),
            }
        }
        respelt.extend(written(option, &name, value, attached.is_some()));
    }
    Ok(respelt)
}

fn find<'a>(subcommand: &'a Command, name: &str) -> Option<&'a Arg> {
    let is_own = |option: &&Arg| {
        option.get_long().is_some_and(|long| name.strip_prefix("--") == Some(long))
            || option.get_short().is_some_and(|short| name == format!("-{short}"))
    };
    subcommand.get_arguments().find(is_own).or_else(|| {
        let (ours, _) = SHARED.iter().find(|(_, spellings)| spellings.contains(&name))?;
        let is_meant = |it: &&Arg| it.get_long().unwrap_or(it.get_id().as_str()) == *ours;
        subcommand.get_arguments().find(is_meant)
    })
}

/// The words for an `option` that was typed as `name`.
fn written(option: &Arg, name: &str, value: Option<OsString>, is_attached: bool) -> Vec<OsString> {
    let text = value.as_deref().and_then(OsStr::to_str).unwrap_or_default();
    let value = match (option.get_id().as_str(), name, text) {
        // There, that means no limit and a fresh seed.
        ("max_tokens", _, "-1" | "-2") => Some(u32::MAX.to_string().into()),
        ("seed", _, "-1") => return Vec::new(),
        (_, "-hf" | "-hfr" | "--hf-repo", _) => Some(format!("hf:{text}").into()),
        (_, "-cram", _) if text.parse::<u64>().is_ok() => Some(format!("{text}MiB").into()),
        _ => value,
    };
    match (option.get_long().map(|long| OsString::from(format!("--{long}"))), value) {
        (Some(long), Some(value)) if is_attached => vec![[long, value].join(OsStr::new("="))],
        (long, value) => long.into_iter().chain(value).collect(),
    }
}

fn mistake(message: &str) -> Error {
    Error::raw(ErrorKind::UnknownArgument, format!("{message}\n"))
}
