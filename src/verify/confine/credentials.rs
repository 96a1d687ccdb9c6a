//! Which variables and files hold credentials.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use regex::Regex;

use crate::verify::pattern;

pub type Variables = BTreeMap<OsString, OsString>;

/// A shorter value may equal a secret's by chance.
const SHORTEST_SECRET: usize = 12;

static NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)SECRET|PASSW|PASSPHRASE|CREDENTIAL|WEBHOOK|CONNECTION_?STRING|AUTHORIZATION|XAUTHORITY|KUBECONFIG|NETRC",
        r"|(TOKEN|KEYS?|AUTH|COOKIES?|JWT|BEARER)([^A-Z]|$)|(^|_)(PASS|PAT|PW|DSN|CREDS|SAS|SALT|PRIVATE)(_|$)",
        r"|([^MY]|[^O]M|[^B]Y)PASS[0-9]*(_|$)|PW$|PSWD|PRIVKEY|HOOK_?UR[IL]",
        r"|^PGPASS|[^D]PWD$|_SESSION$|^OP_SESSION|^(SSH|GPG)_|^GNUPGHOME$",
    ))
});
static VALUE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?-u)://[\w.~%+-]*:[!-.0-~]+@|https?://[\w.~%+-]{16,}@|PRIVATE KEY-----",
        r#"|(?i:(password|passwd|secret|token|api[_-]?key|accountkey|\bsig|\bpwd)["']? ?[=:] ?["']?\w|<password>|\bbearer \w|authorization:)"#,
        // A login without a scheme, as the drivers of MySQL and Oracle take it. An image's digest looks alike.
        r"|^[\w.-]+:[!-.0-~]+@((tcp|unix)?\(|[\w.-]+(/|$|:[0-9]{1,5}\b))|jdbc:[!-~]*\w/[!-.0-~]+@",
        r"|(?i:[?&;]([\w-]*[_-])?(key|auth|code|pass|signature|appid|jwt)=[!-~]|https?://(hooks\.|[!-~]*[./]webhook)[!-~]*/\w)",
        r"|/bot[0-9]+:[\w-]{16}",
        r"|\b(sk-|sk_live_|hf_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|pypi-|npm_|AIza|AKIA|ASIA|eyJ)[\w-]*[A-Za-z0-9]{16}",
    ))
});

/// For a value, or the text of a settings file.
pub fn holds_credential(text: &str) -> bool {
    VALUE.is_match(text)
}

/// Parts `all` into the harmless or `allowed`, and the others.
pub fn sift(all: Variables, allowed: &[String]) -> (Variables, Variables) {
    let is_allowed = |name: &OsStr| allowed.iter().any(|own| name == own.as_str());
    let is_named = |name: &OsStr| NAME.is_match(&name.to_string_lossy()) && !is_allowed(name);
    let is_secret = |value: &OsString| value.len() >= SHORTEST_SECRET && !value.to_string_lossy().starts_with('/');
    let secrets: Vec<String> = (all.iter().filter(|(name, value)| is_named(name) && is_secret(value)))
        .map(|(_, value)| value.to_string_lossy().into())
        .collect();
    all.into_iter().partition(|(name, value)| {
        let value = value.to_string_lossy();
        let is_telling = holds_credential(&value) || secrets.iter().any(|secret| value.contains(secret));
        is_allowed(name) || !(is_named(name) || is_telling)
    })
}

/// Those that variables move out of the home folder, or into a toolchain's.
pub fn files(withheld: &Variables) -> Vec<PathBuf> {
    let places = [
        ("CARGO_HOME", "credentials.toml"),
        ("CARGO_HOME", "credentials"),
        ("HF_HOME", "token"),
        ("HF_HOME", "stored_tokens"),
        ("DOCKER_CONFIG", "config.json"),
        ("XDG_CONFIG_HOME", ""),
        ("XDG_RUNTIME_DIR", ""),
        ("GNUPGHOME", ""),
    ];
    let known =
        places.into_iter().filter_map(|(variable, name)| Some(PathBuf::from(env::var_os(variable)?).join(name)));
    let is_program = |path: &PathBuf| rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok();
    let named = withheld.values().map(PathBuf::from).filter(|path| path.is_file() && !is_program(path));
    known.chain(named).filter(|path| path.is_absolute() && path.parent().is_some()).collect()
}

/// The settings, of the repositories at and above `folder`, that hold a login.
pub fn git_logins(folder: &Path) -> Vec<PathBuf> {
    let has_login = |file: &PathBuf| fs::read_to_string(file).is_ok_and(|text| text.lines().any(holds_credential));
    folder.ancestors().map(|above| above.join(".git/config")).filter(has_login).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_withheld_by_name_or_by_value_and_ordinary_variables_pass() {
        let withheld = [
            ("CALIBREV_UPSTREAM_KEY", "made-up-for-this-test"),
            ("A_COPY", "made-up-for-this-test"),
            ("HF_TOKEN", "x"),
            ("AWS_ACCESS_KEY_ID", "x"),
            ("PGPASSWORD", "x"),
            ("MYSQL_PWD", "x"),
            ("npm_config__authToken", "x"),
            ("SSH_AUTH_SOCK", "/tmp/agent"),
            ("DATABASE_URL", "postgres://me:made-up@db.invalid/x"),
            ("CACHE", "redis://:made-up@db.invalid"),
            ("DATABASE", "Server=db.invalid;Password=madeup"),
            ("DBPASS", "x"),
            ("ROOTPW", "x"),
            ("MYSQL", "me:made-up@tcp(db.invalid:3306)/x"),
            ("ORACLE", "jdbc:oracle:thin:me/made-up@db.invalid"),
            ("MAPS", "https://maps.invalid/api?v=1&key=made-up"),
            ("SLACK", "https://hooks.chat.invalid/services/T0/made-up"),
            ("DISCORD", "https://chat.invalid/api/webhooks/1/made-up"),
            ("MINE", "ghp_madeupmadeupmadeupmadeup"),
        ];
        let passed = [
            ("PATH", "/bin:/opt/task-runner/bin"),
            ("PWD", "/a"),
            ("CACHE_BYPASS", "1"),
            ("COMPASS", "north"),
            ("IMAGE", "python:3@sha256:0123abcd"),
            ("REMOTE", "git@example.invalid:a/b"),
            ("OLDPWD", "/a"),
            ("GIT_AUTHOR_NAME", "Me"),
            ("TOKENIZERS_PARALLELISM", "false"),
            ("SERVICE_URL", "http://localhost:8000/a@b"),
            ("TEST_TOKEN", "allowed"),
        ];
        let map = |pairs: &[(&str, &str)]| pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let all = map(&[&withheld[..], &passed].concat());
        assert_eq!(sift(all, &["TEST_TOKEN".into()]), (map(&passed), map(&withheld)));
    }
}
