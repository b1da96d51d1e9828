//! A server on loopback that plays S3, Cloud Storage and a web site. It notes each request, and can fail.
//!
//! It has one bucket, `b`, so the object `in/a.csv` is also the web page `/b/in/a.csv`.

use std::{
    collections::{BTreeMap, VecDeque},
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::{Arc, Mutex, MutexGuard},
    thread,
};

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use url::Url;

/// How many objects a page of a listing has.
const PAGE: usize = 3;
/// The key under which a fault is meant for a listing.
pub(super) const LISTING: &str = "";

pub(super) struct Server {
    pub url: String,
    state: Arc<Mutex<State>>,
}

pub(super) enum Fault {
    /// Answers with this status, and quotes the request as S3 does.
    Status(u16),
    /// Hangs up in the middle of the body.
    Cut,
    /// Sends half of the body, and then nothing until the client hangs up.
    Stall,
    /// Replaces the object before it answers.
    Replace(String),
    Redirect(String),
}

#[derive(Default)]
struct State {
    /// The bytes and the ETag of each key.
    objects: BTreeMap<String, (Vec<u8>, String)>,
    uploads: usize,
    faults: BTreeMap<String, VecDeque<Fault>>,
    requests: Vec<Request>,
}

#[derive(Debug, Clone)]
pub(super) struct Request {
    pub method: String,
    pub key: String,
    pub query: BTreeMap<String, String>,
    pub headers: BTreeMap<String, String>,
}

struct Reply {
    status: u16,
    headers: String,
    body: Vec<u8>,
}

impl Server {
    pub(super) fn start() -> Self {
        Self::listen(None)
    }

    pub(super) fn listen(tls: Option<Arc<ServerConfig>>) -> Self {
        let (listener, state) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::default());
        let scheme = if tls.is_some() { "https" } else { "http" };
        let server =
            Self { url: format!("{scheme}://{}", listener.local_addr().unwrap()), state: Arc::clone(&state) };
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (state, tls) = (state.clone(), tls.clone());
                thread::spawn(move || match tls {
                    Some(tls) => serve(StreamOwned::new(ServerConnection::new(tls).unwrap(), stream), &state),
                    None => serve(stream, &state),
                });
            }
        });
        server
    }

    /// Each upload gets a new ETag, even of the same bytes.
    pub(super) fn put(&self, key: &str, bytes: impl Into<Vec<u8>>) -> &Self {
        self.state().put(key, bytes.into());
        self
    }

    /// Has the next requests for `key` meet `faults`, one each.
    pub(super) fn fail(&self, key: &str, faults: impl IntoIterator<Item = Fault>) -> &Self {
        self.state().faults.entry(key.into()).or_default().extend(faults);
        self
    }

    /// The requests since the last call.
    pub(super) fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.state().requests)
    }

    /// The keys that those requests downloaded, sorted.
    pub(super) fn downloads(&self) -> String {
        let downloads =
            self.requests().into_iter().filter(|request| request.method == "GET" && request.key != LISTING);
        let mut keys: Vec<String> = downloads.map(|request| request.key).collect();
        keys.sort();
        keys.join(" ")
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

fn serve(mut stream: impl Read + Write, state: &Mutex<State>) -> io::Result<()> {
    let request = Request::read(&mut stream)?;
    let (Reply { status, headers, body }, fault) = state.lock().unwrap().answer(&request);
    write!(
        stream,
        "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n{headers}\r\n",
        body.len()
    )?;
    match fault {
        _ if request.method == "HEAD" => {}
        Some(Fault::Cut | Fault::Stall) => stream.write_all(&body[..body.len() / 2])?,
        _ => stream.write_all(&body)?,
    }
    stream.flush()?;
    if let Some(Fault::Stall) = fault {
        io::copy(&mut stream, &mut io::sink())?;
    }
    Ok(())
}

impl Request {
    fn read(stream: impl Read) -> io::Result<Self> {
        let mut lines = BufReader::new(stream).lines();
        let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)??;
        let words: Vec<&str> = first.split(' ').collect();
        let url = Url::parse(&format!("http://host{}", words[1])).unwrap();
        let path = url.path().replace('+', "%2B").replace('=', "%3D");
        let (path, _) = url::form_urlencoded::parse(path.as_bytes()).next().unwrap();
        let headers = lines.map_while(|line| {
            line.ok()?.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        });
        Ok(Self {
            method: words[0].into(),
            key: path.strip_prefix("/b/").unwrap_or(LISTING).into(),
            query: url.query_pairs().into_owned().collect(),
            headers: headers.collect(),
        })
    }
}

