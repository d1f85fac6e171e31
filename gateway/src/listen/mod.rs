//! Accepts connections on every address.

mod connection;
mod head;

use std::{io, sync::Arc, time::Duration};

use cos_actors::Runtime;
use futures::future::join_all;
use tokio::net::TcpListener;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    Reach, Upkeep,
    access::{Guesses, Seats},
    faces::Faces,
};

/// Accepting fails while the process is out of file descriptors. Trying again at once would only spin.
const ACCEPT_BACK_OFF: Duration = Duration::from_millis(100);

/// What the connections of every address share.
struct Entrance {
    reach: Reach,
    faces: Faces,
    seats: Seats,
    guesses: Arc<Guesses>,
    connections: TaskTracker,
    closing: CancellationToken,
}

/// Resolves after `closing`, once the requests under way have been answered.
pub fn serve(
    runtime: Runtime,
    upkeep: Upkeep,
    reach: Reach,
    closing: CancellationToken,
) -> io::Result<impl Future<Output = ()>> {
    let listeners = reach.listeners()?;
    let entrance = Arc::new(Entrance {
        faces: Faces::new(&runtime, upkeep, &reach)?,
        reach,
        seats: Seats::new(),
        guesses: Arc::default(),
        connections: TaskTracker::new(),
        closing,
    });
    Ok(async move {
        let accept = |listener| entrance.clone().accept(listener);
        let accepting = async {
            tokio::join!(join_all(listeners.into_iter().map(accept)), entrance.reach.follow_tailnet(accept))
        };
        entrance.closing.run_until_cancelled(accepting).await;
        entrance.connections.close();
        entrance.connections.wait().await;
    })
}

impl Entrance {
    async fn accept(self: Arc<Self>, listener: TcpListener) {
        loop {
            match listener.accept().await {
                Ok((stream, theirs)) => {
                    self.connections.spawn(self.clone().serve(stream, theirs, self.seats.take()));
                    // An evicted connection gives its descriptor back only when it runs.
                    tokio::task::yield_now().await;
                }
                Err(cause) => {
                    tracing::warn!("cannot accept a connection: {cause}");
                    tokio::time::sleep(ACCEPT_BACK_OFF).await;
                }
            }
        }
    }
}
