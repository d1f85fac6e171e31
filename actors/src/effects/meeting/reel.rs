//! Feeds a meeting's stored chunks to a tape, off the actors' thread.

use cos_engine::{
    journal::Journal,
    log::LogError,
    meeting::{Held, Stretch, Tape, Window},
    ports::speech::{Recogniser, SpeechError},
};
use tokio::task::spawn_blocking;

use super::{Chore, Stop};

const CHUNKS_PER_LOOK: usize = 64;

/// It keeps its place between windows, so a sliced file is decoded once and not once for each.
pub(super) struct Reel<'a> {
    chore: &'a Chore,
    tape: Option<Tape>,
}

pub(super) type Cut = fn(&dyn Recogniser, &[i16]) -> Option<usize>;

impl<'a> Reel<'a> {
    pub fn new(chore: &'a Chore) -> Self {
        Self { chore, tape: None }
    }

    /// The stretch's first window.
    pub async fn window(&mut self, stretch: Stretch, cut: Cut) -> Result<Window, Stop> {
        let chore = self.chore;
        let start = chore.look(move |it| Some(it.recording.start_of_file(stretch.from.chunk()))).await?;
        let kept = self.tape.take().and_then(|mut tape| tape.wind_to(stretch.from, start).then_some(tape));
        let mut tape = kept.unwrap_or_else(|| Tape::new(chore.ports.codecs.decoder(), start, stretch.from));
        loop {
            let wanted = tape.next_chunk()..stretch.to.edge;
            let chunks = chore.look(move |it| {
                let held = it.recording.range(wanted.clone()).take(CHUNKS_PER_LOOK);
                Some(held.map(|(number, held)| (number, held.clone())).collect::<Vec<_>>())
            });
            let (chunks, chore) = (chunks.await?, chore.clone());
            let played = spawn_blocking(move || {
                load(&chore, &mut tape, stretch, &chunks)?;
                let is_loaded = tape.is_loaded(stretch) || chunks.is_empty();
                let window =
                    is_loaded.then(|| tape.window(stretch, |samples| cut(&*chore.ports.recogniser, samples)));
                Ok::<_, LogError>((tape, window))
            });
            let window;
            (tape, window) = played.await.map_err(|_| Stop::crashed())??;
            if let Some(window) = window {
                self.tape = Some(tape);
                return Ok(window);
            }
        }
    }
}

fn load(chore: &Chore, tape: &mut Tape, stretch: Stretch, chunks: &[(u32, Held)]) -> Result<(), LogError> {
    let core = &chore.core;
    for (number, held) in chunks {
        if tape.is_loaded(stretch) {
            break;
        }
        let bytes = core.audio.read(chore.id, *number, held.chunk.place, core.log.sealing().0)?;
        let lost = || SpeechError("their file in audio/ is damaged or gone; a backup may have it".into());
        tape.load(*number, held, bytes.ok_or_else(lost));
    }
    Ok(())
}
