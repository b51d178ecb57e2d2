//! Accepts connections until a signal, and then finishes the requests in progress.

use std::convert::Infallible;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;
use std::{net, thread};

use anyhow::Result;
use cb_runtime::Model;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Semaphore;
use tokio::{runtime, time};

use super::routes::{TIME_LIMIT, respond};

/// Further connections wait their turn. With the limit on a request's size, this bounds the memory.
const MAX_CONNECTIONS: usize = 512;

/// Calls `on_ready` once a signal would stop it cleanly.
pub fn serve(
    model: Model,
    listener: net::TcpListener,
    on_ready: impl FnOnce() -> Result<()>,
) -> Result<()> {
    listener.set_nonblocking(true)?;
    // One thread moves the bytes, and one for each core predicts.
    let runtime = runtime::Builder::new_current_thread()
        .max_blocking_threads(thread::available_parallelism().map_or(1, NonZeroUsize::get))
        .enable_all()
        .build()?;
    let result = runtime.block_on(async {
        let (listener, connections) = (TcpListener::from_std(listener)?, GracefulShutdown::new());
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        on_ready()?;
        tokio::select! {
            result = accept(listener, &model, &connections) => result?,
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        _ = time::timeout(2 * TIME_LIMIT, connections.shutdown()).await;
        Ok(())
    });
    runtime.shutdown_background();
    result
}

async fn accept(
    listener: TcpListener,
    model: &Model,
    connections: &GracefulShutdown,
) -> Result<()> {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(TIME_LIMIT);
    loop {
        let place = places.clone().acquire_owned().await?;
        let Ok((stream, _)) = listener.accept().await else {
            // The client has gone, or the process is out of files for now.
            time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        _ = stream.set_nodelay(true);
        let model = model.clone();
        let service = service_fn(move |request| {
            let response = respond(model.clone(), request);
            async { Ok::<_, Infallible>(response.await) }
        });
        let connection = connections.watch(http.serve_connection(TokioIo::new(stream), service));
        tokio::spawn(async move {
            _ = connection.await;
            drop(place);
        });
    }
}
