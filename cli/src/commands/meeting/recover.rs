use std::{process::ExitCode, time::Duration};

use anyhow::Result;
use clap::Args;
use cos_engine::limits;
use cos_proto::v1::{self, MeetingState};
use jiff::Timestamp;

use super::list::latest;
use crate::{
    client,
    home::Home,
    hosting::Purpose,
    recording::{Spool, await_notes, finish, follow_dictation},
    session::Session,
    show::{self, Out, meeting},
};

#[derive(Args)]
pub struct Recover {
    /// By default, every meeting whose recorder has gone or that could not be transcribed
    id: Option<String>,
    /// Make a dictation a turn, unless it has become one
    #[arg(long, requires = "id")]
    submit: bool,
}

impl Recover {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        Session::run(home, Purpose::RunTurns, out.without_questions(), async |session| {
            let mut ids = deliver_spools(session, home).await?;
            match self.id.clone() {
                Some(id) => {
                    ids.retain(|other| !other.eq_ignore_ascii_case(id.trim()));
                    ids.push(id);
                }
                None => {
                    let unsaved =
                        session.persist(async |client| latest(client, u32::MAX, true).await).await?;
                    let left =
                        unsaved.into_iter().filter(|it| needs_help(it) && !ids.contains(&it.meeting_id));
                    ids.extend(left.map(|it| it.meeting_id).collect::<Vec<_>>());
                }
            }
            if ids.is_empty() {
                aside!("There is nothing to recover.");
            }
            let mut code = ExitCode::SUCCESS;
            for meeting_id in ids {
                let request = v1::RecoverMeetingRequest { meeting_id: meeting_id.clone(), no_wait: true };
                session.persist(async |client| Ok(client.meetings().recover(request.clone()).await?)).await?;
                let recovered = match self.submit && self.id.as_ref() == Some(&meeting_id) {
                    true => {
                        finish(
                            session,
                            v1::SaveMeetingRequest { meeting_id, submit: true, ..Default::default() },
                            Duration::ZERO,
                        )
                        .await?
                    }
                    false => await_notes(session, &meeting_id, Duration::ZERO).await?,
                };
                if self.submit && !recovered.turn_id.is_empty() {
                    return follow_dictation(session, out, &recovered).await;
                }
                code = Some(meeting::report(home, out, &recovered)?)
                    .filter(|it| *it != ExitCode::SUCCESS)
                    .unwrap_or(code);
            }
            Ok(code)
        })
        .await
    }
}

/// Hands over what a `record` that was killed had not sent, and gives the meetings that have any audio.
async fn deliver_spools(session: &mut Session, home: &Home) -> Result<Vec<String>> {
    let mut ids = Vec::new();
    for spool in Spool::abandoned(home)? {
        match session.persist(async |client| spool.deliver(client).await).await {
            Ok(meeting) => ids.extend((!meeting.held.is_empty()).then_some(meeting.meeting_id)),
            Err(error) if client::has_code(&error, "forgotten_meeting") => {}
            Err(error) => return Err(error),
        }
        spool.delete()?;
    }
    Ok(ids)
}

/// One that has had a chunk just now is still being recorded.
fn needs_help(meeting: &v1::Meeting) -> bool {
    let last_chunk =
        show::timestamp(meeting.saves_at).and_then(|time| time.checked_sub(limits::IDLE_MEETING).ok());
    let is_quiet = last_chunk.is_some_and(|time| time < Timestamp::now() - limits::STRANDED_MEETING);
    is_quiet || meeting.state() != MeetingState::Open
}
