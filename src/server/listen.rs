//! Connections, from the first to the end of a drain.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::signal::unix::{SignalKind, signal};

use super::app::App;
use super::connections::{Connections, Peer};
use super::routes;

/// Closes connections that are idle, or that never finish their headers. `axum::serve` has no such limit.
const HEADER_TIMEOUT: Duration = Duration::from_secs(75);
/// For a request's headers, and so for what a connection buffers.
const BUFFER_BYTES: usize = 32 << 10;
/// After a drain, how long callers get to read their answers.
const FAREWELL: Duration = Duration::from_secs(3);

/// Whether the drain was finished.
pub async fn serve(listener: std::net::TcpListener, app: Arc<App>) -> io::Result<bool> {
    listener.set_nonblocking(true)?;
    let listener = TcpListener::from_std(listener)?;
    let router = routes::router(app.clone());
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut signalled = async || tokio::select! { _ = terminate.recv() => (), _ = interrupt.recv() => () };
    // Probes and feedback are still answered while the model finishes. A second signal ends that.
    let mut drained = pin!(async {
        signalled().await;
        tracing::info!("draining");
        tokio::select! { () = app.queue.drain() => true, () = signalled() => false }
    });

    let url = format!("http://{}", listener.local_addr()?);
    tracing::info!(url, model = app.searcher.generator().model_name(), "listening");
    let mut connections = Connections::new(app.connections);
    let shutdown = GracefulShutdown::new();
    // Only one who never reads an answer stays so long.
    let patience = app.options.timeout.saturating_add(HEADER_TIMEOUT);
    let is_clean = loop {
        let stream = tokio::select! {
            stream = accept(&listener, &mut connections) => stream,
            is_clean = &mut drained => break is_clean,
        };
        let peer = Peer::new();
        connections.spawn(peer.clone(), converse(stream, peer, router.clone(), shutdown.watcher(), patience));
    };
    drop(listener);
    if is_clean {
        tokio::time::timeout(FAREWELL, shutdown.shutdown()).await.ok();
    }
    tracing::info!(is_clean, "stopped");
    Ok(is_clean)
}

async fn accept(listener: &TcpListener, connections: &mut Connections) -> TcpStream {
    loop {
        connections.make_room().await;
        match listener.accept().await {
            Ok((stream, _)) => return stream,
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            // The files have run out after all.
            Err(_) => connections.close_quietest().await,
        }
    }
}

async fn converse(stream: TcpStream, peer: Peer, router: Router, watcher: Watcher, patience: Duration) {
    stream.set_nodelay(true).ok();
    let routes = TowerToHyperService::new(router);
    let service = service_fn(|mut request: Request<Incoming>| {
        peer.note_request();
        request.extensions_mut().insert(peer.clone());
        routes.call(request)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(BUFFER_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    tokio::select! { _ = watcher.watch(connection) => (), () = peer.gone_quiet(patience) => () }
}
