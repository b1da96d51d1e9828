//! The profile in `~/.aws`, which `object_store` does not read: its static keys, region and endpoint.
//!
//! One that gets its credentials in another way is refused, since going on without it would read as someone else.

use std::{collections::HashMap, env, fs, io::ErrorKind, path::PathBuf};

use mergeline_core::{Error, Result, quoted};
use object_store::aws::AmazonS3ConfigKey as Key;

use super::client::variable;

/// The settings by which a profile asks for credentials that only AWS's own tools can get.
const OTHER_WAYS: [&str; 5] =
    ["role_arn", "sso_session", "sso_start_url", "credential_process", "login_session"];

pub(super) struct Profile {
    /// As `AWS_PROFILE` gives it.
    name: Option<String>,
    settings: HashMap<String, String>,
}

impl Profile {
    pub(super) fn read() -> Result<Self> {
        let name = variable("AWS_PROFILE");
        let section = name.as_deref().unwrap_or("default");
        let (config, credentials) =
            (file("AWS_CONFIG_FILE", "config")?, file("AWS_SHARED_CREDENTIALS_FILE", "credentials")?);
        let mut settings = settings_in(&config, section);
        settings.extend(settings_in(&credentials, section));
        Ok(Self { name, settings })
    }

    /// Its static keys, if it has any.
    pub(super) fn keys(&self) -> Result<Vec<(Key, String)>> {
        let name = quoted(self.name.as_deref().unwrap_or("default"));
        if self.name.is_some() && self.settings.is_empty() {
            return Err(Error::usage(format!("AWS_PROFILE names {name}, but there is no such profile"))
                .with_hint("`aws configure list-profiles` shows those that there are"));
        }
        if let Some(way) = OTHER_WAYS.iter().find(|way| self.settings.contains_key(**way)) {
            return Err(Error::usage(format!(
                "the AWS profile {name} has `{way}`, but only static keys are read"
            ))
            .with_hint("first run: eval \"$(aws configure export-credentials --format env)\""));
        }
        Ok(self.pick(&["aws_access_key_id", "aws_secret_access_key", "aws_session_token"]))
    }

    /// Its region and endpoint, if it has them.
    pub(super) fn place(&self) -> Vec<(Key, String)> {
        self.pick(&["region", "endpoint_url"])
    }

    fn pick(&self, names: &[&str]) -> Vec<(Key, String)> {
        names
            .iter()
            .filter_map(|name| Some((name.parse().ok()?, self.settings.get(*name)?.clone())))
            .collect()
    }
}

/// The text of the file that the variable `path` names, or else of `name` in `~/.aws`. It need not be there.
fn file(path: &str, name: &str) -> Result<String> {
    let Some(path) =
        variable(path).map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".aws").join(name)))
    else {
        return Ok(String::new());
    };
    match fs::read_to_string(&path) {
        // A container often runs as a user who may not enter its `HOME`.
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::PermissionDenied
            ) =>
        {
            Ok(String::new())
        }
        read => read.map_err(|error| {
            Error::usage(format!("cannot read {}: {error}", path.display())).caused_by(error)
        }),
    }
}

/// The settings under `[name]` or `[profile name]`, apart from those that are nested under another.
fn settings_in(text: &str, name: &str) -> HashMap<String, String> {
    let (mut settings, mut is_inside, mut is_nested) = (HashMap::new(), false, false);
    for line in text.lines() {
        if let Some((title, _)) = line.trim().strip_prefix('[').and_then(|line| line.split_once(']')) {
            is_inside = title.strip_prefix("profile ").unwrap_or(title).trim() == name;
            is_nested = false;
        } else if let Some((key, value)) = line.split_once('=').filter(|_| is_inside) {
            if is_nested && line.starts_with([' ', '\t']) {
                continue;
            }
            is_nested = value.trim().is_empty();
            settings.extend((!is_nested).then(|| (key.trim().to_lowercase(), value.trim().to_owned())));
        }
    }
    settings
}
