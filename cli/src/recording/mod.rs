//! The reference client of meetings: every chunk goes to a spool on disk first, and leaves it once the
//! server has acknowledged it.

mod capture;
mod relay;
mod spool;

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
    time::Duration,
};

use anyhow::Result;
use cos_engine::ports::model::Download;
use cos_proto::v1::{self, MeetingState};

pub use self::{
    capture::{Capture, Inputs},
    relay::relay,
    spool::{About, Spool},
};
use crate::{
    client::Client,
    follow::follow,
    session::Session,
    show::{Out, progress::Listening},
};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

pub fn holds(meeting: &v1::Meeting, chunk: u32) -> bool {
    meeting.held.iter().any(|range| (range.first..=range.last).contains(&chunk))
}

/// Saves a meeting of this length, and waits for its transcript and its notes.
pub async fn finish(
    session: &mut Session,
    save: v1::SaveMeetingRequest,
    length: Duration,
) -> Result<v1::Meeting> {
    let save = v1::SaveMeetingRequest { no_wait: true, ..save };
    session.persist(async |client| Ok(client.meetings().save(save.clone()).await?)).await?;
    await_notes(session, &save.meeting_id, length).await
}

/// A length of zero is unknown.
pub async fn await_notes(session: &mut Session, meeting_id: &str, length: Duration) -> Result<v1::Meeting> {
    let request = v1::GetMeetingRequest { meeting_id: meeting_id.into(), with_text: true, wait: true };
    session
        .persist(async |client| {
            let mut meetings = client.meetings();
            tokio::select! {
                done = meetings.get(request.clone()) => Ok(done?.into_inner()),
                Err(error) = show_progress(client, meeting_id, length) => Err(error),
            }
        })
        .await
}

pub async fn follow_dictation(session: &mut Session, out: Out, dictation: &v1::Meeting) -> Result<ExitCode> {
    let turn = session.persist(async |client| Ok(client.turn(&dictation.turn_id, false).await?)).await?;
    follow(session, out, turn).await
}

async fn show_progress(client: &Client, meeting_id: &str, length: Duration) -> Result<()> {
    let mut shown = Listening::new(Some(length).filter(|length| !length.is_zero()));
    while io::stderr().is_terminal() {
        let request = v1::GetMeetingRequest { meeting_id: meeting_id.into(), ..Default::default() };
        let (meeting, status) = (client.meetings().get(request).await?.into_inner(), client.status().await?);
        match (status.speech_download_bytes, meeting.state()) {
            (0, MeetingState::Saved) => shown.show_taking_notes(),
            (0, _) => shown.show_heard(Duration::from_millis(meeting.duration_ms.into())),
            (total_bytes, _) => shown
                .show_download(Some(Download { done_bytes: status.speech_downloaded_bytes, total_bytes })),
        }
        tokio::time::sleep(PROGRESS_INTERVAL).await;
    }
    Ok(())
}
