//! Downloads from local servers that behave, and misbehave, as the hub and its mirrors do.

use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};
use std::{fs, thread};

use hub_sim::{Reply, Request, Server};
use lodger_hub::{Error, Event, Hub, Progress, Proxy, RemoteFile, Settings};
use tempfile::TempDir;

const CONTENT: &[u8] = b"The quick brown fox jumps over the lazy dog";
const SHA256: &str = "d7a8fbb307d7809469ca9abcb0082e4f8d5651e46d3cdb762d02d0bf37c9e592";

fn settings(server: &Server, home: &TempDir) -> Settings {
    let token = Some("secret".to_owned());
    Settings {
        endpoint: format!("{}/", server.url),
        token,
        proxy: None,
        home: home.path().into(),
        stores: Default::default(),
        is_offline: false,
        retry_pauses: Vec::new(),
    }
}

fn file() -> RemoteFile {
    RemoteFile::new("me/model", "q4/weights.gguf").unwrap()
}

fn cached(home: &TempDir) -> PathBuf {
    home.path().join("hub/me/model/q4/weights.gguf")
}

fn download_with(settings: Settings) -> Result<Vec<u8>, Error> {
    Ok(fs::read(Hub::new(settings)?.download(&file(), |_| ())?).unwrap())
}

fn download(server: &Server, home: &TempDir) -> Result<Vec<u8>, Error> {
    download_with(settings(server, home))
}

/// How a mirror serves a file: directly, under the hub's headers.
fn mirrored(content: &[u8], etag: &str, request: &Request) -> Reply {
    Reply::range_of(content, request)
        .header("etag", format!("\"{etag}\""))
        .header("x-repo-commit", "0da7a48b")
}

fn mirror() -> Server {
    Server::start(|request| mirrored(CONTENT, SHA256, request))
}

/// Leaves the first ten bytes of `content` in `home`.
fn interrupt(content: &'static [u8], etag: &'static str, home: &TempDir) {
    let failing = Server::start(move |request| {
        mirrored(content, etag, request).cut_after(10 - request.start().unwrap_or(0))
    });
    assert!(matches!(download(&failing, home), Err(Error::Interrupted { done: 10, .. })));
    assert!(!cached(home).exists());
}

#[test]
fn a_file_is_fetched_once_and_leaves_no_part_beside_it() {
    let (server, home) = (mirror(), TempDir::new().unwrap());
    let mut reports = Vec::new();
    let hub = Hub::new(settings(&server, &home)).unwrap();
    let path = hub.download(&file(), |progress| reports.push(progress)).unwrap();
    assert_eq!((&path, &fs::read(&path).unwrap()[..]), (&cached(&home), CONTENT));
    fs::remove_file(path.with_added_extension("lock")).unwrap();
    assert_eq!(path.parent().unwrap().read_dir().unwrap().count(), 1);
    assert_eq!(reports.last(), Some(&Progress { done: 43, total: 43 }));
    assert_eq!(server.requests()[0].path, "/me/model/resolve/main/q4/weights.gguf");

    let asked = server.requests().len();
    assert_eq!(download(&server, &home).unwrap(), CONTENT);
    assert_eq!(server.requests().len(), asked);
}

#[test]
fn redirects_are_followed_and_only_the_hub_sees_the_token() {
    let storage = Server::start(|get| Reply::range_of(CONTENT, get).header("etag", "f".repeat(64)));
    let stored = format!("{}/blob?signature=1", storage.url);
    let hub = Server::start(move |request| match request.path.as_str() {
        "/renamed" => Reply::new(302, b"Found")
            .header("location", &stored)
            .header("x-linked-size", CONTENT.len())
            .header("x-linked-etag", format!("\"{SHA256}\"")),
        _ => Reply::new(307, b"").header("location", "/renamed"),
    });
    assert_eq!(download(&hub, &TempDir::new().unwrap()).unwrap(), CONTENT);
    assert!(hub.requests().iter().all(|r| r.header("authorization") == Some("Bearer secret")));
    let [get] = &storage.requests()[..] else { panic!("storage should be asked once") };
    assert_eq!((get.path.as_str(), get.header("authorization")), ("/blob?signature=1", None));

    // Asked directly, the storage server's tag must not be taken for a SHA-256.
    assert_eq!(download(&storage, &TempDir::new().unwrap()).unwrap(), CONTENT);
}

