//! Goes through the audio, to delete what has expired and to go on with any polish. Attachments
//! that no turn took, and old gists, go too.
//! A file whose meeting the log does not know is left alone.

use std::{sync::Arc, time::Duration};

use cos_engine::{
    driver::Folded,
    meeting::{Command, Job, Meeting},
    refusal::Error,
};

use crate::{core::Core, runtime::blocking};

const SWEEP_INTERVAL: Duration = Duration::from_secs(60 * 60);

pub async fn run(core: Arc<Core>) {
    loop {
        if let Err(cause) = sweep(&core).await {
            tracing::warn!("expired audio stays for now: {cause}");
        }
        if let Err(cause) = sweep_files(&core).await {
            tracing::warn!("expired attachments and gists stay for now: {cause}");
        }
        tokio::time::sleep(SWEEP_INTERVAL).await;
    }
}

async fn sweep_files(core: &Arc<Core>) -> Result<(), Error> {
    core.expire_attachments().await?;
    let core = core.clone();
    Ok(blocking(move || core.expire_gists()).await??)
}

async fn sweep(core: &Arc<Core>) -> Result<(), Error> {
    let shared = core.clone();
    for (id, file) in blocking(move || shared.audio.files()).await?? {
        let load = async || {
            let log = core.log.clone();
            blocking(move || Folded::<Meeting>::load(&*log, id)).await?
        };
        let mut meeting = load().await?.state;
        if !meeting.is_discarded && meeting.audio_expires().is_some_and(|time| time <= core.ports.clock.now())
        {
            core.command::<Meeting>(id, Command::ExpireAudio).await?;
            meeting = load().await?.state;
        }
        if meeting.is_owed(Job::Polish) {
            core.wake::<Meeting>(id);
        }
        if file < meeting.recording.file || meeting.is_discarded {
            core.log.durable(meeting.seq).await?;
            let shared = core.clone();
            blocking(move || shared.audio.delete(id, file)).await??;
        }
    }
    Ok(())
}
