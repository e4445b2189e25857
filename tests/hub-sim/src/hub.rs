//! A hub that behaves as Hugging Face's own client expects: paged listings, redirects to a
//! storage host, and refusals that say why in `X-Error-Code`.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use lodger_files::sha256;
use percent_encoding::percent_decode_str;
use serde_json::json;

use crate::{Reply, Request, Server};

/// The token that opens gated repositories.
pub const TOKEN: &str = "hf_secret";
/// A token that is refused for everything.
pub const EXPIRED_TOKEN: &str = "hf_expired";
/// Few, so that every listing has several pages.
const FILES_IN_A_PAGE: usize = 2;

/// A repository.
#[derive(Clone, Default)]
pub struct Repo {
    /// `OWNER/NAME`.
    pub name: String,
    /// A name that redirects to it.
    pub former_name: Option<String>,
    /// The one revision that it stands for, or else all. Others may have the same name.
    pub revision: Option<String>,
    /// Whether its files need [`TOKEN`].
    pub is_gated: bool,
    /// Each file's path, its first bytes and its size. The rest of it is zeros.
    pub files: Vec<(String, Vec<u8>, u64)>,
}

/// What can befall a request for the rest of a file.
#[derive(Clone, Copy)]
pub enum Mishap {
    /// Nothing.
    None,
    /// The connection drops after this many bytes.
    Drop(usize),
    /// The answer is HTTP 503.
    Busy,
    /// A web page comes in its place, as if all were well.
    Page,
    /// The last byte arrives changed.
    Damage,
}

/// A running hub.
pub struct Hub {
    /// The endpoint.
    pub front: Server,
    /// The other host, which has the files' content.
    pub storage: Server,
    /// What it serves, which may be changed.
    pub repos: Arc<Mutex<Vec<Repo>>>,
    /// What befalls the next downloads, one each.
    pub mishaps: Arc<Mutex<VecDeque<Mishap>>>,
    starts: Arc<Mutex<Vec<usize>>>,
}

impl Hub {
    /// Serves `repos`.
    pub fn start(repos: Vec<Repo>) -> Self {
        let repos = Arc::new(Mutex::new(repos));
        let (stored, listed) = (Arc::clone(&repos), Arc::clone(&repos));
        let mishaps = Arc::new(Mutex::new(VecDeque::new()));
        let due = Arc::clone(&mishaps);
        let starts = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&starts);
        let storage = Server::start(move |request| {
            content(&stored.lock().unwrap(), request, |start| {
                let mishap = due.lock().unwrap().pop_front();
                log.lock().unwrap().push(start);
                mishap.unwrap_or(Mishap::None)
            })
        });
        let elsewhere = storage.url.clone();
        let front =
            Server::start(move |request| answer(&listed.lock().unwrap(), &elsewhere, request));
        Self { front, storage, repos, mishaps, starts }
    }

    /// Where each request for the rest of a file has started.
    pub fn download_starts(&self) -> Vec<usize> {
        self.starts.lock().unwrap().clone()
    }

    /// How many bytes of files have been asked for.
    pub fn bytes_asked_for(&self) -> usize {
        let length = |request: &Request| request.end().unwrap() - request.start().unwrap();
        self.storage.requests().iter().map(length).sum()
    }
}

