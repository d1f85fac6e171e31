//! Keeps the server supplied while a recording goes on, and shows what it hears. It outlasts any absence.

use std::{convert::Infallible, io, time::Duration};

use anyhow::{Context, Result};
use cos_proto::v1::{self, event::Change, feed_item::Item, subscribe_request::Start};
use tokio::{sync::watch, time::timeout};

use super::{Spool, capture::Captured};
use crate::{
    client::{self, Client},
    home::Home,
    show::{Out, captions::Captions},
};

const RECONNECT_INTERVAL: Duration = Duration::from_secs(1);

pub async fn relay(home: &Home, out: Out, spool: &Spool, spooled: watch::Receiver<Captured>) -> Infallible {
    let (mut captions, mut cursor, mut complaint) = (Captions::new(out), None, None);
    loop {
        let connected = async {
            let Some(address) = home.try_pause()?.err().and_then(|holder| holder.address) else {
                return Ok(());
            };
            let client = Client::new(home, address)?;
            let meeting = spool.deliver(&client).await?;
            if complaint.take().is_some() {
                captions.remark("The server has caught up.");
            }
            tokio::select! {
                sent = send(&client, spool, &meeting, spooled.clone()) => sent,
                shown = show(&client, &meeting, &mut cursor, &mut captions) => shown,
            }
        };
        if let Err(error) = connected.await {
            let cause = if client::is_disconnect(&error) {
                "Lost the server".into()
            } else {
                client::explain(&error)
            };
            if complaint.replace(cause.clone()).is_none_or(|earlier| earlier != cause) {
                captions.remark(&format!("{cause}. The recording goes on, and is sent later."));
            }
            // After a restore the cursor is from another history.
            cursor = cursor.filter(|_| !client::has_code(&error, "foreign_cursor"));
        }
        tokio::time::sleep(RECONNECT_INTERVAL).await;
    }
}

async fn send(
    client: &Client,
    spool: &Spool,
    meeting: &v1::Meeting,
    mut spooled: watch::Receiver<Captured>,
) -> Result<()> {
    while spooled.changed().await.is_ok() {
        spool.send(client, meeting).await?;
    }
    Ok(())
}

async fn show(
    client: &Client,
    meeting: &v1::Meeting,
    cursor: &mut Option<String>,
    captions: &mut Captions,
) -> Result<()> {
    let request = v1::SubscribeRequest {
        start: cursor.clone().map(Start::Cursor),
        meeting_id: meeting.meeting_id.clone(),
        provisional: captions.shows_provisional(),
        ..Default::default()
    };
    let mut feed = client.feed().subscribe(request).await?.into_inner();
    loop {
        // A quiet feed may mean that the model is being downloaded.
        let Ok(message) = timeout(RECONNECT_INTERVAL, feed.message()).await else {
            let status = client.status().await?;
            captions.download(status.speech_downloaded_bytes, status.speech_download_bytes);
            continue;
        };
        let shown: io::Result<()> = match message?.context("the feed ended")?.item {
            Some(Item::Provisional(words)) => captions.provisional(&words),
            Some(Item::Event(event)) => {
                *cursor = Some(event.cursor);
                match event.change {
                    Some(Change::Passage(passage)) => captions.passage(&meeting.meeting_id, &passage),
                    _ if event.kind == "meeting.failed" => {
                        let request =
                            v1::GetMeetingRequest { meeting_id: event.meeting_id, ..Default::default() };
                        client
                            .meetings()
                            .get(request)
                            .await?
                            .into_inner()
                            .problems
                            .iter()
                            .for_each(|it| captions.remark(it));
                        Ok(())
                    }
                    _ => Ok(()),
                }
            }
            _ => Ok(()),
        };
        shown?;
    }
}
