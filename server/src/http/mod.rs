//! The HTTP side: connections, routes and signals, on a thread of its own.

mod body;
mod conversions;
mod counted;
mod exchange;
mod guard;
mod intake;
mod leased;
mod limits;
mod routes;
mod signal;

pub use intake::Intake;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;

use crate::Shared;
use limits::{BUFFER_BYTES, MOST_CONNECTIONS, SHUTDOWN_TIME, STACK_BYTES, STALL_TIME};

pub struct Front {
    runtime: Runtime,
    listener: TcpListener,
    signal: BoxFuture<'static, ()>,
    shared: Arc<Shared>,
}

impl Front {
    /// Signals are heeded from here on.
    pub fn new(listener: std::net::TcpListener, shared: Arc<Shared>) -> io::Result<Self> {
        let runtime = Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(1)
            .thread_stack_size(STACK_BYTES)
            .build()?;
        let _inside = runtime.enter();
        listener.set_nonblocking(true)?;
        let (listener, signal) = (TcpListener::from_std(listener)?, signal::to_stop()?);
        Ok(Self { runtime, listener, signal, shared })
    }

    pub fn serve(self) {
        let Self { runtime, listener, signal, shared } = self;
        let connections = GracefulShutdown::new();
        runtime.block_on(async {
            tokio::select! {
                () = accept(listener, &connections, shared.clone()) => {}
                () = signal => {}
            }
            shared.queue.stop();
            let _ = timeout(SHUTDOWN_TIME, connections.shutdown()).await;
        });
        runtime.shutdown_background();
    }
}

async fn accept(listener: TcpListener, connections: &GracefulShutdown, shared: Arc<Shared>) {
    let service = TowerToHyperService::new(routes::router(shared));
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(STALL_TIME).max_buf_size(BUFFER_BYTES);
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            // The process is out of descriptors, or the client has gone already.
            sleep(Duration::from_millis(50)).await;
            continue;
        };
        // Each token is a small write of its own.
        let _ = stream.set_nodelay(true);
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(STALL_TIME));
        let stream = TokioIo::new(Box::pin(stream));
        let connection = connections.watch(http.serve_connection(stream, service.clone()));
        tokio::spawn(async move {
            let _ = connection.await;
            drop(place);
        });
    }
}
