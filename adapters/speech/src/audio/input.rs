//! The player's side of a stream: the bytes from its last packet on, and the samples that it has to give.

use std::{
    io::{self, Read, Seek, SeekFrom},
    mem,
    sync::mpsc::{Receiver, Sender},
};

use cos_engine::ports::speech::SAMPLES_PER_SECOND;
use parking_lot::Mutex;
use symphonia::core::io::MediaSource;

use super::{
    marks::is_closing_index,
    stream::{Pause, Report, Supply, Turn},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Halt {
    Gap,
    End,
    Abandoned,
}

pub struct Input {
    supplies: Receiver<Supply>,
    turns: Sender<Turn>,
    bytes: Vec<u8>,
    passed: usize,
    /// Of the first unread byte, among all that have come.
    pub position: u64,
    /// Why no more bytes follow these.
    pub halt: Option<Halt>,
    /// How far a reader may go without giving a packet. Beyond that it has lost its way.
    pub allowance: usize,
    samples: Vec<i16>,
    pub report: Report,
}

impl Input {
    pub fn new(supplies: Receiver<Supply>, turns: Sender<Turn>) -> Self {
        let (bytes, samples, report) = Default::default();
        Self { supplies, turns, bytes, passed: 0, position: 0, halt: None, allowance: 0, samples, report }
    }

    pub fn unread(&self) -> &[u8] {
        &self.bytes[self.passed..]
    }

    /// The position after all that has come.
    pub fn end(&self) -> u64 {
        self.position + self.unread().len() as u64
    }

    /// Waits for more bytes, and tells whether they came.
    pub fn fetch(&mut self) -> bool {
        if self.halt.is_none() {
            self.pause(Pause::Starved);
        }
        self.halt.is_none()
    }

    /// Waits until `look` can tell from the unread bytes, if it ever can.
    pub fn decide<T>(&mut self, look: impl Fn(&[u8]) -> Option<T>) -> Option<T> {
        loop {
            match look(self.unread()) {
                None if self.fetch() => {}
                found => return found,
            }
        }
    }

    /// Passes over bytes, even if not all have come.
    pub fn pass(&mut self, mut count: usize) {
        loop {
            let here = count.min(self.unread().len());
            (self.passed, self.position, count) =
                (self.passed + here, self.position + here as u64, count - here);
            if count == 0 || !self.fetch() {
                return;
            }
        }
    }

    pub fn give(&mut self, samples: Vec<i16>) {
        self.report.total += samples.len();
        self.samples.extend(samples);
        if self.samples.len() >= SAMPLES_PER_SECOND {
            self.pause(Pause::Full);
        }
    }

    pub fn pause(&mut self, pause: Pause) {
        self.report.held = if is_closing_index(self.unread()) { 0 } else { self.unread().len() };
        let is_heard = self.turns.send((pause, mem::take(&mut self.samples), self.report.clone())).is_ok();
        match is_heard.then(|| self.supplies.recv()) {
            Some(Ok(Supply::Bytes(bytes))) if bytes.is_empty() => {}
            Some(Ok(Supply::Bytes(bytes))) => {
                self.bytes.drain(..mem::take(&mut self.passed));
                self.bytes.extend(bytes);
            }
            Some(Ok(Supply::Gap)) => self.halt = Some(Halt::Gap),
            Some(Ok(Supply::End)) => self.halt = Some(Halt::End),
            _ => self.halt = Some(Halt::Abandoned),
        }
    }
}

/// The file that a reader sees: a header, and then the input.
pub struct View<'a> {
    pub input: &'a Mutex<Input>,
    pub header: Vec<u8>,
    /// The position in the input that is at `offset` in this file.
    pub start: u64,
    pub offset: u64,
    /// Without one, a read waits for more bytes.
    pub length: Option<u64>,
    pub is_seekable: bool,
    pub cursor: u64,
}

impl Read for View<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut input = self.input.lock();
        let first_held = self.offset + input.position - self.start;
        let count = if self.cursor < self.header.len() as u64 {
            (&self.header[self.cursor as usize..]).read(buffer)?
        } else if self.cursor < first_held {
            // Only filling and a video's pictures are ever sought before the last packet.
            let count =
                io::repeat(0).take((first_held - self.cursor).min(input.allowance as u64)).read(buffer)?;
            input.allowance -= count;
            count
        } else {
            let ahead = (self.cursor - first_held) as usize;
            let left = self.length.unwrap_or(first_held + input.allowance as u64).saturating_sub(self.cursor);
            while left > 0 && ahead >= input.unread().len() && input.fetch() {}
            input.unread().get(ahead..).unwrap_or_default().take(left).read(buffer)?
        };
        self.cursor += count as u64;
        Ok(count)
    }
}

impl Seek for View<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.cursor = match to {
            SeekFrom::Start(cursor) => cursor,
            SeekFrom::Current(step) => self.cursor.saturating_add_signed(step),
            SeekFrom::End(step) => self.length.unwrap_or(u64::MAX / 2).saturating_add_signed(step),
        };
        Ok(self.cursor)
    }
}

impl MediaSource for View<'_> {
    fn is_seekable(&self) -> bool {
        self.is_seekable
    }

    fn byte_len(&self) -> Option<u64> {
        self.length.filter(|_| self.is_seekable)
    }
}
