//! The password file, `~/.pgpass`, by libpq's rules. It is only read if no password was given.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use tokio_postgres::{Config, config::Host};

/// Gives each of `hosts` that has no password the one from the first line that matches it.
pub(super) fn fill_in_passwords(hosts: &mut [Config], file: Option<PathBuf>) {
    if hosts.iter().all(|host| host.get_password().is_some()) {
        return;
    }
    let Some(lines) = file.or_else(usual_file).and_then(|file| read(&file)) else { return };
    for host in hosts {
        let user = host.get_user().map(String::from).or_else(|| whoami::username().ok()).unwrap_or_default();
        let port = host.get_ports().first().map(u16::to_string).unwrap_or_default();
        let database = host.get_dbname().unwrap_or(&user);
        let password = (names_of(host).iter()).find_map(|name| find(&lines, [name, &port, database, &user]));
        if let Some(password) = password {
            host.password(password);
        }
    }
}

fn usual_file() -> Option<PathBuf> {
    if cfg!(windows) {
        Some(PathBuf::from(env::var_os("APPDATA")?).join("postgresql/pgpass.conf"))
    } else {
        Some(env::home_dir()?.join(".pgpass"))
    }
}

fn read(file: &Path) -> Option<Vec<u8>> {
    let metadata = file.metadata().ok()?;
    if !metadata.is_file() {
        tracing::warn!("the password file {} is not a plain file, so it is ignored", file.display());
        return None;
    }
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&metadata) & 0o077 != 0 {
        tracing::warn!(
            "the password file {} is ignored, since others have access; chmod it to 600",
            file.display()
        );
        return None;
    }
    fs::read(file).inspect_err(|error| tracing::warn!("cannot read {}: {error}", file.display())).ok()
}

/// What the file may call `host`. A socket in one of the usual folders is also `localhost`.
fn names_of(host: &Config) -> Vec<String> {
    match host.get_hosts().first() {
        Some(Host::Tcp(name)) => vec![name.clone()],
        #[cfg(unix)]
        Some(Host::Unix(folder)) => {
            let is_usual =
                ["/tmp", "/run/postgresql", "/var/run/postgresql"].map(Path::new).contains(&&**folder);
            [folder.display().to_string()].into_iter().chain(is_usual.then(|| "localhost".into())).collect()
        }
        None => Vec::new(),
    }
}

/// The password on the first line whose host, port, database and user are `wanted`, or `*`.
fn find(lines: &[u8], wanted: [&str; 4]) -> Option<Vec<u8>> {
    let mut lines = lines.split(|byte| *byte == b'\n').filter(|line| !line.starts_with(b"#"));
    lines.find_map(|line| {
        let mut rest = line.strip_suffix(b"\r").unwrap_or(line);
        for value in wanted {
            rest = match (rest.strip_prefix(b"*:"), field(rest)) {
                (Some(after), _) => after,
                (None, (text, after)) => after.filter(|_| text == value.as_bytes())?,
            };
        }
        Some(field(rest).0)
    })
}

/// The first field without its backslashes, and what follows its colon if it has one.
fn field(mut rest: &[u8]) -> (Vec<u8>, Option<&[u8]>) {
    let mut text = Vec::new();
    loop {
        match rest {
            [] => return (text, None),
            [b':', after @ ..] => return (text, Some(after)),
            [b'\\', byte, after @ ..] | [byte, after @ ..] => {
                text.push(*byte);
                rest = after;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_line_that_matches_gives_the_password() {
        let lines = b"#*:*:*:*:comment\n\\*:*:*:*:star\ndb:5432:shop\n\\:\\:1:*:shop:me:a\\:b\\\\:c\r\ndb:*:*:me:d\n*:*:*:me:e";
        for (wanted, password) in [
            (["::1", "5432", "shop", "me"], Some("a:b\\")),
            (["db", "5432", "shop", "me"], Some("d")),
            (["db2", "5432", "shop", "me"], Some("e")),
            (["db", "5432", "shop", "you"], None),
        ] {
            assert_eq!(find(lines, wanted), password.map(Vec::from), "{wanted:?}");
        }
    }
}
