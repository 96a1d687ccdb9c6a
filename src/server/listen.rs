//! Connections, from the first to the end of a drain.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use super::{App, routes};

/// Closes connections that are idle, or that never finish their headers. `axum::serve` has no such limit.
const HEADER_TIMEOUT: Duration = Duration::from_secs(75);
/// After a drain, how long callers get to read their answers.
const FAREWELL: Duration = Duration::from_secs(10);

/// Whether the drain was finished.
pub async fn serve(listener: std::net::TcpListener, app: Arc<App>) -> io::Result<bool> {
    listener.set_nonblocking(true)?;
    let (mut listener, router) = (TcpListener::from_std(listener)?, routes::router(app.clone()));
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut signalled = async || tokio::select! { _ = terminate.recv() => (), _ = interrupt.recv() => () };
    // Probes and feedback are still answered while the model finishes. A second signal ends that.
    let mut drained = pin!(async {
        signalled().await;
        tracing::info!("draining");
        tokio::select! { () = app.queue.drain() => true, () = signalled() => false }
    });

    let url = format!("http://{}", listener.local_addr()?);
    tracing::info!(url, model = app.reviser.generator.model_name(), "listening");
    let connections = GracefulShutdown::new();
    let is_clean = loop {
        let stream = tokio::select! {
            // axum's `accept` waits out errors such as too many open files.
            (stream, _) = Listener::accept(&mut listener) => stream,
            is_clean = &mut drained => break is_clean,
        };
        stream.set_nodelay(true).ok();
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router.clone()));
        tokio::spawn(connections.watch(connection));
    };
    drop(listener);
    if is_clean {
        tokio::time::timeout(FAREWELL, connections.shutdown()).await.ok();
    }
    tracing::info!(is_clean, "stopped");
    Ok(is_clean)
}
