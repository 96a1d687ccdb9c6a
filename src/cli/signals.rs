//! Ending on SIGTERM and SIGINT as a container's first process, which the kernel spares any signal without a handler.

use std::{mem, ptr};

use libc::c_int;

pub fn end_on_signals() {
    if std::process::id() != 1 {
        return;
    }
    for signal in [libc::SIGTERM, libc::SIGINT] {
        // SAFETY: the handler calls only functions that are safe in a signal handler.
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
    // SAFETY: `sigaction` and `_exit` are safe in a signal handler, and all zeros are a valid `sigaction`.
    #[allow(unsafe_code)]
    unsafe {
        let mut current: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut current);
        // A listening server installs a handler that drains it and also calls this function, which must not exit then.
        if current.sa_sigaction == handler() {
            libc::_exit(128 + signal);
        }
    }
}
