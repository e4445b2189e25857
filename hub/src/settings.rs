//! What the environment says about where files come from and where they go.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use lodger_stores::Stores;
use lodger_stores::environment::{expand_home, hugging_face_home, path_in, variable};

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
    /// Where other programs keep what they have downloaded.
    pub stores: Stores,
    /// Whether to make do with what is cached.
    pub is_offline: bool,
    /// How long a download waits after each failure in a row. After the last it gives up.
    pub retry_pauses: Vec<Duration>,
}

impl Settings {
    /// Reads `LODGER_HOME`, the usual proxy variables, and those of Hugging Face's own tools.
    pub fn from_env() -> Result<Self> {
        let saved_token = || {
            let file = path_in("HF_TOKEN_PATH").or(hugging_face_home().map(|it| it.join("token")));
            Some(fs::read_to_string(file?).ok()?.trim().to_owned()).filter(|it| !it.is_empty())
        };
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
            stores: Stores::from_env(),
            is_offline: offline.is_some_and(is_yes),
            retry_pauses: RETRY_SECONDS.map(Duration::from_secs).into(),
        })
    }

    /// The folder that holds every download.
    pub fn downloads_folder(&self) -> PathBuf {
        self.home.join("hub")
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
