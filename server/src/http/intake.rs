//! Taking in requests within the plan's RAM: bodies wait in their sockets until there is room, and
//! one at a time is parsed.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::CONTENT_ENCODING;
use http_body_util::BodyExt;
use hyper::body::Body as _;
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::time::{Instant, timeout};

use super::body;
use super::limits::{MOST_CONNECTIONS, STALL_TIME};
use crate::memory::Shares;
use crate::{Refusal, Result};

/// Half of the connections, so that the others are free for `/health` and the page.
const MOST_REQUESTS: usize = MOST_CONNECTIONS / 2;
const SENDING_TIME: Duration = Duration::from_secs(120);

/// One of the requests that may be under way.
pub type Place = OwnedSemaphorePermit;

pub struct Intake {
    shares: Shares,
    places: Arc<Semaphore>,
    /// A permit a byte. They are taken as the bytes come, so a client that stalls holds few.
    small_bodies: Arc<Semaphore>,
    /// Lets one body grow to the limit, and so keeps the small ones from waiting for each other.
    large_body: Arc<Semaphore>,
    workspace: Arc<Semaphore>,
}

struct Received {
    bytes: Vec<u8>,
    _room: Vec<OwnedSemaphorePermit>,
}

impl Intake {
    pub fn new(shares: Shares) -> Self {
        // A `Vec` takes up to twice its length.
        let [places, small_bodies, large_body, workspace] =
            [MOST_REQUESTS, shares.small_bodies / 2, 1, 1].map(|n| Arc::new(Semaphore::new(n)));
        Self { shares, places, small_bodies, large_body, workspace }
    }

    async fn receive(&self, body: Body) -> Result<Received> {
        let limit = self.shares.body;
        let too_large = || {
            let limit = limit >> 20;
            let message = format!("the body is larger than {limit} MiB; shorten the conversation");
            Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
        };
        let announced = body.size_hint().lower();
        if announced > limit as u64 {
            return Err(too_large());
        }
        let (mut chunks, mut bytes) = (Chunks::of(body), Vec::new());
        let (mut small, mut large) = (None::<OwnedSemaphorePermit>, None);
        while let Some(chunk) = chunks.next().await? {
            let length = (bytes.len() + chunk.len()).max(announced as usize);
            if length > limit {
                return Err(too_large());
            }
            if large.is_none() {
                let is_small = length <= self.shares.small_bodies / 8;
                tokio::select! {
                    biased;
                    more = take(&self.small_bodies, chunk.len()), if is_small => match &mut small {
                        Some(small) => small.merge(more),
                        None => small = Some(more),
                    },
                    all = take(&self.large_body, 1) => {
                        // It is never moved, and allocators give a block of this size back at once.
                        bytes.reserve_exact(limit - bytes.len());
                        (small, large) = (None, Some(all));
                    }
                }
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(Received { bytes, _room: small.into_iter().chain(large).collect() })
    }

    /// Does `work` on the request's JSON, away from the thread that feeds the streams. A client that
    /// leaves drops this future, and with it its turn.
    pub async fn prepare<T: Send + 'static>(
        &self,
        request: Request,
        work: impl FnOnce(Result<Value>) -> Result<T> + Send + 'static,
    ) -> Result<(T, Place)> {
        if request.headers().get(CONTENT_ENCODING).is_some_and(|coding| coding != "identity") {
            let message = "a compressed body is not supported; send plain JSON";
            return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
        }
        let Ok(place) = self.places.clone().try_acquire_owned() else {
            // A client that is still sending would see a broken connection, and not the refusal.
            let mut chunks = Chunks::of(request.into_body());
            while chunks.next().await?.is_some() {}
            let message =
                format!("the server has {MOST_REQUESTS} requests under way; try again shortly");
            return Err(Refusal::busy(message));
        };
        let mut received = self.receive(request.into_body()).await?;
        let turn = take(&self.workspace, 1).await;
        let (workspace, (client, outcome)) = (self.shares.workspace, oneshot::channel());
        tokio::task::spawn_blocking(move || {
            let _turn = turn;
            let parsed = body::parse(&mut received.bytes, workspace);
            drop(received);
            if !client.is_closed() {
                let _ = client.send(work(parsed));
            }
        });
        let fault =
            |_| Refusal::failed("lodger has met a fault of its own while reading the request");
        Ok((outcome.await.map_err(fault)??, place))
    }
}

async fn take(semaphore: &Arc<Semaphore>, count: usize) -> OwnedSemaphorePermit {
    semaphore.clone().acquire_many_owned(count as u32).await.expect("it is never closed")
}

/// A body that must keep coming. Only the time spent waiting for the client counts.
struct Chunks {
    body: Body,
    time_left: Duration,
}

impl Chunks {
    fn of(body: Body) -> Self {
        Self { body, time_left: SENDING_TIME }
    }

    async fn next(&mut self) -> Result<Option<Bytes>> {
        let began = Instant::now();
        let frame = timeout(STALL_TIME.min(self.time_left), self.body.frame()).await;
        self.time_left = self.time_left.saturating_sub(began.elapsed());
        match frame {
            Ok(None) => Ok(None),
            Ok(Some(Ok(frame))) => Ok(Some(frame.into_data().unwrap_or_default())),
            Ok(Some(Err(_))) => Err(Refusal::invalid("the body broke off; send it again")),
            Err(_) => {
                Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive"))
            }
        }
    }
}
