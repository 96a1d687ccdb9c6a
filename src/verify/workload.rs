//! The name under which a project's verdicts are kept.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use regex::Regex;

use super::pattern;
use super::root::Root;

/// The host and path of its `origin`, which every clone shares, without any login; or else its folder.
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

/// `None` for a clone of a folder, whose origin says little of which project that is.
fn name_in(url: &str) -> Option<String> {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^(?:\w+://(?:.*@)?([^/:]+)(?::\d+)?|(?:.*@)?([^/:]+):)/?([^/?#][^?#]*?)(?:\.git)?/?(?:[?#].*)?$")
    });
    let parts = ADDRESS.captures(url)?;
    Some(format!("{}/{}", parts.get(1).or(parts.get(2))?.as_str(), &parts[3]))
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
            assert_eq!(name_in(url).as_deref(), Some("example.org/team/shop"));
        }
        assert_eq!(name_in("https://me:secret@example.org/shop?token=secret").as_deref(), Some("example.org/shop"));
        assert_eq!(["../shop", "file:///srv/shop", ""].map(name_in), [None, None, None]);
    }
}
