//! Answers the system calls that Landlock leaves open: new sockets, and changes of a file's mode, owner or times.
//!
//! What lies in the caller's memory could change after we have judged it, so we make such a call ourselves.

use std::ffi::{OsStr, c_int, c_long};
use std::fs::{self, File};
use std::net::IpAddr;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::{io, mem, thread};

use libc::{AT_FDCWD, AT_SYMLINK_NOFOLLOW, seccomp_notif};

use super::seccomp::Rule;
use super::spawn::{c_string, call};
use crate::verify::confine::{Access, View};

// The `libc` crate lacks these numbers on some architectures, and they are the same on all.
const FCHMODAT2: c_long = 452;
const SETXATTRAT: c_long = 463;
const REMOVEXATTRAT: c_long = 466;
const FILE_SETATTR: c_long = 469;
const FS_IOC_FSSETXATTR: u32 = 0x401c_5820;
const SOCKET_KIND: c_int = 0xf;

pub fn rules() -> Vec<Rule> {
    use libc::*;
    let mut asked = vec![
        SYS_socket,
        SYS_socketpair,
        SYS_connect,
        SYS_fchmod,
        SYS_fchmodat,
        FCHMODAT2,
        SYS_fchown,
        SYS_fchownat,
        SYS_utimensat,
    ];
    // A ring would make calls that no filter sees.
    let mut absent = vec![SYS_io_uring_setup, SYS_keyctl, SYS_add_key, SYS_request_key, FILE_SETATTR];
    #[cfg(target_arch = "x86_64")]
    {
        asked.extend([SYS_chmod, SYS_chown, SYS_lchown]);
        absent.extend([SYS_utime, SYS_utimes, SYS_futimesat]);
    }
    let setting = [SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, SETXATTRAT];
    let removing = [SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr, REMOVEXATTRAT];
    (asked.into_iter().map(Rule::Ask))
        .chain(absent.into_iter().map(|number| Rule::Refuse(number, ENOSYS)))
        .chain(setting.into_iter().chain(removing).map(|number| Rule::Refuse(number, EOPNOTSUPP)))
        .chain([FS_IOC_SETFLAGS as u32, FS_IOC_FSSETXATTR].map(Rule::RefuseRequest))
        .collect()
}

struct Supervisor {
    listener: OwnedFd,
    view: View,
    /// Whether Landlock judges to which Unix sockets the tests connect.
    confines_sockets: bool,
}

enum Answer {
    /// The caller makes the call after all.
    Proceed,
    Done,
    /// With whether it closes on `exec`.
    Socket(OwnedFd, bool),
}

/// It ends with the last of the tests' processes.
pub fn start(listener: OwnedFd, view: View, confines_sockets: bool) -> io::Result<()> {
    let supervisor = Supervisor { listener, view, confines_sockets };
    thread::Builder::new().spawn(move || supervisor.serve()).map(drop)
}

impl Supervisor {
    fn serve(&self) {
        loop {
            let mut waiting = libc::pollfd { fd: self.listener.as_raw_fd(), events: libc::POLLIN, revents: 0 };
            call!(SYS_ppoll, &raw mut waiting, 1, 0, 0, 0);
            if waiting.revents & !libc::POLLIN != 0 {
                return;
            }
            // SAFETY: the structure is plain data.
            let mut request: seccomp_notif = unsafe { mem::zeroed() };
            let is_asked = waiting.revents != 0
                && call!(SYS_ioctl, waiting.fd, libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut request) == 0;
            if is_asked {
                self.reply(request.id, self.answer(&request));
            }
        }
    }

    fn reply(&self, id: u64, answer: io::Result<Answer>) {
        let listener = self.listener.as_raw_fd();
        let mut reply = libc::seccomp_notif_resp { id, val: 0, error: 0, flags: 0 };
        match answer {
            Ok(Answer::Proceed) => reply.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Ok(Answer::Done) => {}
            Ok(Answer::Socket(socket, closes)) => {
                let newfd_flags = if closes { libc::O_CLOEXEC as u32 } else { 0 };
                let gift =
                    libc::seccomp_notif_addfd { id, flags: 0, srcfd: socket.as_raw_fd() as u32, newfd: 0, newfd_flags };
                match checked(call!(SYS_ioctl, listener, libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw const gift)) {
                    Ok(number) => reply.val = number as _,
                    Err(_) => reply.error = -libc::EMFILE,
                }
            }
            Err(error) => reply.error = -error.raw_os_error().unwrap_or(libc::EINVAL),
        }
        call!(SYS_ioctl, listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const reply);
    }

