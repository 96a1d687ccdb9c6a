//! A view made of mounts: all is read-only, an empty folder covers what is hidden, and what is shown is mounted on that.

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_long};
use std::path::Path;
use std::rc::Rc;
use std::{io, mem};

use libc::{AT_FDCWD, AT_RECURSIVE, MOUNT_ATTR_NODEV, MOUNT_ATTR_RDONLY};

use super::spawn::{Step, c_string, call};
use crate::verify::confine::{Access, View};

pub fn flags(view: &View) -> c_int {
    let network = if view.has_network { 0 } else { libc::CLONE_NEWNET };
    libc::CLONE_NEWUSER | libc::CLONE_NEWNS | libc::CLONE_NEWPID | libc::CLONE_NEWIPC | network
}

pub fn steps(view: &View) -> io::Result<Vec<Step>> {
    let mut mounts = Mounts::default();
    for (path, access, outer) in view.rules() {
        mounts.add(path, access, outer)?;
    }
    let user = rustix::process::geteuid().as_raw();
    let group = rustix::process::getegid().as_raw();
    let mut steps = vec![
        write(c"/proc/self/setgroups", "deny".into()),
        write(c"/proc/self/uid_map", format!("{user} {user} 1")),
        write(c"/proc/self/gid_map", format!("{group} {group} 1")),
        Step::new("make mounts private", || call!(SYS_mount, 0, c"/".as_ptr(), 0, libc::MS_REC | libc::MS_PRIVATE, 0)),
    ];
    steps.extend(mounts.taking);
    if *view.access("/".as_ref()) != Access::Write {
        steps.push(Step::new("make all files read-only", || {
            restrict(AT_FDCWD, c"/", AT_RECURSIVE, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV)
        }));
    }
    // Root needs no capability to write the kernel's settings in /proc.
    steps.push(mount(c"proc", "/proc".as_ref(), libc::MS_RDONLY | libc::MS_NODEV | libc::MS_NOEXEC, c"")?);
    steps.extend(mounts.placing);
    steps.extend(mounts.sealing);
    steps.extend([
        mount(c"devpts", "/dev/pts".as_ref(), 0, c"newinstance,ptmxmode=0666")?.where_reachable("/dev/pts".as_ref())?,
        Step::new("mount /dev/ptmx", || {
            call!(SYS_mount, c"/dev/pts/ptmx".as_ptr(), c"/dev/ptmx".as_ptr(), 0, libc::MS_BIND, 0)
        })
        .tolerating(&[libc::ENOENT]),
    ]);
    steps.extend((!view.has_network).then(|| Step::new("start the loopback", start_loopback)));
    Ok(steps)
}

/// In the order in which they run.
#[derive(Default)]
struct Mounts {
    /// While everything is still in sight and writable.
    taking: Vec<Step>,
    placing: Vec<Step>,
    /// Once no more mount points are needed.
    sealing: Vec<Step>,
}

impl Mounts {
    fn add(&mut self, path: &Path, access: &Access, outer: Option<(&Path, &Access)>) -> io::Result<()> {
        if let Some((cover, _)) = outer.filter(|(_, outer)| outer.conceals() || **outer == Access::Memory) {
            self.make_place(path, access, cover)?;
        }
        match access {
            Access::Hidden if path.is_dir() => {
                self.placing.push(mount(c"tmpfs", path, libc::MS_NODEV, c"mode=755")?.where_reachable(path)?);
                let target = c_string(path)?;
                let seal = move || restrict(AT_FDCWD, &target, 0, MOUNT_ATTR_RDONLY);
                self.sealing.push(Step::new(format!("seal {}", path.display()), seal).where_reachable(path)?);
                Ok(())
            }
            Access::Hidden => self.bind("/dev/null".as_ref(), path, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV),
            Access::Replaced(source) => self.bind(source, path, 0),
            Access::Memory => {
                self.placing.push(mount(c"tmpfs", path, libc::MS_NODEV, c"mode=1777")?);
                Ok(())
            }
            Access::Read => self.bind(path, path, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV),
            // A device can be written on a read-only mount, and its owner and mode cannot.
            Access::Device => self.bind(path, path, MOUNT_ATTR_RDONLY),
            Access::Write => self.bind(path, path, 0),
            Access::Link(_) => Ok(()),
        }
    }

