//! Bytes in, samples out. Only one of the owner and the player runs at a time, so the same bytes always
//! give the same samples at the same turn.

use std::{
    fs::File,
    io,
    sync::mpsc::{self, Receiver, Sender},
    thread,
    time::Duration,
};

use cos_engine::ports::speech::duration_of;
use parking_lot::Mutex;

use super::{input::Input, player::Player};

pub enum Supply {
    Bytes(Vec<u8>),
    /// An unknown number of bytes is missing.
    Gap,
    End,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pause {
    /// It has samples to give, and more to read.
    Full,
    Starved,
    Ended,
}

/// What the player has found so far.
#[derive(Clone, Default)]
pub struct Report {
    pub total: usize,
    /// Bytes that may be sound, and wait for more.
    pub held: usize,
    pub duration: Option<Duration>,
    /// Whether a header has come, so that more of its file could be played.
    pub has_track: bool,
    /// Why there is no track to play.
    pub refusal: Option<&'static str>,
    pub losses: usize,
    pub first_loss: Option<Duration>,
    pub is_cut_short: bool,
    /// Bytes that nothing could read, since the last sample.
    pub strays: usize,
    /// Those of them that are not padding.
    pub junk: usize,
}

impl Report {
    pub fn lose(&mut self) {
        self.losses += 1;
        self.first_loss.get_or_insert(duration_of(self.total));
    }
}

pub type Turn = (Pause, Vec<i16>, Report);

/// The player stops when this is dropped.
pub struct Stream {
    supplies: Sender<Supply>,
    turns: Receiver<Turn>,
    pub pause: Pause,
    pub report: Report,
}

impl Stream {
    /// `disk` has the bytes that will be supplied, for formats that cannot be read from front to back.
    pub fn start(disk: Option<File>) -> io::Result<Self> {
        let ((supplies, supplied), (reports, turns)) = (mpsc::channel(), mpsc::channel());
        let input = Mutex::new(Input::new(supplied, reports));
        thread::Builder::new().name("audio".into()).spawn(move || Player::new(&input, disk).play())?;
        let mut stream = Self { supplies, turns, pause: Pause::Full, report: Report::default() };
        stream.wait();
        Ok(stream)
    }

    /// Gives what comes next. Only a starved stream needs bytes.
    pub fn turn(&mut self, supply: Supply) -> Vec<i16> {
        match self.supplies.send(supply) {
            Ok(()) => self.wait(),
            Err(_) => self.end(),
        }
    }

    pub fn go_on(&mut self) -> Vec<i16> {
        self.turn(Supply::Bytes(Vec::new()))
    }

    fn wait(&mut self) -> Vec<i16> {
        let Ok((pause, samples, report)) = self.turns.recv() else { return self.end() };
        (self.pause, self.report) = (pause, report);
        samples
    }

    /// Whatever is given to a player that has stopped is lost.
    fn end(&mut self) -> Vec<i16> {
        self.pause = Pause::Ended;
        self.report.lose();
        Vec::new()
    }
}
