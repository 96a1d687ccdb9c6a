//! Whatever takes time runs on a thread of its own, and is answered for on time, whether or not that thread returns.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::response::Response;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::app::App;
use super::body::{Body, Upload};
use super::caller::{self, Caller};
use super::failure::Failure;
use super::queue::permit;
use crate::engine::decode::Usage;
use crate::support::error::Error;
use crate::support::interrupt::Interrupt;

/// How long a job has to notice its interrupt, before it is given up.
const GRACE: Duration = Duration::from_secs(1);
/// One that has found candidates gets this much more, to end a slow pass and hand them in.
const GRACE_FOR_RESULTS: Duration = Duration::from_secs(4);

/// Checks a request with `read`, so that a bad one never queues, and does `job` when its turn comes.
pub async fn run<R: Send + 'static>(
    app: Arc<App>,
    upload: Upload,
    read: impl FnOnce(&Body) -> Result<R, Failure> + Send + 'static,
    job: impl FnOnce(&App, &Caller, R) -> Result<Usage, Failure> + Send + 'static,
) -> Result<Response, Failure> {
    let start = Instant::now();
    let (caller, receiver) = caller::line(Interrupt::after(Some(app.options.timeout)));
    let admission = async {
        let peer = upload.peer.clone();
        let request = on_thread(&app.helpers.readers, move || read(&upload.open()?)).await?;
        app.readiness()?;
        let held = (app.queue.place()?, peer.attend(), app.queue.turn().await);
        Ok::<_, Failure>((request, held, app.queue.thread().await))
    };
    let (request, held, thread) = timeout(app.options.timeout, admission).await.map_err(|_| Error::Interrupted)??;

    let waited = start.elapsed();
    let span = tracing::Span::current();
    let running = spawn_blocking({
        let app = app.clone();
        let caller = caller.clone();
        let span = span.clone();
        move || {
            let _until_it_returns = thread;
            span.in_scope(|| job(&app, &caller, request))
        }
    });
    tokio::spawn(async move {
        let result = tokio::select! {
            joined = running => joined.unwrap_or_else(|_| Err(Failure::crashed())),
            () = overdue(&caller, app.options.timeout.saturating_sub(waited)) => Err(Error::Interrupted.into()),
        };
        span.in_scope(|| app.metrics.record_job(&result, caller.has_hung_up(), waited, start.elapsed()));
        drop(held);
        caller.finish(result.err());
    });
    receiver.respond().await
}

/// Returns when a job that was interrupted has had its time to stop.
async fn overdue(caller: &Caller, time_left: Duration) {
    timeout(time_left, caller.hung_up()).await.ok();
    sleep(GRACE).await;
    if caller.has_results() {
        timeout(GRACE_FOR_RESULTS, caller.hung_up()).await.ok();
    }
}

/// For work that needs no model, and so never queues.
pub async fn aside<T: Send + 'static>(
    app: Arc<App>,
    work: impl FnOnce(&App) -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    let own = app.clone();
    timeout(app.options.timeout, on_thread(&app.helpers.aside, move || work(&own)))
        .await
        .map_err(|_| Error::Interrupted)?
}

async fn on_thread<T: Send + 'static>(
    threads: &Arc<Semaphore>,
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    let thread = permit(threads).await;
    let running = spawn_blocking(move || {
        let _until_it_returns = thread;
        work()
    });
    running.await.map_err(|_| Failure::crashed())?
}