fn answer(repos: &[Repo], storage: &str, request: &Request) -> Reply {
    let refusal = |status, code| Reply::new(status, b"").header("x-error-code", code);
    if request.header("authorization").is_some_and(|token| token.ends_with(EXPIRED_TOKEN)) {
        return Reply::new(401, b"").header("x-error-message", "The token has expired");
    }
    let rest = request.path.strip_prefix("/api/models").unwrap_or(&request.path);
    let name = rest[1..].split('/').take(2).collect::<Vec<_>>().join("/");
    if let Some(repo) = repos.iter().find(|repo| repo.former_name.as_ref() == Some(&name)) {
        return Reply::new(307, b"").header("location", request.path.replace(&name, &repo.name));
    }
    let revision = rest.split(['/', '?']).nth(4).unwrap();
    let is_meant = |repo: &Repo| repo.revision.as_ref().is_none_or(|own| own == revision);
    let Some(index) = repos.iter().position(|repo| repo.name == name && is_meant(repo)) else {
        return refusal(401, "RepoNotFound");
    };
    let repo = &repos[index];
    let Some((_, versioned)) = rest.split_once("/resolve/") else { return page(repo, request) };
    let (_revision, path) = versioned.split_once('/').unwrap();
    let path = percent_decode_str(path).decode_utf8_lossy();
    match (request.header("authorization"), repo.files.iter().position(|file| file.0 == path)) {
        (None, _) if repo.is_gated => refusal(401, "GatedRepo"),
        (Some(token), _) if repo.is_gated && !token.ends_with(TOKEN) => refusal(403, "GatedRepo"),
        (_, None) => refusal(404, "EntryNotFound"),
        (_, Some(file)) => {
            let reply =
                Reply::new(302, b"").header("location", format!("{storage}/{index}/{file}"));
            if request.method == "HEAD" { described(reply, &repo.files[file]) } else { reply }
        }
    }
}

/// The sum leaves out the zeros at a file's end, so only a file that has none can be downloaded.
fn described(reply: Reply, (_, known, size): &(String, Vec<u8>, u64)) -> Reply {
    let sum = sha256::of([known]);
    reply.header("x-linked-size", size).header("x-linked-etag", format!("\"{sum}\""))
}

fn page(repo: &Repo, request: &Request) -> Reply {
    let (first, cursor) = request.path.split_once("&cursor=").unwrap_or((&request.path, "0"));
    assert!(first.contains("/tree/") && first.ends_with("?recursive=true"), "{first}");
    let start: usize = cursor.parse().unwrap();
    let row = |(path, start, size): &(String, Vec<u8>, u64)| {
        let lfs = json!({ "oid": sha256::of([start]), "size": size });
        json!({ "type": "file", "oid": "0", "size": size, "lfs": lfs, "path": path })
    };
    let mut rows: Vec<_> = repo.files.iter().skip(start).take(FILES_IN_A_PAGE).map(row).collect();
    rows.push(
        json!({ "type": "directory", "oid": "0", "size": 0, "path": format!("{start}.gguf") }),
    );
    let reply = Reply::new(200, json!(rows).to_string().as_bytes());
    match start + FILES_IN_A_PAGE {
        next if next < repo.files.len() => {
            let host = request.header("host").unwrap();
            reply.header("link", format!("<http://{host}{first}&cursor={next}>; rel=\"next\""))
        }
        _ => reply,
    }
}

/// Only closed ranges are served. One that reaches the file's end is taken for a `download`.
fn content(repos: &[Repo], request: &Request, download: impl FnOnce(usize) -> Mishap) -> Reply {
    let (repo, file) = request.path[1..].split_once('/').unwrap();
    let (_, known, size) =
        &repos[repo.parse::<usize>().unwrap()].files[file.parse::<usize>().unwrap()];
    let (Some(start), Some(end)) = (request.start(), request.end()) else {
        return Reply::new(400, b"");
    };
    let end = end.min(*size as usize);
    let mut body = known[start.min(known.len())..end.min(known.len())].to_vec();
    body.resize(end - start, 0);
    let range = format!("bytes {start}-{}/{size}", end - 1);
    let reply = |body: &[u8]| Reply::new(206, body).header("content-range", range);
    match if end as u64 == *size { download(start) } else { Mishap::None } {
        Mishap::None => reply(&body),
        Mishap::Drop(bytes) => reply(&body).cut_after(bytes),
        Mishap::Busy => Reply::new(503, b""),
        Mishap::Page => Reply::new(200, b"<html>Sign in to this network</html>"),
        Mishap::Damage => {
            *body.last_mut().unwrap() ^= 1;
            reply(&body)
        }
    }
}
