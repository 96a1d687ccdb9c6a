//! A filter that refuses some system calls, and hands others to a listener.

use std::cell::Cell;
use std::ffi::{c_int, c_long};
use std::io;
use std::mem::offset_of;
use std::os::fd::{FromRawFd, OwnedFd};
use std::rc::Rc;

use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, BPF_W, seccomp_data, sock_filter};

use super::spawn::{Step, call};

/// As the kernel's audit names it.
const ARCHITECTURE: Option<u32> = if cfg!(target_arch = "x86_64") {
    Some(0xc000_003e)
} else if cfg!(target_arch = "aarch64") {
    Some(0xc000_00b7)
} else {
    None
};
/// From here on, x86-64 numbers the same calls again for its x32 interface.
const FIRST_FOREIGN_CALL: u32 = 0x4000_0000;

pub enum Rule {
    Ask(c_long),
    /// With this `errno`.
    Refuse(c_long, c_int),
    /// A request of `ioctl`.
    RefuseRequest(u32),
}

/// The cell holds the listener once the step has run.
pub fn filter(rules: &[Rule]) -> io::Result<(Step, Rc<Cell<Option<OwnedFd>>>)> {
    let program = compile(rules)?;
    let listener = Rc::new(Cell::new(None));
    let opened = listener.clone();
    let step = Step::new("filter system calls", move || {
        let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut() };
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
        let file = call!(SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program);
        if file >= 0 {
            // SAFETY: it is new, and the child shares our table of files at this point.
            opened.set(Some(unsafe { OwnedFd::from_raw_fd(file as c_int) }));
        }
        file
    });
    Ok((step, listener))
}

fn compile(rules: &[Rule]) -> io::Result<Vec<sock_filter>> {
    let architecture = ARCHITECTURE.ok_or_else(|| io::Error::other("it needs x86-64 or AArch64"))?;
    let instruction = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset: usize| instruction(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
    let answer = |action| instruction(BPF_RET, action, 0, 0);
    let refusal = |code: c_int| answer(libc::SECCOMP_RET_ERRNO | code as u32);
    let if_equal = |value, then| [instruction(BPF_JMP | BPF_JEQ, value, 0, 1), then];

    let mut calls = vec![
        load(offset_of!(seccomp_data, arch)),
        instruction(BPF_JMP | BPF_JEQ, architecture, 1, 0),
        refusal(libc::ENOSYS),
        load(offset_of!(seccomp_data, nr)),
        instruction(BPF_JMP | BPF_JGE, FIRST_FOREIGN_CALL, 0, 1),
        refusal(libc::ENOSYS),
    ];
    let mut requests = vec![
        instruction(BPF_JMP | BPF_JEQ, libc::SYS_ioctl as u32, 1, 0),
        answer(libc::SECCOMP_RET_ALLOW),
        load(offset_of!(seccomp_data, args) + size_of::<u64>()),
    ];
    for rule in rules {
        match *rule {
            Rule::Ask(number) => calls.extend(if_equal(number as u32, answer(libc::SECCOMP_RET_USER_NOTIF))),
            Rule::Refuse(number, code) => calls.extend(if_equal(number as u32, refusal(code))),
            Rule::RefuseRequest(request) => requests.extend(if_equal(request, refusal(libc::EPERM))),
        }
    }
    Ok([calls, requests, vec![answer(libc::SECCOMP_RET_ALLOW)]].concat())
}
