//! Google credentials, in the form that the client library asks for.
//!
//! An error from parsing credentials may quote them, so none is passed on, not even as a cause.

use std::{fmt, path::Path, sync::Arc};

use async_trait::async_trait;
use gcp_bigquery_client::{auth::Authenticator, error::BQError};
use google_cloud_auth::credentials::{
    AccessTokenCredentials, Builder as DefaultCredentials, CacheableResource, CredentialsProvider,
    external_account, external_account_authorized_user, impersonated, service_account, user_account,
};
use mergeline_core::{Error, Result, quoted, sink::AccessTokens};
use reqwest::header::HeaderMap;
use serde_json::Value as Json;

use super::failure::{Failure, SIGN_IN};
use crate::bigquery::config::Config;

const QUOTA_PROJECT: &str = "x-goog-user-project";

/// The source of access tokens. An emulator has none.
#[derive(Clone)]
pub(super) struct Tokens(Option<AccessTokenCredentials>);

impl Tokens {
    /// A relative `key_file` starts from `folder`.
    pub(super) fn new(config: &Config, folder: &Path) -> Result<Self> {
        if config.endpoint.is_some() {
            return Ok(Self(None));
        }
        let own = match &config.key_file {
            Some(path) => from_file(&folder.join(path))?,
            None => DefaultCredentials::default().build_access_token_credentials().map_err(|_| {
                Error::fatal("Google's default credentials file is missing or not valid").with_hint(SIGN_IN)
            })?,
        };
        let Some(account) = &config.impersonate else { return Ok(Self(Some(own))) };
        impersonated::Builder::from_source_credentials(own.into())
            .with_target_principal(account)
            .build_access_token_credentials()
            .map(|credentials| Self(Some(credentials)))
            .map_err(|error| {
                Error::usage(format!("cannot impersonate {}: {error}", quoted(account))).caused_by(error)
            })
    }

    /// A token that is valid now. The library caches and refreshes it.
    pub(super) async fn get(&self) -> Result<String, Failure> {
        let Some(credentials) = &self.0 else { return Ok("anonymous".into()) };
        let token = credentials.access_token().await;
        token.map(|token| token.token).map_err(|error| Failure::of_sign_in(error.is_transient(), error))
    }

    /// The same tokens for a source, unless they are an emulator's.
    pub(super) fn shared(&self) -> Option<Arc<dyn AccessTokens>> {
        self.0.is_some().then(|| Arc::new(self.clone()) as _)
    }

    /// The header that names the project whose quota a person's credentials use, if they have one.
    pub(super) async fn quota_header(&self) -> Result<HeaderMap, Failure> {
        let mut headers = HeaderMap::new();
        if let Some(credentials) = &self.0 {
            let all = credentials.headers(Default::default()).await;
            let all = all.map_err(|error| Failure::of_sign_in(false, error))?;
            if let CacheableResource::New { data, .. } = all
                && let Some(project) = data.get(QUOTA_PROJECT)
            {
                headers.insert(QUOTA_PROJECT, project.clone());
            }
        }
        Ok(headers)
    }
}

impl fmt::Debug for Tokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tokens").finish_non_exhaustive()
    }
}

#[async_trait]
impl AccessTokens for Tokens {
    async fn token(&self) -> Result<String> {
        Ok(self.get().await?)
    }
}

#[async_trait]
impl Authenticator for Tokens {
    async fn access_token(&self) -> Result<String, BQError> {
        self.get().await.map_err(|_| BQError::NoToken)
    }
}

