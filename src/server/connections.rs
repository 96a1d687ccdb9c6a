//! The open connections. They never take all the files: the one that has kept us waiting longest makes room for a new one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use rustix::process::{Resource, getrlimit};
use tokio::task::{AbortHandle, Id, JoinError, JoinSet};
use tokio::time::sleep;

/// Beyond those of the queue. Each has buffers, which no budget counts.
const SPARE_CONNECTIONS: usize = 512;
/// For the runtime, the model, the store and the calibrators.
const OWN_FILES: usize = 32;
/// A job may have a connection to an upstream, and another that is closing.
const FILES_OF_A_JOB: usize = 2;
/// However many others wait, a connection gets this long to send its request.
const HEARING: Duration = Duration::from_millis(250);
/// How soon to look again, if no connection could be closed.
const PAUSE: Duration = Duration::from_millis(20);

/// How many connections may be open, under this process's limit on files.
pub fn capacity(queue: usize, parallel: usize) -> usize {
    let files = getrlimit(Resource::Nofile).current.and_then(|files| files.try_into().ok()).unwrap_or(usize::MAX);
    let own = (OWN_FILES + FILES_OF_A_JOB * parallel).min(files / 2);
    (files - own).min(queue + queue / 2 + SPARE_CONNECTIONS)
}

/// The other end of one connection.
#[derive(Clone)]
pub struct Peer(Arc<Mutex<State>>);

struct State {
    /// When it connected, began its last request, or had its last job done.
    since: Instant,
    jobs: usize,
}

/// While this lives, the peer waits for us, and its connection is never closed for another.
pub struct Attended(Peer);

impl Peer {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(State { since: Instant::now(), jobs: 0 })))
    }

    pub fn note_request(&self) {
        self.state().since = Instant::now();
    }

    pub fn attend(&self) -> Attended {
        self.state().jobs += 1;
        Attended(self.clone())
    }

    /// Returns once it has been quiet for `limit`.
    pub async fn gone_quiet(&self, limit: Duration) {
        while self.quiet() < limit {
            sleep(limit.saturating_sub(self.quiet())).await;
        }
    }

    /// Bytes that trickle in or out do not count as a sign of life.
    fn quiet(&self) -> Duration {
        let state = self.state();
        if state.jobs == 0 { state.since.elapsed() } else { Duration::ZERO }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("no holder panics")
    }
}

impl Drop for Attended {
    fn drop(&mut self) {
        let mut state = self.0.state();
        state.jobs -= 1;
        state.since = Instant::now();
    }
}

/// Dropping it closes them all.
pub struct Connections {
    capacity: usize,
    tasks: JoinSet<()>,
    peers: HashMap<Id, (Peer, AbortHandle)>,
}

impl Connections {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, tasks: JoinSet::new(), peers: HashMap::new() }
    }

    pub fn spawn(&mut self, peer: Peer, connection: impl Future<Output = ()> + Send + 'static) {
        let task = self.tasks.spawn(connection);
        self.peers.insert(task.id(), (peer, task));
    }

    /// Returns when one more may be opened.
    pub async fn make_room(&mut self) {
        while let Some(ended) = self.tasks.try_join_next_with_id() {
            self.forget(ended);
        }
        while self.tasks.len() >= self.capacity {
            self.close_quietest().await;
        }
    }

    /// Returns when some connection has closed, or after a pause.
    pub async fn close_quietest(&mut self) {
        let quietest = self.peers.values().map(|(peer, task)| (peer.quiet(), task)).max_by_key(|&(quiet, _)| quiet);
        if let Some((_, task)) = quietest.filter(|&(quiet, _)| quiet >= HEARING) {
            task.abort();
        }
        tokio::select! {
            Some(ended) = self.tasks.join_next_with_id() => self.forget(ended),
            () = sleep(PAUSE) => (),
        }
    }

    fn forget(&mut self, ended: Result<(Id, ()), JoinError>) {
        self.peers.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
    }
}
