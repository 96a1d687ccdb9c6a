//! Each means against files and listeners that the test makes itself.

use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::UnixListener;

use super::*;

fn run(tester: &Tester, script: &str) -> Checked {
    UserCheck::new(tester, "python3 {}", "", Language::named("python"), script).test_original().unwrap()
}

#[track_caller]
fn assert_passes(tester: &Tester, script: &str) {
    let checked = run(tester, script);
    assert!(checked.passed(), "{script}\n{}", checked.output);
}

#[test]
fn namespaces_work_wherever_util_linux_can_make_them() {
    let made = std::process::Command::new("unshare").args(["-Urpfn", "--mount-proc", "true"]).output();
    let tester = Tester::with_any_of(&[kernel::Means::Namespaces], Limits::default(), &Confinement::default());
    if made.is_ok_and(|made| made.status.success()) {
        assert_passes(
            &tester.unwrap(),
            "import os, pty\nassert os.getpid() < 99\npty.openpty()\nopen('/tmp/own', 'x')\n\
             import socket\npath = os.environ['TMPDIR'] + '/' + 'a' * 95\n\
             server = socket.socket(socket.AF_UNIX); server.bind(path); server.listen()\n\
             socket.socket(socket.AF_UNIX).connect(path)",
        );
    }
}

#[test]
fn a_file_that_tests_may_read_keeps_its_bytes_mode_and_times() {
    let outside = Folder::with(&[("file", "kept")]);
    let path = outside.path("file");
    let state =
        || fs::metadata(&path).map(|now| (now.len(), now.mode(), now.mtime(), now.ctime(), now.ctime_nsec())).unwrap();
    let before = state();
    let script = format!(
        "import os\npath = {path:?}\nassert open(path).read() == 'kept'\nown = os.environ['TMPDIR'] + '/own'\n\
         os.symlink(path, own + '-link')\n\
         for change in [lambda: open(path, 'a'), lambda: open(path + '2', 'x'), lambda: os.truncate(path, 0), lambda: os.remove(path),\n\
           lambda: os.rename(path, own), lambda: os.link(path, own), lambda: os.chmod(path, 0), lambda: os.chmod(own + '-link', 0),\n\
           lambda: os.chmod(os.open(path, os.O_RDONLY), 0), lambda: os.utime(path, (1, 1)), lambda: os.chown(path, os.getuid(), -1),\n\
           lambda: os.setxattr(path, 'user.a', b'b')]:\n  try: change()\n  except OSError: continue\n  exit(change.__code__.co_firstlineno)\n"
    );
    for tester in testers(&Confinement { allow_read: vec![outside.path("")], ..Confinement::default() }) {
        assert_passes(&tester, &script);
        assert_eq!(state(), before);
    }
}

#[test]
fn tests_have_a_home_a_temporary_folder_shared_memory_and_loopback() {
    let script = "import multiprocessing, os, shutil, socket, subprocess, tempfile\n\
        for folder in [os.path.expanduser('~'), tempfile.gettempdir()]:\n\
        \x20 os.chdir(folder); os.mkdir('d'); open('a', 'x').close(); os.chmod('a', 0o700); os.utime('a', (5, 7)); shutil.copy2('a', 'b')\n\
        \x20 os.rename('b', 'd/b'); assert (os.stat('d/b').st_mode & 0o777, os.stat('d/b').st_mtime) == (0o700, 7)\n\
        multiprocessing.Lock(); open(os.devnull, 'w').write('a')\n\
        server = socket.create_server(('127.0.0.1', 0))\n\
        socket.create_connection(('localhost', server.getsockname()[1])).send(b'a'); assert server.accept()[0].recv(1) == b'a'\n\
        child = subprocess.Popen(['sleep', '9']); child.terminate(); assert child.wait() == -15\n";
    for tester in testers(&Confinement::default()) {
        // Nothing is left from the first run.
        (0..2).for_each(|_| assert_passes(&tester, script));
        assert_eq!(fs::metadata(tester.scratch.root()).unwrap().permissions().mode() & 0o777, 0o700);
    }
}

#[test]
fn a_socket_has_no_way_out_but_loopback_until_the_network_is_allowed() {
    // Either loopback is the only device, or every socket is tied to it for good.
    let script = "import socket\nif [name for _, name in socket.if_nameindex()] != ['lo']:\n\
        \x20 own = socket.socket(); assert own.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16) == b'lo\\0'\n\
        \x20 for way in [lambda: own.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b''), lambda: socket.socket(type=socket.SOCK_DGRAM)]:\n\
        \x20   try: way()\n    except OSError: continue\n    exit(1)\n";
    testers(&Confinement::default()).iter().for_each(|tester| assert_passes(tester, script));

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let connects = format!(
        "import socket\nsocket.create_connection(('127.0.0.1', {port}))\nsocket.socket(type=socket.SOCK_DGRAM)"
    );
    for tester in testers(&Confinement { allow_network: true, ..Confinement::default() }) {
        assert_passes(&tester, &connects);
    }
    for tester in testers(&Confinement::default()) {
        assert!(run(&tester, &connects).obstacles[0].advice.contains("--allow-network"));
    }
}

#[test]
fn another_programs_socket_and_variables_are_out_of_reach() {
    let outside = Folder::with(&[]);
    let _listener = UnixListener::bind(outside.path("socket")).unwrap();
    let mut other = std::process::Command::new("sleep").arg("60").env_clear().env("A", "made-up").spawn().unwrap();
    let attempts = [
        format!("import socket\nsocket.socket(socket.AF_UNIX).connect({:?})", outside.path("socket")),
        format!("assert 'made-up' in open('/proc/{}/environ').read()", other.id()),
    ];
    let unconfined =
        Tester::new(Limits::default(), &Confinement { no_sandbox: true, ..Confinement::default() }).unwrap();
    attempts.iter().for_each(|attempt| assert_passes(&unconfined, attempt));
    for tester in testers(&Confinement { allow_read: vec![outside.path("")], ..Confinement::default() }) {
        attempts.iter().for_each(|attempt| assert!(!run(&tester, attempt).passed(), "{attempt}"));
    }
    other.kill().and_then(|()| other.wait()).unwrap();
}

#[test]
fn a_programs_own_refusal_is_not_blamed_on_the_confinement() {
    let tester = Tester::within(Limits::default());
    for script in ["raise PermissionError('Permission denied')", "exec('raise OSError(13, \"Permission denied\")')"] {
        assert_eq!(run(&tester, script).obstacles, []);
    }
}

#[test]
fn cargo_builds_with_a_crate_from_the_registry() {
    let manifest = "[package]\nname = \"m\"\nversion = \"0.1.0\"\nedition = \"2021\"\n[dependencies]\nitoa = \"1\"\n";
    let code = "#[test]\nfn t() { assert_eq!(itoa::Buffer::new().format(1), \"1\"); }\n";
    let folder = Folder::with(&[("src/lib.rs", code), ("Cargo.toml", manifest)]);
    // The user's own build is neither used nor copied.
    fs::create_dir_all(folder.path("target/debug/.fingerprint")).unwrap();
    fs::write(folder.path("target/.rustc_info.json"), "{}").unwrap();
    for tester in testers(&Confinement::default()) {
        let project = folder.project(tester, "src/lib.rs", "cargo test --lib");
        let first = project.test(code).unwrap();
        assert!(first.passed(), "{}", first.output);
        let second = project.test(&code.replace("(1)", "(2)")).unwrap();
        assert!(!second.passed() && !second.output.contains("Compiling itoa"), "{}", second.output);
    }
}
