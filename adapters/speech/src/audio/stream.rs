//! Bytes in, samples out, through any number of files that follow each other.

use std::time::Duration;

use super::{
    containers::{self, Beginning, Container, Input, Step},
    sound::Sound,
};
use crate::limits::STRAY_BYTES;

pub struct Stream {
    container: Box<dyn Container>,
    /// The container was chosen for the very next bytes, so choosing again would go round in circles.
    is_just_chosen: bool,
    buffer: Vec<u8>,
    read: usize,
    /// Of the next byte, in the current file.
    position: u64,
    /// Bytes to pass over that have not come yet.
    passing: u64,
    is_from_disk: bool,
    /// Bytes that nothing could read, since the last sample.
    pub strays: usize,
    /// Those of them that are not padding.
    pub junk: usize,
    pub sound: Sound,
}

impl Stream {
    pub fn of_chunks() -> Self {
        Self::new(containers::headerless(), false)
    }

    pub fn of_file(container: Box<dyn Container>) -> Self {
        Self::new(container, true)
    }

    fn new(container: Box<dyn Container>, is_from_disk: bool) -> Self {
        let (buffer, sound) = (Vec::new(), Sound::default());
        Self {
            container,
            is_just_chosen: false,
            buffer,
            read: 0,
            position: 0,
            passing: 0,
            is_from_disk,
            strays: 0,
            junk: 0,
            sound,
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.buffer.drain(..self.read);
        self.read = 0;
        self.buffer.extend_from_slice(bytes);
        self.advance(0);
    }

    pub fn unread(&self) -> &[u8] {
        &self.buffer[self.read..]
    }

    /// Decodes until `enough` samples are ready, which it tells, or until it needs more bytes.
    pub fn run(&mut self, enough: usize) -> bool {
        while self.sound.ready() < enough {
            if self.step().is_none() {
                return false;
            }
        }
        true
    }

    /// As [`Self::run`], when no more bytes will come: whatever waits for them is damage, with perhaps
    /// sound behind it.
    pub fn run_out(&mut self, enough: usize) -> bool {
        while !self.run(enough) {
            if self.unread().is_empty() {
                self.sound.close();
                return false;
            }
            self.stray();
        }
        true
    }

    /// Whether the file would be cut short if it ended here.
    pub fn expects_more(&self) -> bool {
        let is_within = self.passing > 0 || self.unread().iter().any(|byte| *byte != 0);
        self.sound.is_open() && (is_within || self.container.expects_more())
    }

    pub fn skip(&mut self) {
        (self.read, self.passing, self.strays, self.junk) = (self.buffer.len(), 0, 0, 0);
        self.sound.end_at(None);
        self.container.skip();
    }

    pub fn duration(&self, file_bytes: u64, tail: &[u8]) -> Option<Duration> {
        self.container.duration(file_bytes, tail)
    }

    fn step(&mut self) -> Option<()> {
        if self.passing > 0 {
            return None;
        }
        let (bytes, before) = (&self.buffer[self.read..], self.sound.total());
        let input = Input { bytes, position: self.position, is_from_disk: self.is_from_disk };
        match self.container.read(input, &mut self.sound)? {
            Step::Take(count) => self.advance(count),
            Step::Stray => self.look_for_a_file()?,
        }
        if self.sound.total() > before {
            if self.junk > STRAY_BYTES || self.strays > 0 && before > 0 {
                self.sound.lose();
            }
            (self.strays, self.junk) = (0, 0);
        }
        Some(())
    }

    fn look_for_a_file(&mut self) -> Option<()> {
        match containers::beginning(self.unread())? {
            Beginning::File(container) if !self.is_just_chosen => {
                self.begin(container);
                self.is_just_chosen = true;
            }
            Beginning::Tag(length) => {
                self.begin(containers::headerless());
                self.advance(length);
            }
            _ if self.strays == 0 && containers::is_closing_tag(self.unread())? => {
                self.advance(containers::CLOSING_TAG_BYTES);
            }
            _ => self.stray(),
        }
        Some(())
    }

    fn begin(&mut self, container: Box<dyn Container>) {
        if self.sound.is_open() && self.container.expects_more() {
            self.sound.lose();
        }
        (self.container, self.position) = (container, 0);
        self.sound.abandon();
    }

    fn stray(&mut self) {
        self.strays += 1;
        self.junk += usize::from(self.unread().first() != Some(&0));
        self.container.stumble();
        self.advance(1);
    }

    fn advance(&mut self, count: u64) {
        self.is_just_chosen &= count == 0;
        self.position = self.position.saturating_add(count);
        self.passing = self.passing.saturating_add(count);
        let here = self.passing.min(self.unread().len() as u64);
        self.read += here as usize;
        self.passing -= here;
    }
}
