//! Speaks to the hub: requests, redirects, pages and headers.

use std::fmt::Display;
use std::io::Read;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ureq::http::header::{ACCEPT_ENCODING, AUTHORIZATION, RANGE};
use ureq::http::{HeaderValue, Method, Request, Response, StatusCode, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use crate::refusal::header;
use crate::{Error, Event, Exchange, RemoteFile, Repo, Result, Settings, refusal};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// Long, because a mirror may fetch a file itself before it answers.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(120);
const MOST_REDIRECTS: usize = 10;
/// A page lists up to a thousand files, and no model has a hundred pages of them.
const MOST_PAGES: usize = 100;
const LONGEST_LISTING: u64 = 32 << 20;

/// What the hub announces about a file.
pub(crate) struct Description {
    pub size: u64,
    /// Changes whenever the content does.
    pub etag: String,
    /// In hexadecimal. The hub gives it for the large files that it keeps outside Git.
    pub sha256: Option<String>,
    /// The commit that the revision stands for now.
    pub commit: Option<String>,
}

/// A file's content, from byte `start` on.
pub(crate) struct Content<R> {
    pub start: u64,
    /// The size of the whole file, if the answer says.
    pub size: Option<u64>,
    pub etag: Option<String>,
    pub reader: R,
}

pub(crate) struct Client {
    agent: Agent,
    endpoint: Uri,
    authorization: Option<HeaderValue>,
    is_offline: bool,
    pub report: Box<dyn Fn(Event) + Send + Sync>,
}

impl Client {
    pub fn new(settings: &Settings) -> Result<Self> {
        let endpoint = web_address(&settings.endpoint).ok_or(Error::BadEndpoint)?;
        let bearer = settings.token.as_ref().map(|token| format!("Bearer {token}").try_into());
        let authorization = bearer.transpose().map_err(|_| Error::BadToken)?;
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds quickly")]
        let crypto = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(crypto)
            .root_certs(RootCerts::PlatformVerifier)
            .build();
        let config = Agent::config_builder()
            .tls_config(tls)
            .https_only(endpoint.scheme_str() == Some("https"))
            .proxy(settings.proxy.clone())
            .user_agent(concat!("lodger/", env!("CARGO_PKG_VERSION")))
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_per_read(Some(SILENCE_TIMEOUT))
            .http_status_as_error(false)
            // Followed by hand, since a redirect's own headers describe the file.
            .max_redirects(0)
            .build();
        Ok(Self {
            agent: config.into(),
            endpoint,
            authorization,
            is_offline: settings.is_offline,
            report: Box::new(|_| ()),
        })
    }

    pub fn describe(&self, file: &RemoteFile) -> Result<Description> {
        let response = self.follow(&Method::HEAD, self.address_of(file), None, file)?;
        let header = |name| header(&response, name);
        let size = header("x-linked-size").or(header("content-length"));
        let etag = header("x-linked-etag").or(header("etag"));
        let (Some(size), Some(etag)) = (size.and_then(|size| size.parse().ok()), etag) else {
            return Err(bad_answer(file, "an answer with no size or no ETag"));
        };
        let etag = bare(etag);
        // Storage servers have tags of the same look that are other hashes.
        let from_hub = header("x-linked-etag").or(header("x-repo-commit")).is_some();
        let is_sha256 = from_hub && is_hash(&etag, 64);
        let commit = header("x-repo-commit").filter(|it| is_hash(it, 40)).map(str::to_owned);
        Ok(Description { size, sha256: is_sha256.then(|| etag.clone()), etag, commit })
    }

    /// Asks for a range of the content, which is not empty. A server may send all of it.
    pub fn fetch(
        &self,
        file: &RemoteFile,
        Range { start, end }: Range<u64>,
    ) -> Result<Content<impl Read + use<>>> {
        let range = format!("bytes={start}-{}", end - 1);
        let response = self.follow(&Method::GET, self.address_of(file), Some(&range), file)?;
        let range = header(&response, "content-range").unwrap_or_default();
        let (start, size) = match response.status() {
            StatusCode::OK => (0, response.body().content_length()),
            StatusCode::PARTIAL_CONTENT if range.starts_with(&format!("bytes {start}-")) => {
                (start, range.rsplit('/').next().and_then(|size| size.parse().ok()))
            }
            _ => return Err(bad_answer(file, "another range than was asked for")),
        };
        let etag = header(&response, "etag").map(bare);
        Ok(Content { start, size, etag, reader: response.into_body().into_reader() })
    }

    /// The pages of `repo`'s listing, each of which links to the next.
    pub fn pages(&self, repo: &Repo) -> Result<Vec<Vec<u8>>> {
        let (mut pages, mut address) = (Vec::new(), self.base() + &repo.listing_path());
        while pages.len() < MOST_PAGES {
            let response = self.follow(&Method::GET, address, None, repo)?;
            let links = response.headers().get_all("link").into_iter();
            let next = links.filter_map(|link| link.to_str().ok()).find_map(next_page);
            let next = next.map(|link| resolve(&self.endpoint, link));
            let room = LONGEST_LISTING - pages.iter().map(Vec::len).sum::<usize>() as u64;
            let page = response.into_body().into_with_config().limit(room).read_to_vec();
            pages.push(page.map_err(|_| bad_answer(repo, "a listing that breaks off"))?);
            let Some(next) = next else { return Ok(pages) };
            address = next;
        }
        Err(bad_answer(repo, "an endless listing"))
    }

    fn base(&self) -> String {
        self.endpoint.to_string().trim_end_matches('/').to_owned()
    }

    fn address_of(&self, file: &RemoteFile) -> String {
        self.base() + &file.url_path()
    }

    /// Follows redirects to the content or, for `HEAD`, to the first answer that describes it.
    fn follow(
        &self,
        method: &Method,
        mut address: String,
        range: Option<&str>,
        subject: &dyn Display,
    ) -> Result<Response<Body>> {
        for _ in 0..=MOST_REDIRECTS {
            let uri = web_address(&address).ok_or_else(|| bad_answer(subject, "a broken link"))?;
            let response = self.ask(method, &uri, range)?;
            let describes = method == Method::HEAD && header(&response, "x-linked-size").is_some();
            address = match (response.status().as_u16(), header(&response, "location")) {
                (200..=299, _) => return Ok(response),
                (300..=399, _) if describes => return Ok(response),
                (300..=399, Some(location)) => resolve(&uri, location),
                _ => {
                    let has_token = self.token_for(&uri).is_some();
                    return Err(refusal::explain(&response, subject.to_string(), has_token));
                }
            };
        }
        Err(bad_answer(subject, "endless redirects"))
    }

    /// Only the hub itself sees the token.
    fn token_for(&self, uri: &Uri) -> Option<&HeaderValue> {
        self.authorization.as_ref().filter(|_| origin(uri) == origin(&self.endpoint))
    }

    /// The hub refuses an expired token even for what is public, so it is then asked without one.
    fn ask(&self, method: &Method, uri: &Uri, range: Option<&str>) -> Result<Response<Body>> {
        let token = self.token_for(uri);
        let first = self.send(method, uri, range, token)?;
        if token.is_none() || first.status() != StatusCode::UNAUTHORIZED {
            return Ok(first);
        }
        let second = self.send(method, uri, range, None)?;
        match second.status().as_u16() {
            401 | 403 => return Ok(first),
            200..=399 => (self.report)(Event::DroppingToken(header(&first, "x-error-message"))),
            _ => {}
        }
        Ok(second)
    }

    fn send(
        &self,
        method: &Method,
        uri: &Uri,
        range: Option<&str>,
        token: Option<&HeaderValue>,
    ) -> Result<Response<Body>> {
        if self.is_offline {
            return Err(Error::Offline);
        }
        // Sizes and ranges must count the file's own bytes, not compressed ones.
        let mut request =
            Request::builder().method(method).uri(uri).header(ACCEPT_ENCODING, "identity");
        if let Some(range) = range {
            request = request.header(RANGE, range);
        }
        if let Some(token) = token {
            request = request.header(AUTHORIZATION, token);
        }
        let request = request.body(()).map_err(ureq::Error::from);
        request.and_then(|request| self.agent.run(request)).map_err(|cause| Error::Unreachable {
            host: uri.host().unwrap_or_default().to_owned(),
            cause: match cause {
                ureq::Error::Io(cause) => cause.to_string(),
                other => other.to_string(),
            },
        })
    }
}

fn web_address(text: &str) -> Option<Uri> {
    text.parse().ok().filter(|uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https")))
}

/// An address up to its path.
fn origin(uri: &Uri) -> String {
    let authority = uri.authority().map_or("", |authority| authority.as_str());
    format!("{}://{authority}", uri.scheme_str().unwrap_or_default())
}

/// A link, which may leave out the origin that it shares with `from`.
fn resolve(from: &Uri, link: &str) -> String {
    if link.starts_with('/') { origin(from) + link } else { link.to_owned() }
}

/// The address in `<ADDRESS>; rel="next"`, which may stand among other links.
fn next_page(links: &str) -> Option<&str> {
    let mut each = links.split('<').filter_map(|link| link.split_once('>'));
    each.find(|(_, relation)| relation.replace('"', "").contains("rel=next")).map(|link| link.0)
}

/// An ETag without its quotes and its mark of weakness.
fn bare(etag: &str) -> String {
    etag.trim_start_matches("W/").trim_matches('"').to_ascii_lowercase()
}

pub(crate) fn is_hash(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(crate) fn bad_answer(subject: &(impl Display + ?Sized), answer: impl Into<String>) -> Error {
    Error::BadAnswer(Exchange { what: subject.to_string(), answer: answer.into() })
}
