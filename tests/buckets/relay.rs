//! Stands in front of the real S3 server, and counts the downloads that pass.

use std::{
    io::{self, BufRead, BufReader, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

pub(super) struct Relay {
    pub url: String,
    downloads: Arc<AtomicUsize>,
}

impl Relay {
    pub(super) fn to(endpoint: &str) -> Self {
        let (listener, downloads) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::default());
        let relay = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            downloads: Arc::clone(&downloads),
        };
        let address = endpoint.trim_start_matches("http://").to_owned();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (server, downloads) = (TcpStream::connect(&address).unwrap(), downloads.clone());
                thread::spawn(move || pass_on(&client, &server, &downloads));
            }
        });
        relay
    }

    /// How many there were since the last call.
    pub(super) fn downloads(&self) -> usize {
        self.downloads.swap(0, Ordering::SeqCst)
    }
}

/// No request has a body, so all are made of lines.
fn pass_on(mut client: &TcpStream, mut server: &TcpStream, downloads: &AtomicUsize) -> io::Result<()> {
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    thread::scope(|scope| {
        scope.spawn(move || io::copy(&mut server, &mut client));
        for line in BufReader::new(client).lines().map_while(Result::ok) {
            downloads.fetch_add(
                usize::from(line.starts_with("GET ") && !line.contains("list-type")),
                Ordering::SeqCst,
            );
            server.write_all(format!("{line}\r\n").as_bytes())?;
        }
        server.shutdown(Shutdown::Both)
    })
}