/// A parser's error may quote the secret that it met, so it is not kept as the cause.
fn from_file(path: &Path) -> Result<AccessTokenCredentials> {
    let text = std::fs::read(path)
        .map_err(|error| bad_key_file(&format!("cannot be read: {error}")).caused_by(error))?;
    let json: Json = serde_json::from_slice(&text).map_err(|_| bad_key_file("is not JSON"))?;
    let credentials = match json["type"].as_str().unwrap_or_default() {
        "service_account" => service_account::Builder::new(json).build_access_token_credentials(),
        "authorized_user" => user_account::Builder::new(json).build_access_token_credentials(),
        "impersonated_service_account" => impersonated::Builder::new(json).build_access_token_credentials(),
        "external_account" => external_account::Builder::new(json).build_access_token_credentials(),
        "external_account_authorized_user" => {
            external_account_authorized_user::Builder::new(json).build_access_token_credentials()
        }
        _ => return Err(bad_key_file("has no `type` of credentials that is known")),
    };
    credentials.map_err(|_| bad_key_file("lacks a field that its `type` needs, or has a wrong one"))
}

/// Someone may have put the key itself where its path belongs, so the path is not repeated.
fn bad_key_file(problem: &str) -> Error {
    Error::usage(format!("BigQuery's `key_file` {problem}"))
        .with_hint("give the path of a service account key, or of a credentials file from gcloud")
}

#[cfg(test)]
mod tests {
    use std::{
        io::{BufRead, BufReader, Read, Write},
        net::TcpListener,
    };

    use serde_json::json;

    use super::*;

    /// The address of a server on loopback that answers one request with `reply`.
    fn serve(reply: Json) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            let mut request = BufReader::new(&stream);
            let head: Vec<String> =
                request.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
            request.read_exact(&mut vec![0; length.parse().unwrap()]).unwrap();
            write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{reply}").unwrap();
        });
        address
    }

    fn serve_token(token: &str) -> String {
        serve(json!({
            "access_token": token, "token_type": "Bearer", "expires_in": 3600,
            "issued_token_type": "urn:ietf:params:oauth:token-type:access_token",
        }))
    }

    fn tokens(key: &Json) -> Result<Tokens> {
        crate::bigquery::api::install_tls();
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("key.json"), key.to_string()).unwrap();
        let config = json!({"project": "shop", "dataset": "sales", "key_file": "key.json"});
        Tokens::new(&serde_json::from_value(config).unwrap(), folder.path())
    }

    fn person() -> Json {
        json!({
            "type": "authorized_user", "client_id": "id", "client_secret": "hunter2", "refresh_token": "r",
            "quota_project_id": "payer", "token_uri": serve_token("a-person"),
        })
    }

    #[tokio::test]
    async fn a_persons_credentials_give_a_token_and_a_quota_project() {
        let tokens = tokens(&person()).unwrap();
        assert_eq!(tokens.access_token().await.unwrap(), "a-person");
        let headers = tokens.quota_header().await.unwrap();
        assert_eq!((headers.len(), headers[QUOTA_PROJECT].to_str().unwrap()), (1, "payer"));
    }

    #[tokio::test]
    async fn an_impersonation_file_gives_the_accounts_token() {
        let iam = serve(json!({"accessToken": "a-robot", "expireTime": "2999-01-01T00:00:00Z"}));
        let key = json!({
            "type": "impersonated_service_account", "source_credentials": person(),
            "service_account_impersonation_url":
                format!("{iam}/v1/projects/-/serviceAccounts/robot:generateAccessToken"),
        });
        assert_eq!(tokens(&key).unwrap().shared().unwrap().token().await.unwrap(), "a-robot");
    }

    #[tokio::test]
    async fn a_federation_file_exchanges_its_token() {
        let mut subject = tempfile::NamedTempFile::new().unwrap();
        subject.write_all(b"from-ci").unwrap();
        let key = json!({
            "type": "external_account", "audience": "pool", "token_url": serve_token("federated"),
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "credential_source": {"file": subject.path()},
        });
        assert_eq!(tokens(&key).unwrap().get().await.unwrap(), "federated");
    }

    #[tokio::test]
    async fn a_broken_key_file_is_not_quoted() {
        for key in [json!("hunter2"), json!({"type": "service_account", "private_key": ["hunter2"]})] {
            let error = tokens(&key).err().unwrap().to_string();
            assert!(error.contains("`key_file`") && !error.contains("hunter2"), "{error}");
        }
    }
}
