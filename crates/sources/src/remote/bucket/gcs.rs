//! A bucket of Google Cloud Storage. Its tokens come from the sink or from Google's own library, since
//! `object_store` knows neither federation nor impersonation.

use std::{fmt, sync::Arc};

use google_cloud_auth::credentials::{AccessTokenCredentials, Builder as DefaultCredentials};
use mergeline_core::{Error, Result, async_trait, sink::AccessTokens};
use object_store::{
    CredentialProvider, HeaderMap, HeaderValue,
    gcp::{GcpCredential, GoogleCloudStorageBuilder},
};
use reqwest::{Url, header::ACCEPT_ENCODING};

use super::client::{self, Bucket, client_options, reason, retries, variable};
use crate::remote::network::root_cause;

const EMULATOR: &str = "STORAGE_EMULATOR_HOST";
const SIGN_IN: &str = "run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS";

/// For an emulator, no credentials are looked for, and none are sent.
pub(in crate::remote) async fn open(name: String, of_sink: Option<Arc<dyn AccessTokens>>) -> Result<Bucket> {
    match (emulator()?, of_sink) {
        (Some(url), _) => connect(&name, Some(&url), None),
        (None, Some(tokens)) => connect(&name, None, Some(tokens)),
        (None, None) => connect(&name, None, Some(Arc::new(DefaultTokens::new()?))),
    }
}

fn connect(name: &str, endpoint: Option<&Url>, tokens: Option<Arc<dyn AccessTokens>>) -> Result<Bucket> {
    let mut builder = GoogleCloudStorageBuilder::new().with_bucket_name(name).with_retry(retries());
    builder = match tokens {
        Some(tokens) => builder.with_credentials(Arc::new(Bearer(tokens))),
        None => builder.with_bearer_token(""),
    };
    if let Some(url) = endpoint {
        builder = builder.with_base_url(url.as_str().trim_end_matches('/'));
    }
    let options = client_options(endpoint);
    // Without this, an object with `Content-Encoding: gzip` comes unpacked, at a size that is not the listed one.
    let as_stored = HeaderMap::from_iter([(ACCEPT_ENCODING, HeaderValue::from_static("gzip"))]);
    let reader = builder.clone().with_client_options(options.clone().with_default_headers(as_stored));
    Ok(Bucket {
        url: format!("gs://{name}"),
        lister: Box::new(builder.with_client_options(options).build().map_err(cannot_set_up)?),
        reader: Box::new(reader.build().map_err(cannot_set_up)?),
        if_denied: "the BigQuery sink's account, or else that of Google's default credentials, needs the role \
                    `roles/storage.objectViewer` on the bucket",
        if_unreachable: "check the network, and STORAGE_EMULATOR_HOST if it is set",
    })
}

/// Google's libraries take the address with or without `http://`.
fn emulator() -> Result<Option<Url>> {
    let Some(host) = variable(EMULATOR) else { return Ok(None) };
    let url = if host.contains("://") { host } else { format!("http://{host}") };
    client::endpoint(EMULATOR, &url).map(Some)
}

fn cannot_set_up(error: object_store::Error) -> Error {
    Error::fatal(format!("cannot set up Cloud Storage: {}", reason(&error)))
}

/// Tokens in the form that `object_store` asks for.
#[derive(Debug)]
struct Bearer(Arc<dyn AccessTokens>);

#[async_trait]
impl CredentialProvider for Bearer {
    type Credential = GcpCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<GcpCredential>> {
        match self.0.token().await {
            Ok(bearer) => Ok(Arc::new(GcpCredential { bearer })),
            Err(error) => Err(object_store::Error::Generic { store: "GCS", source: Box::new(error) }),
        }
    }
}

/// Google's default credentials. The library caches and refreshes their token.
struct DefaultTokens(AccessTokenCredentials);

impl DefaultTokens {
    /// An error from parsing credentials may quote them, so it is not passed on.
    fn new() -> Result<Self> {
        DefaultCredentials::default().build_access_token_credentials().map(Self).map_err(|_| {
            Error::fatal("Google's default credentials file is missing or not valid").with_hint(SIGN_IN)
        })
    }
}

impl fmt::Debug for DefaultTokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DefaultTokens").finish_non_exhaustive()
    }
}

#[async_trait]
impl AccessTokens for DefaultTokens {
    async fn token(&self) -> Result<String> {
        self.0.access_token().await.map(|token| token.token).map_err(|error| {
            Error::fatal(format!("cannot sign in to Google: {}", root_cause(&error))).with_hint(SIGN_IN)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::{
        io::{BufRead, BufReader, Write},
        net::TcpListener,
    };

    use mergeline_core::CancellationToken;

    use super::*;
    use crate::remote::{
        bucket::{Location, find},
        network::wait_for,
    };

    #[derive(Debug)]
    struct Fixed(Result<String>);

    #[async_trait]
    impl AccessTokens for Fixed {
        async fn token(&self) -> Result<String> {
            self.0.clone()
        }
    }

    fn list(endpoint: Url, token: Result<String>) -> Result<()> {
        let opening = async move { connect("b", Some(&endpoint), Some(Arc::new(Fixed(token)))) };
        wait_for(find(opening, Location::parse("gs", "gs://b/*")?, true), &CancellationToken::new()).map(drop)
    }

    #[test]
    fn a_token_is_sent_and_a_failure_to_get_one_keeps_its_hint() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = Url::parse(&format!("http://{}", listener.local_addr().unwrap())).unwrap();
        let error = list(endpoint.clone(), Err(Error::fatal("no token").with_hint("sign in"))).unwrap_err();
        assert_eq!((error.message(), error.hint()), ("cannot list gs://b/: no token", Some("sign in")));

        let server = std::thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n<ListBucketResult/>").unwrap();
            head
        });
        list(endpoint, Ok("of-the-sink".into())).unwrap();
        assert!(server.join().unwrap().contains(&"authorization: Bearer of-the-sink".into()));
    }
}