#[test]
fn a_proxy_carries_the_requests() {
    let (proxy, hub, home) = (mirror(), mirror(), TempDir::new().unwrap());
    let through = Some(Proxy::new(&proxy.url).unwrap());
    assert_eq!(
        download_with(Settings { proxy: through, ..settings(&hub, &home) }).unwrap(),
        CONTENT
    );
    assert!(hub.requests().is_empty() && !proxy.requests().is_empty());
}

#[test]
fn dropped_connections_are_taken_up_where_they_ended() {
    let server = Server::start(|request| mirrored(CONTENT, SHA256, request).cut_after(16));
    assert_eq!(download(&server, &TempDir::new().unwrap()).unwrap(), CONTENT);
    assert_eq!(server.starts(), [0, 16, 32]);
}

#[test]
fn pauses_lengthen_until_bytes_arrive_and_a_refusal_gets_none() {
    // What each request for content meets: a status, where 206 brings five bytes.
    for (statuses, expected, cause) in [
        (&[503, 429, 206, 503, 503, 503, 503][..], &[1, 2, 1, 2, 4][..], "503"),
        (&[206, 403], &[], "403"),
    ] {
        let asked = AtomicUsize::new(0);
        let server = Server::start(move |request| {
            let reply = mirrored(CONTENT, SHA256, request).cut_after(5);
            match (request.method == "GET").then(|| statuses[asked.fetch_add(1, Relaxed)]) {
                None | Some(206) => reply,
                Some(status) => Reply::new(status, b""),
            }
        });
        let (home, mut pauses) = (TempDir::new().unwrap(), Vec::new());
        let retry_pauses = [1, 2, 4].map(Duration::from_millis).into();
        let hub = Hub::new(Settings { retry_pauses, ..settings(&server, &home) }).unwrap();
        let outcome = hub.complete(&hub.size_up(&file()).unwrap(), |event| {
            if let Event::Pausing(pause, _) = event {
                pauses.push(pause.as_millis());
            }
        });
        assert!(outcome.unwrap_err().to_string().contains(cause));
        assert_eq!(pauses, expected);
        assert_eq!(hub.size_up(&file()).unwrap().remaining.0, CONTENT.len() as u64 - 5);
    }
}

#[test]
fn a_later_download_resumes() {
    let (server, home) = (mirror(), TempDir::new().unwrap());
    interrupt(CONTENT, SHA256, &home);
    assert_eq!(download(&server, &home).unwrap(), CONTENT);
    assert_eq!(server.starts(), [10]);
}

#[test]
fn a_file_that_changed_meanwhile_starts_again() {
    let (server, home) = (mirror(), TempDir::new().unwrap());
    interrupt(b"An earlier version of the file", "earlier", &home);
    assert_eq!(download(&server, &home).unwrap(), CONTENT);
    assert_eq!(server.starts(), [0]);
}

/// The names of a model's two shards, and so what a download of either brings.
fn shards() -> Vec<RemoteFile> {
    RemoteFile::new("me/model", "m-00001-of-00002.gguf").unwrap().shards()
}

/// A mirror with no SHA-256, whose file becomes `later` after two requests for 16 bytes each.
fn replacing(later: Vec<u8>, tags_content: bool, has_stale_head: bool) -> Server {
    let gets = AtomicUsize::new(0);
    Server::start(move |request| {
        let is_get = request.method == "GET";
        let is_old = gets.fetch_add(is_get.into(), Relaxed) < 2 || (has_stale_head && !is_get);
        let (content, etag) = if is_old { (CONTENT, "old") } else { (&later[..], "new") };
        if request.start().is_some_and(|start| start >= content.len()) {
            return Reply::new(416, b"");
        }
        let reply = Reply::range_of(content, request).cut_after(16);
        if is_get && !tags_content { reply } else { reply.header("etag", etag) }
    })
}

