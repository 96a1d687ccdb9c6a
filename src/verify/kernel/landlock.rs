//! A view as Landlock's rules. They can only grant, so a folder that holds something hidden is granted entry by entry.

use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;
use std::{fs, io};

use landlock::{
    ABI, Access as _, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetError, Scope,
};

use super::spawn::{Step, call};
use crate::verify::confine::{Access, SHORT_TEMPORARY, View};

/// Before this version, of Linux 6.2, any file can be truncated.
const OLDEST: ABI = ABI::V3;
const NEWEST: ABI = ABI::V9;

/// Whether the kernel can keep tests from the Unix sockets of other programs.
pub fn confines_sockets() -> bool {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(AccessFs::ResolveUnix).is_ok()
}

/// A read-only mount does not stop a connection to a socket on it.
pub fn for_sockets(view: &View) -> io::Result<Option<Step>> {
    if !confines_sockets() {
        return Ok(None);
    }
    let handled = AccessFs::ResolveUnix | AccessFs::Refer;
    let rules = || {
        let mut rules = Ruleset::default().handle_access(handled)?.scope(Scope::AbstractUnixSocket)?.create()?;
        // Unless it is granted, any ruleset forbids moving a file to another folder.
        grant(&mut rules, "/".as_ref(), AccessFs::Refer.into())?;
        // What stands in for `/tmp` has the user's folders mounted within, so only its temporary folder is granted.
        for (_, access, _) in view.rules() {
            if let Access::Replaced(source) = access {
                grant(&mut rules, &source.join(SHORT_TEMPORARY), handled)?;
            }
        }
        let mut writable = view.rules().filter(|(_, access, _)| **access == Access::Write);
        writable.try_for_each(|(path, ..)| grant(&mut rules, path, handled)).map(|()| rules)
    };
    enforcing(rules()).map(Some)
}

pub fn for_files(view: &View) -> io::Result<Step> {
    let required = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let required = required.handle_access(AccessFs::from_all(OLDEST)).map_err(|_| too_old())?;
    let rules = || {
        let all = AccessFs::from_all(NEWEST);
        let wanted = required.set_compatibility(CompatLevel::BestEffort).handle_access(all)?;
        let mut rules = wanted.scope(Scope::from_all(NEWEST))?.create()?;
        // Tools list the folders above their own.
        grant(&mut rules, "/".as_ref(), AccessFs::ReadDir.into())?;
        let hidden = view.rules().filter(|(_, access, _)| access.conceals()).map(|(path, ..)| path);
        // Disks and other people's terminals lie there.
        let hidden: Vec<&Path> = hidden.chain([Path::new("/dev")]).collect();
        grant_reading(&mut rules, "/".as_ref(), &hidden)?;
        for (path, access, _) in view.rules() {
            match access {
                Access::Read => grant_reading(&mut rules, path, &hidden)?,
                Access::Write | Access::Memory => grant(&mut rules, path, all)?,
                Access::Device => grant(&mut rules, path, AccessFs::from_file(NEWEST))?,
                Access::Hidden | Access::Replaced(_) | Access::Link(_) => {}
            }
        }
        Ok(rules)
    };
    enforcing(rules())
}

fn grant_reading(rules: &mut RulesetCreated, path: &Path, hidden: &[&Path]) -> Result<(), RulesetError> {
    if !hidden.iter().any(|hidden| hidden.starts_with(path)) {
        return grant(rules, path, AccessFs::from_read(NEWEST));
    }
    let entries = fs::read_dir(path).into_iter().flatten().flatten().filter(|_| !hidden.contains(&path));
    let mut own = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
    own.try_for_each(|entry| grant_reading(rules, &entry.path(), hidden))
}

fn grant(rules: &mut RulesetCreated, path: &Path, rights: BitFlags<AccessFs>) -> Result<(), RulesetError> {
    // What we cannot open, the tests cannot open either.
    let Ok(opened) = PathFd::new(path) else { return Ok(()) };
    rules.add_rule(PathBeneath::new(opened, rights)).map(drop)
}

fn enforcing(rules: Result<RulesetCreated, RulesetError>) -> io::Result<Step> {
    let rules = Option::<OwnedFd>::from(rules.map_err(io::Error::other)?).ok_or_else(too_old)?;
    Ok(Step::new("enforce Landlock's rules", move || call!(SYS_landlock_restrict_self, rules.as_raw_fd(), 0)))
}

fn too_old() -> io::Error {
    io::Error::other("it is switched off, or Linux is older than 6.2")
}
