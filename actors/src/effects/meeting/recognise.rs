//! The three lanes: provisional words, the committed transcript, and the polish.

use std::{future::pending, sync::Arc};

use cos_engine::{
    ids::Seq,
    meeting::{
        Command, Hearing, Line, Stretch, Window, Words,
        speakers::{self, Cast},
    },
    ports::speech::{Lane, Voiceprinter},
};
use tokio::sync::watch;

use super::{Chore, Stop, reel::Reel};
use crate::captions::Caption;

/// The audio after the last passage, with the newest record behind it and the time at which it begins.
type OpenEnd = Option<Arc<(Window, Seq, u32)>>;

impl Chore {
    pub(super) async fn recognise(&self) -> Result<(), Stop> {
        let (open_end, open_ends) = watch::channel(None);
        tokio::select! {
            stopped = self.commit(open_end) => stopped,
            () = self.caption(open_ends) => Ok(()),
        }
    }

    pub(super) async fn polish(&self) -> Result<(), Stop> {
        if !self.ports.recogniser.has_lane(Lane::Polish) {
            return self.report(Command::SkipPolish).await;
        }
        let mut reel = Reel::new(self);
        loop {
            let (rough, words) = self.look(|it| it.transcript.first_unpolished().cloned()).await?;
            let window = reel
                .window(Stretch { from: rough.from, to: rough.to, is_closed: true, goes_on: true }, |_, _| {
                    None
                })
                .await?;
            let is_whole = window.samples.len() * 100 >= rough.samples as usize * 95;
            let (model, lines) = match self.hear(Lane::Polish, &window).await? {
                (model, lines) if is_whole && !lines.is_empty() => (model, lines),
                // Words that were heard once are not given up for none.
                _ => (rough.model, words.lines),
            };
            self.report(Command::Polished { from: rough.from, model, lines }).await?;
        }
    }

    async fn commit(&self, open_end: watch::Sender<OpenEnd>) -> Result<(), Stop> {
        let (mut reel, mut too_short) = (Reel::new(self), None);
        loop {
            let stretch =
                self.look(move |it| it.stretch().filter(|stretch| Some(*stretch) != too_short)).await?;
            let window = reel.window(stretch, |recogniser, samples| recogniser.cut(samples)).await?;
            let Some(to) = window.to else {
                too_short = Some(stretch);
                if self.core.captions.are_wanted() {
                    let (seq, start_ms) =
                        self.look(move |it| Some((it.seq, it.transcript.start_ms(stretch.from)))).await?;
                    open_end.send_replace(Some(Arc::new((window, seq, start_ms))));
                }
                continue;
            };
            too_short = None;
            open_end.send_replace(None);
            let (model, lines) = self.hear(Lane::Committed, &window).await?;
            let mut words = Words { lines, new_voices: Vec::new(), flaw: window.flaw.clone() };
            if let Some(voiceprinter) = &self.ports.voiceprinter {
                self.tell_voices_apart(&**voiceprinter, &window, &mut words).await?;
            }
            let (from, is_last, samples) = (window.from, window.is_last, window.samples.len() as u32);
            self.core.captions.withdraw(self.id);
            self.report(Command::Recognised(Hearing { from, to, is_last, samples, model, words })).await?;
        }
    }

    /// An open end is heard out even if more audio comes meanwhile, or a slow machine would never show one.
    async fn caption(&self, mut open_ends: watch::Receiver<OpenEnd>) {
        let _shown = self.core.captions.until_dropped(self.id);
        if !self.ports.recogniser.has_lane(Lane::Provisional) {
            return pending().await;
        }
        let mut commits = open_ends.clone();
        while open_ends.changed().await.is_ok() {
            let Some(open_end) = open_ends.borrow_and_update().clone() else { continue };
            let (window, after, start_ms) = &*open_end;
            let is_overtaken = |now: &OpenEnd| now.as_ref().is_none_or(|it| it.0.from != window.from);
            let heard = tokio::select! {
                biased;
                _ = commits.wait_for(is_overtaken) => continue,
                heard = self.hear(Lane::Provisional, window) => heard,
            };
            match heard {
                Ok((_, lines)) => {
                    let lines = Words { lines, ..Words::default() }.lines_from(*start_ms).collect();
                    self.core.captions.show(Caption { meeting: self.id, after: *after, lines });
                }
                // The transcript does not depend on them.
                Err(_) => tracing::warn!(meeting = %self.id, "provisional words could not be had"),
            }
        }
    }

    async fn hear(&self, lane: Lane, window: &Window) -> Result<(Option<String>, Vec<Line>), Stop> {
        if window.samples.is_empty() {
            return Ok((None, Vec::new()));
        }
        let heard = self.ports.recogniser.recognise(lane, window.samples.clone()).await?;
        Ok((Some(heard.model), speakers::lines(window, heard.phrases, &self.core.settings.redactor)))
    }

    /// A model that fails leaves the lines without speakers, and says why in the status.
    async fn tell_voices_apart(
        &self,
        voiceprinter: &dyn Voiceprinter,
        window: &Window,
        words: &mut Words,
    ) -> Result<(), Stop> {
        let (kind, heard) = self.look(|it| Some((it.kind(), it.voices.clone()))).await?;
        if kind == cos_engine::meeting::Kind::Dictation
            || words.lines.iter().all(|line| line.speaker.is_some())
        {
            return Ok(());
        }
        let (known, mut last) = (heard.len(), None);
        let mut cast = Cast { enrolled: self.core.enrolled()?, heard, threshold: voiceprinter.threshold() };
        for line in words.lines.iter_mut().filter(|line| line.speaker.is_none()) {
            let speech = window.samples.get(speakers::samples_of(line)).unwrap_or_default();
            let Ok(print) = voiceprinter.print(speech.into()).await else { break };
            // A line too short to tell most likely goes on from the one before.
            last = print.map(|print| cast.name(print)).or(last);
            line.speaker.clone_from(&last);
        }
        words.new_voices = cast.heard.split_off(known);
        Ok(())
    }
}