#[test]
fn a_file_that_changes_between_connections_starts_again() {
    let upper = CONTENT.to_ascii_uppercase();
    for (later, tags_content, has_stale_head) in [
        (upper.clone(), true, false),
        (upper.clone(), false, false),
        (upper.clone(), true, true),
        (upper.repeat(2), false, false),
        (upper[..40].to_vec(), false, false),
        (upper[..20].to_vec(), false, false),
    ] {
        let server = replacing(later.clone(), tags_content, has_stale_head);
        assert_eq!(download(&server, &TempDir::new().unwrap()).unwrap(), later);
    }
}

#[test]
fn with_no_sum_a_download_is_kept_only_while_its_etag_stays() {
    let home = TempDir::new().unwrap();
    for (content, etag, gets) in [(b"one", "1", 1), (b"one", "1", 0), (b"two", "2", 1)] {
        let server = Server::start(move |request| mirrored(content, etag, request));
        let hub = Hub::new(settings(&server, &home)).unwrap();
        let transfer = hub.size_up(&file()).unwrap();
        assert_eq!(transfer.remaining.0, 3 * gets);
        assert_eq!(fs::read(hub.complete(&transfer, |_| ()).unwrap()).unwrap(), content);
        assert_eq!(server.starts().len() as u64, gets);
    }
}

#[test]
fn shards_that_are_replaced_during_a_download_are_all_of_one_revision() {
    let commits = ["a".repeat(40), "b".repeat(40)];
    for (names_commits, expected) in [(true, "a"), (false, "b")] {
        let (gets, commits) = (AtomicUsize::new(0), commits.clone());
        let server = Server::start(move |request| {
            let main = &commits[gets.fetch_add((request.method == "GET").into(), Relaxed).min(1)];
            let commit = commits.iter().find(|it| request.path.contains(*it)).unwrap_or(main);
            let reply = Reply::range_of(commit.as_bytes(), request).header("etag", commit);
            if names_commits { reply.header("x-repo-commit", commit) } else { reply }
        });
        let home = TempDir::new().unwrap();
        let settings = settings(&server, &home);
        Hub::new(settings.clone()).unwrap().download(&shards()[0], |_| ()).unwrap();
        for shard in shards() {
            assert_eq!(
                fs::read_to_string(settings.destination(&shard)).unwrap(),
                expected.repeat(40)
            );
        }
    }
}

#[test]
fn a_very_large_file_is_asked_for_in_bounded_ranges_and_a_bad_request_is_not_repeated() {
    const SIZE: usize = 80 << 30;
    let server = Server::start(|request| match (request.start(), request.end()) {
        _ if request.method == "HEAD" => {
            Reply::new(302, b"").header("x-linked-size", SIZE).header("x-linked-etag", SHA256)
        }
        (Some(start @ ..100), Some(end)) if end - start <= 1 << 30 => Reply::new(206, &[0; 50])
            .header("content-range", format!("bytes {start}-{}/{SIZE}", start + 49)),
        _ => Reply::new(400, b""),
    });
    let home = TempDir::new().unwrap();
    let retry_pauses = vec![Duration::ZERO; 3];
    let error = download_with(Settings { retry_pauses, ..settings(&server, &home) }).unwrap_err();
    assert!(matches!(error, Error::Rejected(_)), "{error}");
    assert_eq!(server.starts(), [0, 50, 100]);
}

