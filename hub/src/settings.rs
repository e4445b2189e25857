//! What the environment says about where files come from and where they go.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use crate::{Error, Proxy, RemoteFile, Result};

const PUBLIC_HUB: &str = "https://huggingface.co";
/// A minute in all, which is enough for a router to restart.
const RETRY_SECONDS: [u64; 6] = [1, 2, 4, 8, 16, 32];

/// Which hub to ask, as whom, and where to keep its files.
#[derive(Clone)]
pub struct Settings {
    /// The address of the hub or of a mirror.
    pub endpoint: String,
    /// An access token, for gated and private repositories. Only the endpoint's host sees it.
    pub token: Option<String>,
    /// The proxy to go through.
    pub proxy: Option<Proxy>,
    /// The folder that holds all that lodger stores.
    pub home: PathBuf,
    /// The cache that Hugging Face's own tools and llama.cpp download into.
    pub shared_cache: Option<PathBuf>,
    /// Whether to make do with what is cached.
    pub is_offline: bool,
    /// How long a download waits after each failure in a row. After the last it gives up.
    pub retry_pauses: Vec<Duration>,
}

impl Settings {
    /// Reads `LODGER_HOME`, the usual proxy variables, and those of Hugging Face's own tools.
    pub fn from_env() -> Result<Self> {
        let folder = |name| variable(name).map(PathBuf::from).map(expand_home);
        let caches = folder("XDG_CACHE_HOME").or(dirs::home_dir().map(|home| home.join(".cache")));
        let theirs = folder("HF_HOME").or(caches.map(|caches| caches.join("huggingface")));
        let within = |name| theirs.as_ref().map(|folder| folder.join(name));
        let saved_token =
            || tidied(&fs::read_to_string(folder("HF_TOKEN_PATH").or(within("token"))?).ok()?);
        let token =
            || variable("HF_TOKEN").or(variable("HUGGING_FACE_HUB_TOKEN")).or_else(saved_token);
        let is_yes = |value: String| ["1", "true", "yes", "on"].contains(&&*value.to_lowercase());
        let is_anonymous = variable("HF_HUB_DISABLE_IMPLICIT_TOKEN").is_some_and(is_yes);
        let offline = variable("HF_HUB_OFFLINE").or(variable("TRANSFORMERS_OFFLINE"));
        Ok(Self {
            endpoint: variable("HF_ENDPOINT").unwrap_or_else(|| PUBLIC_HUB.to_owned()),
            token: if is_anonymous { None } else { token() },
            proxy: Proxy::try_from_env(),
            home: home()?,
            shared_cache: folder("HF_HUB_CACHE")
                .or(folder("HUGGINGFACE_HUB_CACHE"))
                .or(within("hub")),
            is_offline: offline.is_some_and(is_yes),
            retry_pauses: RETRY_SECONDS.map(Duration::from_secs).into(),
        })
    }

    /// Where a person can download `file`.
    pub fn url(&self, file: &RemoteFile) -> String {
        format!("{}{}", self.endpoint.trim_end_matches('/'), file.url_path())
    }
}

/// The folder that holds all that lodger stores: `LODGER_HOME`, or else `lodger` in
/// `~/.local/share`, `~/Library/Application Support` or `%LOCALAPPDATA%`.
pub fn home() -> Result<PathBuf> {
    match env::var_os("LODGER_HOME").filter(|home| !home.is_empty()) {
        Some(home) => Ok(expand_home(home.into())),
        None => Ok(dirs::data_local_dir().ok_or(Error::NoHome)?.join("lodger")),
    }
}

/// `path` with the user's folder in place of a leading `~`, as a shell would have it.
pub fn expand_home(path: PathBuf) -> PathBuf {
    let within = path.strip_prefix("~").ok();
    within.and_then(|rest| Some(dirs::home_dir()?.join(rest))).unwrap_or(path)
}

/// Pasted values come with stray blanks, and scripts unset a variable by emptying it.
fn variable(name: &str) -> Option<String> {
    tidied(&env::var(name).ok()?)
}

fn tidied(value: &str) -> Option<String> {
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}
