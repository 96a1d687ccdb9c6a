//! Ending on SIGTERM and SIGINT as a container's first process, which the kernel spares any signal without a handler.

use std::{mem, ptr};

use libc::c_int;

pub fn end_on_signals() {
    if std::process::id() != 1 {
        return;
    }
    for signal in [libc::SIGTERM, libc::SIGINT] {
        // SAFETY: the handler calls only functions that are safe in one.
        #[allow(unsafe_code)]
        unsafe {
            libc::signal(signal, handler());
        }
    }
}

fn handler() -> libc::sighandler_t {
    end as extern "C" fn(c_int) as libc::sighandler_t
}

/// Exits with the status that a shell reports for the signal.
extern "C" fn end(signal: c_int) {
    // SAFETY: both functions are safe in a handler, and all zeros are a valid `sigaction`.
    #[allow(unsafe_code)]
    unsafe {
        let mut current: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut current);
        // Once the server listens, its own handler drains it, and calls this one too.
        if current.sa_sigaction == handler() {
            libc::_exit(128 + signal);
        }
    }
}
