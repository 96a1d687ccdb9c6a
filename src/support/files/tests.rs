use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use proptest::prelude::*;
use rustix::fs::{XattrFlags, getxattr, setxattr};

use super::*;
use crate::testing::{Folder, assert_refused, seeded};

#[test]
fn a_file_past_its_limit_or_without_an_end_is_refused() {
    let folder = Folder::with(&[]);
    let sized = |bytes: u64| {
        File::create(folder.path("large")).unwrap().set_len(bytes).unwrap();
        folder.path("large")
    };
    assert_eq!(read_code(&sized(16 << 20)).unwrap().len(), 16 << 20);
    assert_refused(read_code(&sized((16 << 20) + 1)), "more than 16 MiB, the limit for a file of code");
    assert_refused(crate::Calibrator::load(sized((128 << 20) + 1)), "more than 128 MiB");
    assert_refused(read_data(&sized((1 << 30) + 1)), "more than 1024 MiB");
    for read in [read_code, read_data, read_document] {
        assert_refused(read(Path::new("/dev/zero")), "the limit for a device");
    }
}

#[test]
fn a_small_pack_cannot_expand_without_bound() {
    let mut member = GzEncoder::new(Vec::new(), Compression::best());
    member.write_all(&vec![b'\n'; 1 << 20]).unwrap();
    let folder = Folder::with(&[]);
    fs::write(folder.path("rows.gz"), member.finish().unwrap().repeat(4000)).unwrap();
    assert_refused(read_data(&folder.path("rows.gz")), "cannot unpack it: it holds more than 256 MiB");
}

#[test]
fn a_written_file_keeps_its_owner_mode_and_attributes_and_is_replaced_in_one_step() {
    let folder = Folder::with(&[("a.py", "old")]);
    let path = folder.path("a.py");
    // Only root can give a file away, and not every file system has attributes.
    chown(&path, Some(1234), Some(4321)).ok();
    setxattr(&path, "user.origin", b"mine", XattrFlags::empty()).ok();
    fs::set_permissions(&path, Permissions::from_mode(0o4750)).unwrap();
    let identity = || {
        let metadata = path.metadata().unwrap();
        let mut origin = [0; 4];
        getxattr(&path, "user.origin", &mut origin).ok();
        (metadata.uid(), metadata.gid(), metadata.mode(), origin)
    };
    let before = identity();
    let reader = File::open(&path).unwrap();
    write_atomically(&path, b"new").unwrap();
    assert_eq!(identity(), before);
    assert_eq!([fs::read_to_string(&path).unwrap(), std::io::read_to_string(reader).unwrap()], ["new", "old"]);
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 1);
}

#[test]
fn every_hard_link_sees_the_new_content() {
    let folder = Folder::with(&[("a", "old text")]);
    fs::hard_link(folder.path("a"), folder.path("b")).unwrap();
    for text in ["a longer text", "short"] {
        write_atomically(&folder.path("a"), text.as_bytes()).unwrap();
        assert_eq!(fs::read_to_string(folder.path("b")).unwrap(), text);
    }
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 2);
}

#[test]
fn a_backup_is_private_and_named_after_its_file_wherever_it_can_lie() {
    let folder = Folder::with(&[]);
    for (target, place) in [("a.py", folder.path("")), ("absent/a.py", std::env::temp_dir())] {
        let backup = write::backup_of(&folder.path(target), b"old").unwrap();
        assert!(backup.path().to_string_lossy().contains("/a.py.calibrev-backup-"));
        assert_eq!(backup.path().parent(), Some(&*place));
        assert_eq!(fs::read_to_string(backup.path()).unwrap(), "old");
        assert_eq!(backup.as_file().metadata().unwrap().mode() & 0o077, 0);
    }
}

#[test]
fn only_a_full_disk_is_worth_a_retry() {
    let full = fs::write("/dev/full", "text").unwrap_err();
    assert!(write_error(Path::new("a"), full).is_temporary());
    assert!(!write_atomically(&Folder::with(&[]).path("absent/a"), b"").unwrap_err().is_temporary());
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn lines_are_numbered_as_a_diff_numbers_them(text in "[ab \r\n]{0,20}") {
        let lines = similar::DiffableStr::tokenize_lines(text.as_str()).into_iter().map(str::trim);
        let expected: Vec<_> = (1..).zip(lines).filter(|(_, line)| !line.is_empty()).collect();
        prop_assert_eq!(numbered_lines(&text).collect::<Vec<_>>(), expected);
    }
}