    fn answer(&self, request: &seccomp_notif) -> io::Result<Answer> {
        let caller = Caller(format!("/proc/{}", request.pid).into());
        let [a, b, c, d, e, _] = request.data.args;
        let here = AT_FDCWD as u64;
        let (file, change) = match c_long::from(request.data.nr) {
            libc::SYS_socket => return self.socket(a as c_int, b as c_int, c as c_int),
            // One end of a pair for datagrams can still send to any other socket.
            libc::SYS_socketpair if b as c_int & SOCKET_KIND == libc::SOCK_DGRAM => return self.unix_socket(),
            libc::SYS_socketpair => return Ok(Answer::Proceed),
            // Only so that it fails at once and says why. The socket's device is what confines it.
            libc::SYS_connect if !self.view.has_network && caller.names_other_host(b) => {
                return Err(io::Error::from_raw_os_error(libc::ENETUNREACH));
            }
            libc::SYS_connect => return Ok(Answer::Proceed),
            libc::SYS_fchmod => (caller.open(a, 0, 0)?, Change::Mode(b)),
            libc::SYS_fchmodat => (caller.open(a, b, 0)?, Change::Mode(c)),
            FCHMODAT2 => (caller.open(a, b, d)?, Change::Mode(c)),
            libc::SYS_fchown => (caller.open(a, 0, 0)?, Change::Owner(b, c)),
            libc::SYS_fchownat => (caller.open(a, b, e)?, Change::Owner(c, d)),
            libc::SYS_utimensat => (caller.open(a, b, d)?, Change::Times(caller.times(c)?)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_chmod => (caller.open(here, a, 0)?, Change::Mode(b)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_chown => (caller.open(here, a, 0)?, Change::Owner(b, c)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_lchown => (caller.open(here, a, AT_SYMLINK_NOFOLLOW as u64)?, Change::Owner(b, c)),
            _ => return Err(io::Error::from_raw_os_error(libc::ENOSYS)),
        };
        self.change(&file, change).map(|_| Answer::Done)
    }

    fn socket(&self, family: c_int, kind: c_int, protocol: c_int) -> io::Result<Answer> {
        let is_tcp = kind & SOCKET_KIND == libc::SOCK_STREAM && [0, libc::IPPROTO_TCP].contains(&protocol);
        match family {
            libc::AF_UNIX => self.unix_socket(),
            libc::AF_NETLINK if protocol == libc::NETLINK_ROUTE => Ok(Answer::Proceed),
            libc::AF_INET | libc::AF_INET6 if self.view.has_network => Ok(Answer::Proceed),
            // It takes a capability to undo the binding. A datagram could name another device, and a stream cannot.
            libc::AF_INET | libc::AF_INET6 if is_tcp => {
                let number = checked(call!(SYS_socket, family, kind | libc::SOCK_CLOEXEC, protocol))?;
                // SAFETY: it is new.
                let socket = unsafe { OwnedFd::from_raw_fd(number as c_int) };
                checked(call!(SYS_setsockopt, number, libc::SOL_SOCKET, libc::SO_BINDTODEVICE, c"lo".as_ptr(), 2))?;
                Ok(Answer::Socket(socket, kind & libc::SOCK_CLOEXEC != 0))
            }
            _ => Err(io::Error::from_raw_os_error(libc::EAFNOSUPPORT)),
        }
    }

    fn unix_socket(&self) -> io::Result<Answer> {
        let is_allowed = self.confines_sockets || self.view.has_network;
        is_allowed.then_some(Answer::Proceed).ok_or(io::Error::from_raw_os_error(libc::EAFNOSUPPORT))
    }

    fn change(&self, file: &File, change: Change) -> io::Result<c_long> {
        let held = format!("/proc/self/fd/{}", file.as_raw_fd());
        let is_writable = matches!(self.view.access(&fs::read_link(&held)?), Access::Write | Access::Memory);
        if !is_writable && file.metadata()?.nlink() > 0 {
            return Err(io::Error::from_raw_os_error(libc::EROFS));
        }
        let held = c_string(held)?;
        checked(match change {
            Change::Mode(mode) => call!(SYS_fchmodat, AT_FDCWD, held.as_ptr(), mode),
            Change::Owner(user, group) => call!(SYS_fchownat, AT_FDCWD, held.as_ptr(), user, group, 0),
            Change::Times(None) => call!(SYS_utimensat, AT_FDCWD, held.as_ptr(), 0, 0),
            Change::Times(Some(times)) => call!(SYS_utimensat, AT_FDCWD, held.as_ptr(), times.as_ptr(), 0),
        })
    }
}

enum Change {
    Mode(u64),
    Owner(u64, u64),
    /// `None` is the present.
    Times(Option<Times>),
}

/// Two of `struct timespec`.
type Times = [u8; 32];

/// Its folder in /proc.
struct Caller(PathBuf);

impl Caller {
    /// Finds a file as the calls whose names end in `at` do. With a null or empty `path`, it is `folder` itself.
    fn open(&self, folder: u64, path: u64, flags: u64) -> io::Result<File> {
        let mut bytes = [0; libc::PATH_MAX as usize];
        if path != 0 {
            File::open(self.0.join("mem"))?.read_at(&mut bytes, path)?;
        }
        let path = Path::new(OsStr::from_bytes(bytes.split(|&byte| byte == 0).next().unwrap_or_default()));
        let folder =
            self.0.join(if folder as c_int == AT_FDCWD { "cwd".into() } else { format!("fd/{}", folder as c_int) });
        let is_named = path != Path::new("");
        let whole = match path.strip_prefix("/proc/self") {
            Ok(own) => self.0.join(own),
            Err(_) if is_named => folder.join(path),
            Err(_) => folder,
        };
        let following = if is_named && flags as c_int & AT_SYMLINK_NOFOLLOW != 0 { libc::O_NOFOLLOW } else { 0 };
        File::options().read(true).custom_flags(libc::O_PATH | following).open(whole)
    }

    /// `address` points at a `sockaddr`.
    fn names_other_host(&self, address: u64) -> bool {
        let mut bytes = [0; 24];
        File::open(self.0.join("mem")).and_then(|memory| memory.read_at(&mut bytes, address)).ok();
        let [low, high, _, _, a, b, c, d, long @ ..] = bytes;
        let host = match c_int::from(u16::from_ne_bytes([low, high])) {
            libc::AF_INET => IpAddr::from([a, b, c, d]),
            libc::AF_INET6 => IpAddr::from(long).to_canonical(),
            _ => return false,
        };
        !host.is_loopback() && !host.is_unspecified()
    }

    fn times(&self, address: u64) -> io::Result<Option<Times>> {
        let mut times = Times::default();
        let read = || File::open(self.0.join("mem"))?.read_exact_at(&mut times, address).map(|()| times);
        (address != 0).then(read).transpose()
    }
}

fn checked(result: c_long) -> io::Result<c_long> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
