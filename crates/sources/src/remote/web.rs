//! One file at an `https://` URL.
//!
//! Its query string and its user and password are secrets, as are those of a redirect. The client's errors
//! quote URLs at any depth, so none is kept as a cause.

use std::io::Write;

use mergeline_core::{Error, Result};
use reqwest::{
    Client, Response, StatusCode, Url,
    header::{ACCEPT_RANGES, CONTENT_RANGE, ETAG, HeaderValue, IF_RANGE, RANGE},
};

use super::network::{SILENCE, USER_AGENT, pause, root_cause};
use crate::{
    cursor::{Cursor, cannot_copy},
    input::Input,
};

const RETRIES: u32 = 5;

pub(super) fn parse(text: &str) -> Result<Url> {
    Url::parse(text).map_err(|error| Error::usage(format!("the URL is not valid: {error}")).caused_by(error))
}

/// Copies the file to a temporary one.
pub(super) async fn download(url: Url) -> Result<Input> {
    let name = format!("{}{}", url.origin().ascii_serialization(), url.path());
    let client = Client::builder()
        .user_agent(USER_AGENT)
        .connect_timeout(SILENCE)
        .read_timeout(SILENCE)
        .https_only(url.scheme() == "https")
        // That header would tell the host of a redirect the query string.
        .referer(false)
        .build()
        .map_err(|error| Error::fatal(format!("cannot set up HTTPS: {}", root_cause(&error))))?;
    let mut transfer = Transfer { client, url, name, partial: None };
    let mut failures = 0;
    loop {
        match transfer.attempt().await {
            Ok(copy) => return Ok(Input::download(copy, transfer.name)),
            Err(Failure::Passing(error)) if failures < RETRIES => {
                tracing::info!("{}; trying again", error.message());
                pause(failures).await;
                failures += 1;
            }
            Err(Failure::Passing(error) | Failure::Lasting(error)) => return Err(error),
        }
    }
}

enum Failure {
    /// Another try may succeed.
    Passing(Error),
    Lasting(Error),
}

struct Transfer {
    client: Client,
    url: Url,
    /// The URL without its secrets.
    name: String,
    /// What a broken attempt had copied, if the server can send the rest.
    partial: Option<Partial>,
}

struct Partial {
    file: std::fs::File,
    length: u64,
    /// The ETag by which the server can tell whether the rest belongs to these bytes.
    tag: Option<HeaderValue>,
}

impl Transfer {
    async fn attempt(&mut self) -> Result<Cursor, Failure> {
        let (mut response, mut copy) = self.request().await?;
        loop {
            match response.chunk().await {
                Ok(Some(bytes)) => {
                    copy.file
                        .write_all(&bytes)
                        .map_err(|error| Failure::Lasting(cannot_copy(&self.name, error)))?;
                    copy.length += bytes.len() as u64;
                }
                Ok(None) => return Ok(Cursor::new(copy.file, copy.length)),
                Err(error) => {
                    self.partial = Some(copy);
                    return Err(self.broken(error));
                }
            }
        }
    }

    /// Asks for the rest of the file or for all of it. Gives the answer, and the copy to which its body adds.
    async fn request(&mut self) -> Result<(Response, Partial), Failure> {
        let mut request = self.client.get(self.url.clone());
        if let Some(Partial { length, tag: Some(tag), .. }) = &self.partial {
            request = request.header(RANGE, format!("bytes={length}-")).header(IF_RANGE, tag);
        }
        let response = request.send().await.map_err(|error| self.broken(error))?;
        if response.status() == StatusCode::OK {
            let file =
                tempfile::tempfile().map_err(|error| Failure::Lasting(cannot_copy(&self.name, error)))?;
            let copy = Partial { file, length: 0, tag: tag_to_resume_by(&response) };
            return Ok((response, copy));
        }
        match self.partial.take() {
            Some(copy) if is_rest_of(&copy, &response) => Ok((response, copy)),
            Some(Partial { tag: Some(_), .. }) => {
                Err(Failure::Passing(self.error("the server did not send the rest")))
            }
            _ => Err(self.refused(response.status())),
        }
    }

    fn broken(&self, error: reqwest::Error) -> Failure {
        let is_lasting = error.is_redirect() || error.is_builder();
        let failure = self.error(&root_cause(&error.without_url()));
        match is_lasting {
            true => {
                Failure::Lasting(failure.with_hint("a URL may redirect 10 times, and not from https to http"))
            }
            false => Failure::Passing(failure.with_hint("check the URL and the network")),
        }
    }

    fn refused(&self, status: StatusCode) -> Failure {
        let error = self.error(&format!("the server answered {status}"));
        match status.as_u16() {
            408 | 429 | 500.. => Failure::Passing(error.with_hint("try again later")),
            400 | 401 | 403 => {
                Failure::Lasting(error.with_hint("check the URL; if it is signed, it may have expired"))
            }
            _ => Failure::Lasting(error.with_hint("check the URL; it names one file, and takes no glob")),
        }
    }

    fn error(&self, reason: &str) -> Error {
        Error::fatal(format!("cannot download {}: {reason}", self.name))
    }
}

/// A weak ETag does not promise the same bytes.
fn tag_to_resume_by(response: &Response) -> Option<HeaderValue> {
    let takes_ranges = response.headers().get(ACCEPT_RANGES).is_some_and(|unit| unit == "bytes");
    response.headers().get(ETAG).filter(|tag| takes_ranges && !tag.as_bytes().starts_with(b"W/")).cloned()
}

fn is_rest_of(copy: &Partial, response: &Response) -> bool {
    let (headers, start) = (response.headers(), copy.length);
    let end = start.saturating_add(response.content_length().unwrap_or(0));
    let rest = format!("bytes {start}-{}/{end}", end.saturating_sub(1));
    response.status() == StatusCode::PARTIAL_CONTENT
        && copy.tag.is_some()
        && headers.get(ETAG) == copy.tag.as_ref()
        && headers.get(CONTENT_RANGE).is_some_and(|range| *range == rest)
}
