//! What the embedded engines share: a file, and a connection whose calls block.
//!
//! No call runs on an async thread, and the user's interrupt ends any wait for a lock.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use futures_util::stream;
use mergeline_clients::file::located;
use mergeline_core::{
    CancellationToken, Error, Result,
    data::{Column, Row},
    sink::{Rows, SinkContext},
};
use mergeline_sql::Stop;
use tokio::sync::{mpsc, oneshot};

/// How often an interrupt is repeated.
const POLL: Duration = Duration::from_millis(10);

/// The database file's full path, and whether to open it. A session that only looks creates nothing.
pub(crate) fn database_file(path: &Path, context: &SinkContext) -> Result<(PathBuf, bool)> {
    let path = located(path, &context.folder);
    let full = std::path::absolute(&path).map_err(|error| cannot_open(&path, error))?;
    if let Some(folder) = full.parent().filter(|_| !context.only_looks) {
        std::fs::create_dir_all(folder).map_err(|error| cannot_open(&path, error))?;
    }
    let is_opened = !context.only_looks || full.exists();
    Ok((full, is_opened))
}

fn cannot_open(path: &Path, cause: std::io::Error) -> Error {
    Error::from_cause(cause).at(format!("cannot open {}", path.display()))
}

/// Where a blocking query sends its result.
pub(crate) struct Pager {
    columns: Option<oneshot::Sender<Vec<Column>>>,
    pages: mpsc::Sender<Result<Vec<Row>>>,
}

impl Pager {
    /// Sends rows, and with the first of them the columns. False once no one is listening.
    pub(crate) fn send(&mut self, columns: &[Column], rows: Vec<Row>) -> bool {
        if let Some(sender) = self.columns.take() {
            drop(sender.send(columns.to_vec()));
        }
        self.pages.blocking_send(Ok(rows)).is_ok()
    }
}

/// A connection that is used from the blocking pool, and can be interrupted from outside it.
pub(crate) struct Blocking<C> {
    connection: Arc<Mutex<C>>,
    interrupt: Arc<dyn Fn() + Send + Sync>,
    cancel: CancellationToken,
}

impl<C: Send + 'static> Blocking<C> {
    pub(crate) fn new(
        connection: C,
        interrupt: impl Fn() + Send + Sync + 'static,
        cancel: &CancellationToken,
    ) -> Self {
        Self {
            connection: Arc::new(Mutex::new(connection)),
            interrupt: Arc::new(interrupt),
            cancel: cancel.clone(),
        }
    }

    /// Runs `work`, which gets the token that it should heed while it waits for a lock, whatever `stop` says.
    pub(crate) fn run<T, W>(&self, stop: Stop, work: W) -> impl Future<Output = Result<T>> + use<C, T, W>
    where
        T: Send + 'static,
        W: FnOnce(&mut C, &CancellationToken) -> Result<T> + Send + 'static,
    {
        let (connection, interrupt) = (self.connection.clone(), self.interrupt.clone());
        let token = self.cancel.clone();
        let cancel = if stop == Stop::Never { CancellationToken::new() } else { token.clone() };
        async move {
            let mut task = tokio::task::spawn_blocking(move || {
                work(&mut connection.lock().unwrap_or_else(PoisonError::into_inner), &token)
            });
            // An interrupt that comes before the statement has started is lost, so it is repeated.
            let keep_interrupting = async {
                cancel.cancelled().await;
                loop {
                    interrupt();
                    tokio::time::sleep(POLL).await;
                }
            };
            let result = tokio::select! { result = &mut task => result, never = keep_interrupting => never };
            result
                .map_err(Error::from_cause)?
                .map_err(|error| if cancel.is_cancelled() { Error::interrupted() } else { error })
        }
    }

    /// Runs a query whose rows are read while it is still going.
    pub(crate) async fn rows(
        &self,
        work: impl FnOnce(&mut C, &CancellationToken, &mut Pager) -> Result<()> + Send + 'static,
    ) -> Result<Rows> {
        let ((columns_sender, columns), (pages, mut receiver)) = (oneshot::channel(), mpsc::channel(2));
        let mut pager = Pager { columns: Some(columns_sender), pages: pages.clone() };
        let query =
            self.run(Stop::OnInterrupt, move |connection, cancel| work(connection, cancel, &mut pager));
        tokio::spawn(async move {
            if let Err(error) = query.await {
                drop(pages.send(Err(error)).await);
            }
        });
        match columns.await {
            Ok(columns) => {
                Ok(Rows::new(columns, stream::poll_fn(move |context| receiver.poll_recv(context))))
            }
            Err(_) => receiver.recv().await.transpose().map(|_| Rows::new(Vec::new(), stream::empty())),
        }
    }
}