impl State {
    fn put(&mut self, key: &str, bytes: Vec<u8>) {
        self.uploads += 1;
        self.objects.insert(key.into(), (bytes, format!("\"{}\"", self.uploads)));
    }

    fn answer(&mut self, request: &Request) -> (Reply, Option<Fault>) {
        self.requests.push(request.clone());
        let fault = self.faults.get_mut(&request.key).and_then(VecDeque::pop_front);
        if let Some(Fault::Replace(text)) = &fault {
            self.put(&request.key, text.clone().into());
        }
        let reply = match &fault {
            Some(Fault::Status(status)) => refusal(*status, request),
            Some(Fault::Redirect(to)) => {
                Reply { headers: format!("location: {to}\r\n"), ..refusal(302, request) }
            }
            _ if request.key == LISTING => self.listing(&request.query),
            _ => self.object(request),
        };
        (reply, fault)
    }

    fn listing(&self, query: &BTreeMap<String, String>) -> Reply {
        let [prefix, after] =
            ["prefix", "continuation-token"].map(|name| query.get(name).map_or("", String::as_str));
        let listed = self.objects.iter().filter(|(key, _)| {
            let rest = key.strip_prefix(prefix).filter(|_| key.as_str() > after);
            rest.is_some_and(|rest| !(query.contains_key("delimiter") && rest.contains('/')))
        });
        let mut xml = String::new();
        for (at, (key, (bytes, tag))) in listed.take(PAGE).enumerate() {
            xml += &format!(
                "<Contents><Key>{key}</Key><Size>{}</Size><ETag>{tag}</ETag>\
                 <LastModified>2025-03-01T00:00:00Z</LastModified></Contents>",
                bytes.len()
            );
            if at + 1 == PAGE {
                xml += &format!("<NextContinuationToken>{key}</NextContinuationToken>");
            }
        }
        Reply {
            status: 200,
            headers: String::new(),
            body: format!("<ListBucketResult>{xml}</ListBucketResult>").into(),
        }
    }

    fn object(&self, request: &Request) -> Reply {
        let Some((bytes, tag)) = self.objects.get(&request.key) else { return refusal(404, request) };
        let [if_match, if_range] =
            ["if-match", "if-range"].map(|name| request.headers.get(name).is_none_or(|wanted| wanted == tag));
        if !if_match {
            return refusal(412, request);
        }
        let headers = format!(
            "etag: {tag}\r\naccept-ranges: bytes\r\nlast-modified: Sat, 01 Mar 2025 00:00:00 GMT\r\n"
        );
        let Some(range) = request.headers.get("range").filter(|_| if_range) else {
            return Reply { status: 200, headers, body: bytes.clone() };
        };
        let start: usize = range["bytes=".len()..].split('-').next().unwrap().parse().unwrap();
        let headers =
            format!("{headers}content-range: bytes {start}-{}/{}\r\n", bytes.len() - 1, bytes.len());
        Reply { status: 206, headers, body: bytes[start..].to_vec() }
    }
}

fn refusal(status: u16, request: &Request) -> Reply {
    let body = format!("<Error><Code>Refused</Code><CanonicalRequest>{request:?}</CanonicalRequest></Error>");
    Reply { status, headers: String::new(), body: body.into() }
}