    /// Makes `path` within the empty folder at `cover`.
    fn make_place(&mut self, path: &Path, access: &Access, cover: &Path) -> io::Result<()> {
        let places: Vec<&Path> = path.ancestors().take_while(|place| *place != cover).collect();
        for place in places.into_iter().rev() {
            let name = c_string(place)?;
            let purpose = format!("make {}", place.display());
            let step = match access {
                Access::Link(target) if place == path => {
                    let target = c_string(target)?;
                    Step::new(purpose, move || call!(SYS_symlinkat, target.as_ptr(), AT_FDCWD, name.as_ptr()))
                }
                _ if place == path && !path.is_dir() => {
                    Step::new(purpose, move || call!(SYS_mknodat, AT_FDCWD, name.as_ptr(), libc::S_IFREG | 0o600, 0))
                }
                _ => Step::new(purpose, move || call!(SYS_mkdirat, AT_FDCWD, name.as_ptr(), 0o755)),
            };
            self.placing.push(step.tolerating(&[libc::EEXIST, libc::EACCES]));
        }
        Ok(())
    }

    fn bind(&mut self, origin: &Path, path: &Path, restrictions: u64) -> io::Result<()> {
        let purpose = format!("mount {}", path.display());
        let source = c_string(origin)?;
        let target = c_string(path)?;
        let tree = Rc::new(Cell::new(-1));
        let taken = tree.clone();
        let take = move || {
            let flags = libc::OPEN_TREE_CLONE | libc::OPEN_TREE_CLOEXEC | AT_RECURSIVE as u32;
            taken.set(call!(SYS_open_tree, AT_FDCWD, source.as_ptr(), flags) as c_int);
            if taken.get() < 0 {
                -1
            } else {
                restrict(taken.get(), c"", AT_RECURSIVE | libc::AT_EMPTY_PATH, restrictions)
            }
        };
        let place = move || {
            if tree.get() < 0 {
                return 0;
            }
            call!(SYS_move_mount, tree.get(), c"".as_ptr(), AT_FDCWD, target.as_ptr(), libc::MOVE_MOUNT_F_EMPTY_PATH)
        };
        self.taking.push(Step::new(&purpose, take).where_reachable(origin)?);
        self.placing.push(Step::new(purpose, place).where_reachable(path)?);
        Ok(())
    }
}

fn restrict(folder: c_int, path: &CStr, flags: c_int, restrictions: u64) -> c_long {
    // `struct mount_attr`: what to set, what to clear, the propagation and a user namespace.
    let attributes = [restrictions, 0, 0, 0];
    call!(SYS_mount_setattr, folder, path.as_ptr(), flags, attributes.as_ptr(), size_of_val(&attributes))
}

fn mount(kind: &'static CStr, path: &Path, flags: libc::c_ulong, options: &'static CStr) -> io::Result<Step> {
    let target = c_string(path)?;
    Ok(Step::new(format!("mount {}", path.display()), move || {
        call!(SYS_mount, kind.as_ptr(), target.as_ptr(), kind.as_ptr(), flags | libc::MS_NOSUID, options.as_ptr())
    }))
}

fn write(file: &'static CStr, text: String) -> Step {
    Step::new(format!("write {}", file.to_string_lossy()), move || {
        let file = call!(SYS_openat, AT_FDCWD, file.as_ptr(), libc::O_WRONLY | libc::O_CLOEXEC);
        // While it is open for writing, /proc cannot be made read-only.
        if file < 0 { file } else { call!(SYS_write, file, text.as_ptr(), text.len()).min(call!(SYS_close, file)) }
    })
}

fn start_loopback() -> c_long {
    // SAFETY: the structure is plain data.
    let mut request: libc::ifreq = unsafe { mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
    request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
    let socket = call!(SYS_socket, libc::AF_INET, libc::SOCK_DGRAM | libc::SOCK_CLOEXEC, 0);
    if socket < 0 { socket } else { call!(SYS_ioctl, socket, libc::SIOCSIFFLAGS, &raw const request) }
}
