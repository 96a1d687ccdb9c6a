//! The name under which a project's verdicts are kept.

use std::path::Path;
use std::process::Command;

use super::root::Root;

/// The last two parts of its `origin`, which every clone shares and which hold no login; or else its folder.
///
/// The project is the `given` folder, or that of `file`, or that of the working folder.
pub fn workload_of(file: Option<&Path>, given: Option<&Path>) -> String {
    let of_file = file.and_then(|file| Root::of_file(file, given).ok()).map(|(root, _)| root);
    let Some(root) = of_file.or_else(|| Root::of_working_folder(given).ok()) else { return "default".into() };
    let origin = Some(&root.path).filter(|top| top.join(".git").exists()).and_then(|top| {
        let git =
            Command::new("git").args(["config", "--local", "remote.origin.url"]).current_dir(top).output().ok()?;
        name_in(String::from_utf8(git.stdout).ok()?.trim())
    });
    origin.unwrap_or_else(|| root.path.display().to_string())
}

fn name_in(url: &str) -> Option<String> {
    let without_login = url.rsplit('@').next()?.split(['?', '#']).next()?;
    let mut parts = without_login.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']);
    let (name, owner) = (parts.next()?, parts.next()?);
    // A clone of a folder beside it has an origin that says nothing of which project that is.
    url.contains(':').then(|| format!("{owner}/{name}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_address_of_a_repository_gives_one_name_without_the_login() {
        for url in [
            "https://me:secret@example.org/team/shop.git",
            "git@example.org:team/shop",
            "ssh://example.org:22/team/shop/",
        ] {
            assert_eq!(name_in(url).as_deref(), Some("team/shop"));
        }
        assert_eq!(name_in("https://me:secret@example.org/shop?token=secret").as_deref(), Some("example.org/shop"));
        assert_eq!([name_in("../shop"), name_in("")], [None, None]);
    }
}
