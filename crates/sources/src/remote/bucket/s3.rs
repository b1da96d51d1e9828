//! A bucket of S3, or of a server that speaks its protocol.
//!
//! Settings come from the `AWS_*` variables, then from the profile. With an endpoint, no metadata address is
//! asked for credentials.

use std::{collections::HashMap, env};

use mergeline_core::{Error, Result};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};

use super::{
    aws_profile::Profile,
    client::{self, Bucket, client_options, reason, retries},
};

const GIVE_KEYS: &str = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE; for a public bucket, \
                         set AWS_SKIP_SIGNATURE=true";

type Settings = HashMap<Key, String>;

pub(in crate::remote) async fn open(name: String) -> Result<Bucket> {
    let mut settings = settings()?;
    let endpoint = settings.remove(&Key::S3Endpoint).or(settings.remove(&Key::Endpoint));
    let endpoint = endpoint.map(|text| client::endpoint("AWS_ENDPOINT_URL", &text)).transpose()?;
    if let Some(url) = &endpoint {
        settings.insert(Key::Endpoint, url.to_string());
        if !has_credentials(&settings) {
            settings.insert(Key::SkipSignature, "true".into());
        }
    }
    let is_signed = is_signed(&settings);
    let builder =
        AmazonS3Builder::new().with_client_options(client_options(endpoint.as_ref())).with_retry(retries());
    let builder = settings.into_iter().fold(builder, |builder, (key, value)| builder.with_config(key, value));
    let store = builder.with_bucket_name(&name).build().map_err(|error| {
        Error::usage(format!("cannot set up S3: {}", reason(&error))).with_hint("check the AWS_* variables")
    })?;
    // Otherwise a lack of credentials would look like a bucket that does not answer.
    if is_signed && let Err(error) = store.credentials().get_credential().await {
        return Err(
            Error::fatal(format!("cannot get AWS credentials: {}", reason(&error))).with_hint(GIVE_KEYS)
        );
    }
    Ok(Bucket {
        url: format!("s3://{name}"),
        lister: Box::new(store.clone()),
        reader: Box::new(store),
        if_denied: match is_signed {
            true => {
                "check the credentials and AWS_REGION; they need `s3:ListBucket` and `s3:GetObject` on the bucket"
            }
            false => {
                "the request was sent with no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            }
        },
        if_unreachable: "check the network, AWS_REGION, and AWS_ENDPOINT_URL if it is set",
    })
}

fn settings() -> Result<Settings> {
    let mut settings: Settings =
        env::vars_os().filter_map(|(name, value)| setting(name.to_str()?, value.to_str()?)).collect();
    if let Some(region) = settings.remove(&Key::DefaultRegion) {
        settings.entry(Key::Region).or_insert(region);
    }
    let profile = Profile::read()?;
    if !has_credentials(&settings) && is_signed(&settings) {
        settings.extend(profile.keys()?);
    }
    for (key, value) in profile.place() {
        settings.entry(key).or_insert(value);
    }
    // These go into headers and addresses, where the library panics on what does not belong.
    for key in [Key::AccessKeyId, Key::Token, Key::Region] {
        if settings.get(&key).is_some_and(|value| !is_fit_for(key, value)) {
            let name = key.as_ref().to_uppercase();
            return Err(Error::usage(format!(
                "{name} holds a space, a line break or another character that it cannot have"
            )));
        }
    }
    Ok(settings)
}

/// The library's own `from_env` would take a variable that is empty for a value.
fn setting(name: &str, value: &str) -> Option<(Key, String)> {
    let is_set = name.starts_with("AWS_") && !value.is_empty();
    Some((name.to_ascii_lowercase().parse().ok().filter(|_| is_set)?, value.to_owned()))
}

fn is_fit_for(key: Key, value: &str) -> bool {
    match key {
        Key::Region => value.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)),
        _ => value.chars().all(|c| c.is_ascii_graphic()),
    }
}

/// Whether there are credentials for which no metadata address is asked.
fn has_credentials(settings: &Settings) -> bool {
    [Key::AccessKeyId, Key::SecretAccessKey].iter().any(|key| settings.contains_key(key))
        || [Key::WebIdentityTokenFile, Key::RoleArn].iter().all(|key| settings.contains_key(key))
}

fn is_signed(settings: &Settings) -> bool {
    let skips = settings.get(&Key::SkipSignature).map(|value| value.to_ascii_lowercase());
    !matches!(skips.as_deref(), Some("1" | "true" | "on" | "yes" | "y"))
}