#[test]
fn the_wait_that_the_hub_asks_for_is_read_in_each_form() {
    let in_a_day = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(86_400));
    for (status, name, value, seconds) in [
        (429, "ratelimit", r#""api";r=0;t=20"#, 20..21),
        (429, "ratelimit", r#""pages"; r=7; t=90, "resolvers"; r=0; t=30"#, 30..31),
        (429, "retry-after", "20", 20..21),
        (503, "retry-after", &in_a_day, 80_000..86_402),
        (429, "retry-after", "soon", 0..1),
    ] {
        let value = value.to_owned();
        let server = Server::start(move |_| Reply::new(status, b"").header(name, &value));
        let error = download(&server, &TempDir::new().unwrap()).unwrap_err();
        assert!(
            matches!(error, Error::Busy { wait, .. } if seconds.contains(&wait.as_secs())),
            "{error}"
        );
    }
}

#[test]
fn a_wait_of_hours_is_left_to_the_user() {
    let server = Server::start(|_| Reply::new(429, b"").header("retry-after", 7200));
    let (home, retry_pauses) = (TempDir::new().unwrap(), vec![Duration::ZERO]);
    let error = download_with(Settings { retry_pauses, ..settings(&server, &home) }).unwrap_err();
    assert!(error.to_string().contains("7200 s") && server.requests().len() == 1, "{error}");
}

#[test]
fn a_server_that_ignores_ranges_starts_again() {
    let home = TempDir::new().unwrap();
    interrupt(CONTENT, SHA256, &home);
    let server = Server::start(|_| Reply::new(200, CONTENT).header("etag", SHA256));
    assert_eq!(download(&server, &home).unwrap(), CONTENT);
}

#[test]
fn wrong_content_is_discarded() {
    let altered = Server::start(|request| mirrored(&CONTENT.to_ascii_uppercase(), SHA256, request));
    let too_long = Server::start(|request| match request.method.as_str() {
        "HEAD" => mirrored(&CONTENT[..20], "no hash", request),
        _ => mirrored(CONTENT, "no hash", request),
    });
    for server in [altered, too_long] {
        let home = TempDir::new().unwrap();
        assert!(matches!(download(&server, &home), Err(Error::Corrupt(_))));
        assert!(!cached(&home).exists());
        assert_eq!(download(&mirror(), &home).unwrap(), CONTENT);
    }
}

#[test]
fn downloads_at_the_same_time_fetch_each_byte_once() {
    let server = Server::start(|request| mirrored(CONTENT, SHA256, request).cut_after(1));
    let home = TempDir::new().unwrap();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(download(&server, &home).unwrap(), CONTENT));
        }
    });
    assert_eq!(server.starts(), Vec::from_iter(0..CONTENT.len()));
}

#[test]
fn each_failure_of_the_hub_names_its_cause() {
    let failures = [
        (Reply::hang_up as fn() -> Reply, "cannot reach 127.0.0.1"),
        (|| Reply::new(401, b""), "set HF_TOKEN"),
        (|| Reply::new(403, b""), "(HTTP 403)"),
        (|| Reply::new(404, b""), "me/model/q4/weights.gguf was not found on the hub"),
        (|| Reply::new(403, b"").header("x-error-message", "It is disabled"), "It is disabled"),
        (|| Reply::new(429, b""), "Too Many Requests"),
        (|| Reply::new(200, b"<html>Sign in to this network"), "no ETag"),
        (|| Reply::new(302, b"").header("location", "/again"), "endless redirects"),
    ];
    for (reply, cause) in failures {
        let error =
            download(&Server::start(move |_| reply()), &TempDir::new().unwrap()).unwrap_err();
        assert!(error.is_remote() && error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn each_bad_setting_is_named() {
    let (server, home) = (mirror(), TempDir::new().unwrap());
    let good = || settings(&server, &home);
    let not_a_folder = home.path().join("file");
    fs::write(&not_a_folder, "").unwrap();
    for (bad, variable) in [
        (Settings { endpoint: server.url.replace("http://", ""), ..good() }, "HF_ENDPOINT"),
        (Settings { token: Some("two\nlines".into()), ..good() }, "HF_TOKEN"),
        (Settings { home: not_a_folder, ..good() }, "LODGER_HOME"),
    ] {
        let error = download_with(bad).unwrap_err();
        assert!(!error.is_remote() && error.to_string().contains(variable), "{error}");
    }
}
