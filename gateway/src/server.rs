//! The server's one thread: the actors and the gateway share it, so a request crosses no other
//! thread on its way to the log.

use std::{io, sync::Arc, thread, time::Duration};

use cos_actors::{Ports, Runtime, Settings};
use cos_engine::{log::Log, refusal::Error};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::{Reach, Upkeep, listen};

/// How long clients get to take their last answers.
const FAREWELL: Duration = Duration::from_millis(300);

#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error(transparent)]
    Core(#[from] Error),
    #[error("cannot run the server: {0}")]
    Io(#[from] io::Error),
    #[error("the server's thread crashed, which is a bug in cos")]
    Crashed,
}

pub struct Server {
    runtime: Runtime,
    stop: oneshot::Sender<Duration>,
    stopped: oneshot::Receiver<Result<(), ServerError>>,
}

impl Server {
    /// Resolves once it is ready. `ports` runs on the server's thread, where the adapters' tasks belong.
    pub async fn start(
        log: Arc<Log>,
        reach: impl Into<Reach> + Send + 'static,
        settings: Settings,
        upkeep: Upkeep,
        ports: impl FnOnce() -> Ports + Send + 'static,
    ) -> Result<Self, ServerError> {
        let ((report_ready, ready), (stop, told_to_stop), (report_end, stopped)) =
            (oneshot::channel(), oneshot::channel(), oneshot::channel());
        thread::Builder::new().name("server".into()).spawn(move || {
            let system = actix::System::new();
            let served = system.block_on(async {
                let ports = ports();
                let served = run(
                    log.clone(),
                    reach.into(),
                    settings,
                    upkeep,
                    ports.clone(),
                    report_ready,
                    told_to_stop,
                )
                .await;
                ports.tools.shut_down().await;
                served
            });
            let closed = log.close().map_err(Error::from);
            drop((system, log));
            report_end.send(served.and(closed.map_err(Into::into))).unwrap_or_default();
        })?;
        match ready.await {
            Ok(runtime) => Ok(Self { runtime, stop, stopped }),
            Err(_) => Err(stopped.await.ok().and_then(Result::err).unwrap_or(ServerError::Crashed)),
        }
    }

    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// Gives the tools that are running up to `patience` to finish, then closes the log.
    pub async fn stop(self, patience: Duration) -> Result<(), ServerError> {
        self.stop.send(patience).unwrap_or_default();
        drop(self.runtime);
        self.stopped.await.unwrap_or(Err(ServerError::Crashed))
    }
}

async fn run(
    log: Arc<Log>,
    reach: Reach,
    settings: Settings,
    upkeep: Upkeep,
    ports: Ports,
    ready: oneshot::Sender<Runtime>,
    told_to_stop: oneshot::Receiver<Duration>,
) -> Result<(), ServerError> {
    let runtime = Runtime::start(log, ports, settings).await?;
    let closing = CancellationToken::new();
    let serving = actix::spawn(listen::serve(runtime.clone(), upkeep, reach, closing.clone())?);
    if ready.send(runtime.clone()).is_ok() {
        runtime.drain(told_to_stop.await.unwrap_or_default()).await;
    }
    closing.cancel();
    match tokio::time::timeout(FAREWELL, serving).await {
        Ok(served) => served.map_err(|_| ServerError::Crashed),
        // A client that has stopped reading must not hold the exit up.
        Err(_) => Ok(()),
    }
}
