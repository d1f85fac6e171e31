//! A turn as it happens, at a terminal.

use std::{
    collections::HashSet,
    io::{self, Write},
    sync::Once,
    time::Duration,
};

use cos_proto::v1::{self, CallStatus, event::Change, feed_item::Item};
use indicatif::ProgressBar;
use tokio::time::{Instant, sleep_until};

use super::{progress::download_bar, safe, turn, view};

const MODEL_POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Live {
    last_event: Option<(String, u64)>,
    /// The bytes of the current round's text that are on the screen.
    shown: usize,
    is_mid_line: bool,
    has_round: bool,
    /// The receipts of lanes that are on the screen.
    told: HashSet<(String, i32)>,
    has_model: bool,
    next_poll: Option<Instant>,
    download: Option<ProgressBar>,
}

impl Live {
    pub fn cursor(&self) -> Option<String> {
        self.last_event.clone().map(|(cursor, _)| cursor)
    }

    pub fn seq(&self) -> u64 {
        self.last_event.as_ref().map_or(0, |(_, seq)| *seq)
    }

    pub fn is_waiting_for_model(&self) -> bool {
        !self.has_model
    }

    /// Resolves when it is time to ask how the model is coming along.
    pub fn tick(&self) -> impl Future<Output = ()> + use<> {
        sleep_until(self.next_poll.unwrap_or_else(Instant::now))
    }

    pub fn show_model(&mut self, model: v1::Model) {
        static NOTICE: Once = Once::new();
        self.next_poll = Some(Instant::now() + MODEL_POLL_INTERVAL);
        self.has_model = self.has_round;
        if model.download_bytes > 0 {
            let bar = self.download.get_or_insert_with(download_bar);
            bar.set_length(model.download_bytes);
            bar.set_position(model.downloaded_bytes);
        } else {
            self.end_download();
        }
        if !model.notice.is_empty() {
            NOTICE.call_once(|| aside!("{}\n", safe::text(&model.notice)));
        }
    }

    pub fn show(&mut self, item: v1::FeedItem) -> io::Result<()> {
        let event = match item.item {
            Some(Item::Event(event)) => event,
            Some(Item::Delta(delta)) => return self.write(delta.offset as usize, &delta.text),
            Some(Item::Provisional(_)) | None => return Ok(()),
        };
        self.last_event = Some((event.cursor, event.seq));
        match event.change {
            Some(Change::RoundStarted(_)) => (self.shown, self.has_round, self.next_poll) = (0, true, None),
            Some(Change::RoundFinished(round)) => {
                self.write(0, &round.text)?;
                self.pause()?;
                let invalid = round.calls.iter().filter(|call| call.status() == CallStatus::Invalid);
                invalid.for_each(|call| aside!("{}", turn::receipt(call)));
            }
            // cos adds to a schedule's reply what it could not see, and that it is late.
            Some(Change::TurnEnded(ref turn))
                if let Some(rest) =
                    turn.reply.get(self.shown..).filter(|_| turn.origin() == v1::Origin::Schedule) =>
            {
                self.write(self.shown, rest.strip_prefix('\n').unwrap_or(rest))?;
            }
            Some(Change::RoundFailed(_)) if self.shown > 0 => {
                self.pause()?;
                aside!("[That answer broke off, so disregard it.]");
                self.shown = 0;
            }
            Some(Change::CallChanged(call))
                if !matches!(call.status(), CallStatus::Pending | CallStatus::Waiting) =>
            {
                aside!("{}", turn::receipt(&call));
            }
            Some(Change::TurnChanged(turn)) => {
                for call in turn.receipts.iter().filter(|call| !call.lane.is_empty()) {
                    let is_settled = !matches!(call.status(), CallStatus::Pending | CallStatus::Waiting);
                    if is_settled && self.told.insert((call.call_id.clone(), call.status)) {
                        aside!("{}", turn::receipt(call));
                    }
                }
            }
            Some(Change::ViewChanged(changed)) if let Some(text) = view::text(&changed) => {
                self.pause()?;
                writeln!(io::stdout(), "{text}")?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Leaves the screen ready for something else to be written.
    pub fn pause(&mut self) -> io::Result<()> {
        self.end_download();
        if std::mem::take(&mut self.is_mid_line) { writeln!(io::stdout()) } else { Ok(()) }
    }

    /// Writes what is new of a piece that starts at `offset` of the round's text.
    fn write(&mut self, offset: usize, piece: &str) -> io::Result<()> {
        let Some(new) = piece.get(self.shown.saturating_sub(offset)..).filter(|new| !new.is_empty()) else {
            return Ok(());
        };
        self.end_download();
        (self.shown, self.is_mid_line) = (offset + piece.len(), !new.ends_with('\n'));
        let mut screen = io::stdout();
        screen.write_all(safe::text(new).as_bytes())?;
        screen.flush()
    }

    fn end_download(&mut self) {
        self.download.take().inspect(ProgressBar::finish_and_clear);
    }
}
