//! Starts a shell after steps of our own, without `fork`, which would copy the page tables of a whole model.
//!
//! Until its `execve`, the child runs in our memory while the calling thread waits. So a step must not allocate, lock or panic.

use std::cell::Cell;
use std::ffi::{CString, OsStr, c_char, c_int, c_long, c_void};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{io, mem, ptr};

use rustix::process::{Pid, WaitOptions};

use crate::verify::process::{Launch, SHELL};

const STACK_BYTES: usize = 256 << 10;
const CAPABILITY_VERSION_3: u32 = 0x2008_0522;

/// A system call with every argument widened, as the variadic `syscall` needs.
macro_rules! call {
    ($number:ident $(, $argument:expr)*) => {
        // SAFETY: each use passes integers, and pointers to values that outlive the call.
        unsafe { libc::syscall(libc::$number $(, $argument as usize)*) }
    };
}
pub(super) use call;

pub struct Step {
    purpose: String,
    /// Negative on failure, with `errno` set.
    call: Box<dyn Fn() -> c_long>,
    tolerated: &'static [c_int],
}

impl Step {
    pub fn new(purpose: impl Into<String>, call: impl Fn() -> c_long + 'static) -> Self {
        Self { purpose: purpose.into(), call: Box::new(call), tolerated: &[] }
    }

    pub fn tolerating(self, tolerated: &'static [c_int]) -> Self {
        Self { tolerated, ..self }
    }

    /// What we cannot reach, the tests cannot reach either, so the step is then left out.
    pub fn where_reachable(self, path: &Path) -> io::Result<Self> {
        let path = c_string(path)?;
        let inner = self.call;
        let call =
            move || if call!(SYS_faccessat, libc::AT_FDCWD, path.as_ptr(), libc::F_OK) < 0 { 0 } else { inner() };
        Ok(Self { call: Box::new(call), ..self })
    }
}

pub fn c_string(text: impl AsRef<OsStr>) -> io::Result<CString> {
    Ok(CString::new(text.as_ref().as_bytes())?)
}

struct Plan {
    steps: Vec<Step>,
    /// The step that failed, and its `errno`.
    failure: Cell<Option<(usize, c_int)>>,
}

/// `flags` are those of `clone`. The shell starts without any privilege, in a session of its own.
pub fn spawn(launch: Launch, flags: c_int, confining: Vec<Step>) -> io::Result<Pid> {
    let mut steps = vec![
        Step::new("give up new privileges", || call!(SYS_prctl, libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)),
        Step::new("leave the user's keyring", || call!(SYS_keyctl, libc::KEYCTL_JOIN_SESSION_KEYRING, 0))
            .tolerating(&[libc::ENOSYS, libc::EPERM, libc::EDQUOT]),
    ];
    steps.extend(confining);
    steps.extend(start_shell(launch)?);
    let plan = Plan { steps, failure: Cell::new(None) };
    let mut stack = Vec::<u128>::with_capacity(STACK_BYTES / size_of::<u128>());
    let flags = flags | libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: with `CLONE_VFORK` the child is done with `plan` and `stack` when `clone` returns. Signals are blocked, so
    // none of our handlers runs in it.
    let child = unsafe {
        let [mut all, mut before] = [mem::zeroed(); 2];
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
        let child = libc::clone(follow, top.cast(), flags, ptr::from_ref(&plan).cast_mut().cast());
        let child = Pid::from_raw(child.max(0)).ok_or_else(io::Error::last_os_error);
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
        child?
    };
    let Some((step, code)) = plan.failure.get() else { return Ok(child) };
    rustix::process::waitpid(Some(child), WaitOptions::empty())?;
    let cause = io::Error::from_raw_os_error(code);
    Err(io::Error::new(cause.kind(), format!("cannot {}: {cause}", plan.steps[step].purpose)))
}

extern "C" fn follow(plan: *mut c_void) -> c_int {
    // SAFETY: `spawn` passes its plan, and waits.
    let plan = unsafe { &*plan.cast::<Plan>() };
    for (index, step) in plan.steps.iter().enumerate() {
        if (step.call)() < 0 {
            let code = io::Error::last_os_error().raw_os_error().unwrap_or_default();
            if !step.tolerated.contains(&code) {
                plan.failure.set(Some((index, code)));
                break;
            }
        }
    }
    1
}

fn start_shell(Launch { arguments, folder, variables, input, output }: Launch) -> io::Result<Vec<Step>> {
    let shell = c_string(SHELL)?;
    let arguments = List::of([SHELL.into()].into_iter().chain(arguments))?;
    let variables = List::of(variables.into_iter().map(|(name, value)| [name, value].join("=".as_ref())))?;
    let folder = c_string(folder)?;
    Ok(vec![
        Step::new("close our files", || {
            call!(SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_UNSHARE | libc::CLOSE_RANGE_CLOEXEC)
        }),
        Step::new("connect the input", move || call!(SYS_dup3, input.as_raw_fd(), 0, 0)),
        Step::new("connect the output", move || {
            call!(SYS_dup3, output.as_raw_fd(), 1, 0).min(call!(SYS_dup3, output.as_raw_fd(), 2, 0))
        }),
        Step::new("leave the terminal", || call!(SYS_setsid)),
        Step::new("enter the working folder", move || call!(SYS_chdir, folder.as_ptr())),
        Step::new("give up capabilities", || {
            call!(SYS_capset, [CAPABILITY_VERSION_3, 0].as_ptr(), [0_u32; 6].as_ptr())
        }),
        Step::new("tie the tests' life to ours", || call!(SYS_prctl, libc::PR_SET_PDEATHSIG, libc::SIGKILL)),
        Step::new("restore the signals", || {
            // SAFETY: the child has its own table of handlers, and a zeroed set is empty.
            unsafe {
                for signal in 1..libc::SIGSYS {
                    libc::signal(signal, libc::SIG_DFL);
                }
                libc::sigprocmask(libc::SIG_SETMASK, &mem::zeroed(), ptr::null_mut()).into()
            }
        }),
        Step::new("start the shell", move || call!(SYS_execve, shell.as_ptr(), arguments.start(), variables.start())),
    ])
}

/// Strings as `execve` takes them.
struct List {
    pointers: Vec<*const c_char>,
    _strings: Vec<CString>,
}

impl List {
    fn of(items: impl Iterator<Item = impl AsRef<OsStr>>) -> io::Result<Self> {
        let strings = items.map(c_string).collect::<io::Result<Vec<_>>>()?;
        let pointers = strings.iter().map(|string| string.as_ptr()).chain([ptr::null()]).collect();
        Ok(Self { pointers, _strings: strings })
    }

    fn start(&self) -> *const *const c_char {
        self.pointers.as_ptr()
    }
}
