//! Plays the files in an input one after the other. Whenever a reader stops or loses its way, the input is
//! searched from its last packet on, for a new file or for a foothold from which a new reader can go on.

use std::fs::File;

use parking_lot::Mutex;

use super::{
    contained,
    input::{Halt, Input, View},
    marks::{self, Format, Mark, has},
    reading::{Ending, Reading, UNKNOWN_ENCODING},
    stream::Pause,
    track::Track,
    wave::Wave,
};
use crate::limits::{FRUITLESS_READERS, HELD_BYTES, PACKET_BYTES, STRAY_BYTES};

const NO_INDEX: &str = "it has no index, which a recorder writes last, so no audio can be found in it; \
                        get a complete copy, or repair it with a tool such as untrunc";
const LATE_INDEX: &str =
    "it is large and has its index at the end; give it as a file, or record fragmented MP4";
const CLOSING_TAG_BYTES: usize = 128;

pub struct Player<'a> {
    input: &'a Mutex<Input>,
    disk: Option<File>,
    file: Option<Playing>,
    fruitless: usize,
}

/// What outlasts the readers of one file.
pub struct Playing {
    pub format: Format,
    pub track: Option<Track>,
    /// Without one, it cannot go on.
    pub header: Option<Vec<u8>>,
    /// Where its last packet ended. Unknown before the first, and after a gap.
    pub played_to: Option<u64>,
    pub wave: Option<Wave>,
    /// Up to here, bytes after its sound are its own index and tags.
    trailer_end: u64,
}

impl<'a> Player<'a> {
    pub fn new(input: &'a Mutex<Input>, disk: Option<File>) -> Self {
        Self { input, disk, file: None, fruitless: 0 }
    }

    pub fn play(mut self) {
        while self.fruitless < FRUITLESS_READERS && self.step() {}
        self.close();
        let mut input = self.input.lock();
        if self.fruitless == FRUITLESS_READERS {
            input.report.lose();
        }
        input.pause(Pause::Ended);
    }

    fn step(&mut self) -> bool {
        let mut input = self.input.lock();
        let (position, is_first_stray) = (input.position, input.report.strays == 0);
        let mark = input.decide(|bytes| self.mark(position, bytes, is_first_stray));
        match (input.halt, mark) {
            (Some(Halt::Abandoned), _) => return false,
            (Some(Halt::End), None) if input.unread().is_empty() => return false,
            (Some(Halt::Gap), _) => self.skip(&mut input),
            (_, None | Some(Mark::Stray)) => self.stray(&mut input),
            (_, Some(Mark::Tag(length))) => {
                input.pass(length);
                self.file.take_if(|file| file.wave.is_some());
                self.file.iter_mut().for_each(|file| file.played_to = None);
            }
            (_, Some(mark)) => {
                drop(input);
                if let Mark::File(format) = mark {
                    self.begin(format);
                }
                return self.read(mark == Mark::Foothold);
            }
        }
        true
    }

    fn mark(&self, position: u64, bytes: &[u8], is_first_stray: bool) -> Option<Mark> {
        let file = self.file.as_ref();
        let wave = file.and_then(|file| file.wave.as_ref().map(|wave| (wave, file.played_to)));
        match wave {
            Some((wave, None)) if let Some(offset) = wave.alignment(bytes)? => {
                return Some(if offset == 0 { Mark::Foothold } else { Mark::Stray });
            }
            Some((_, None)) => return Some(Mark::Stray),
            Some((wave, _)) if !wave.has_ended(position) => {
                return (wave.ready(position, bytes) > 0).then_some(Mark::Foothold);
            }
            _ => {}
        }
        let format = file.filter(|file| file.track.is_some()).map(|file| file.format);
        Some(match marks::beginning(bytes)? {
            Mark::Stray if is_first_stray && has(bytes, 0, b"TAG")? => Mark::Tag(CLOSING_TAG_BYTES),
            Mark::Stray
                if let Some((wave, _)) = wave
                    && self.disk.is_some()
                    && wave.goes_on(position, bytes)? =>
            {
                Mark::Foothold
            }
            Mark::Stray
                if let Some(Playing { format, header: Some(header), .. }) = file
                    && format.is_foothold(bytes, header)? =>
            {
                Mark::Foothold
            }
            Mark::Stray if matches!(format, None | Some(Format::Adts | Format::Mp3)) => {
                match marks::bare_frames(bytes)? {
                    Mark::File(found) if Some(found) == format => Mark::Foothold,
                    other => other,
                }
            }
            other => other,
        })
    }

    fn stray(&self, input: &mut Input) {
        let is_junk = input.unread().first() != Some(&0);
        let is_excused = |file: &Playing| match file.played_to {
            _ if input.position < file.trailer_end => true,
            // A FLAC frame passes its checksum without the zeros that this may end in.
            Some(played_to) => !is_junk && file.format == Format::Flac && input.position < played_to + 2,
            // Silence does not show where a sample begins.
            None => !is_junk && file.wave.is_some(),
        };
        if !self.file.as_ref().is_some_and(is_excused) {
            input.report.strays += 1;
            input.report.junk += usize::from(is_junk);
        }
        input.pass(1);
    }

    fn skip(&mut self, input: &mut Input) {
        self.file.take_if(|file| file.is_over(input.position));
        input.pass(input.unread().len());
        (input.halt, input.report.strays, input.report.junk, self.fruitless) = (None, 0, 0, 0);
        if let Some(file) = &mut self.file {
            file.played_to = None;
            file.wave.iter_mut().for_each(|wave| wave.samples_end = None);
        }
    }

    fn begin(&mut self, format: Format) {
        self.close();
        let mut input = self.input.lock();
        if input.report.is_cut_short || input.report.junk > STRAY_BYTES && input.report.total > 0 {
            input.report.lose();
        }
        (input.report.is_cut_short, input.report.refusal) = (false, None);
        let wave = (format == Format::Wav).then(|| Wave::read(&mut input)).flatten();
        if let Some((wave, Ok(about))) = wave.as_ref().zip(self.disk.as_ref().map(File::metadata)) {
            input.report.duration = wave.duration(input.position, about.len());
        }
        let (played_to, trailer_end) =
            wave.as_ref().map_or((None, 0), |wave| (Some(input.position), wave.file_end));
        self.file = Some(Playing { format, track: None, header: None, played_to, wave, trailer_end });
    }

    fn close(&mut self) {
        if let Some(track) = self.file.as_mut().and_then(|file| file.track.take()) {
            let mut input = self.input.lock();
            input.report.has_track = false;
            input.give(track.finish());
        }
    }

    /// Runs one reader, and tells whether anything can follow it.
    fn read(&mut self, is_resumed: bool) -> bool {
        let Some(file) = &mut self.file else { return true };
        let mut input = self.input.lock();
        let (format, start) = (file.format, input.position);
        let is_indexed =
            format == Format::Caf || format == Format::Mp4 && !is_resumed && has_late_index(&mut input);
        let disk = self.disk.take_if(|_| is_indexed && start == 0);
        let is_from_disk = disk.is_some();
        let view = file.view(self.input, &input, is_resumed, is_indexed);
        let is_bounded = view.length.is_some() && !is_from_disk;
        input.allowance = HELD_BYTES;
        drop(input);

        let open = || match disk {
            Some(disk) => format.reader(disk),
            None => format.reader(view),
        };
        let reader = contained(open).and_then(Result::ok);
        let is_open = reader.is_some();
        let ending =
            reader.and_then(|reader| Reading::new(self.input, file, is_resumed, is_indexed).play(reader));

        let mut input = self.input.lock();
        let held = input.unread().len();
        if is_indexed && is_open {
            input.pass(held);
        }
        if !is_open && file.wave.is_some() {
            input.report.refusal = Some(UNKNOWN_ENCODING);
        }
        let may_wait = is_bounded && held < if is_resumed { PACKET_BYTES } else { HELD_BYTES };
        if let Some(ending) = ending {
            drop(input);
            self.settle(ending);
        } else if may_wait && input.report.refusal.is_none() && input.fetch() {
            // What had come was too little.
        } else if input.halt == Some(Halt::Gap) {
            file.header = file.header.take().or_else(|| format.header(input.unread()));
            input.report.has_track |= file.header.is_some();
        } else if input.position == start {
            if is_indexed && format == Format::Mp4 {
                input.report.refusal = Some(if held < HELD_BYTES { NO_INDEX } else { LATE_INDEX });
            }
            (self.fruitless, input.report.strays, file.wave) =
                (self.fruitless + 1, input.report.strays + 1, None);
            input.pass(1);
        }
        !is_from_disk
    }

    /// After a reader that gave packets.
    fn settle(&mut self, ending: Ending) {
        let Some(file) = &mut self.file else { return };
        let mut input = self.input.lock();
        let ending = file.wave.as_ref().map_or(ending, |wave| wave.ending(input.position));
        let has_trailer = ending == Ending::Finished && file.wave.is_none() && !file.format.is_frames();
        if has_trailer || marks::is_closing_index(input.unread()) {
            file.trailer_end = input.end();
        }
        (input.report.is_cut_short, self.fruitless) = (ending == Ending::CutShort, 0);
        drop(input);
        if ending == Ending::Finished {
            self.close();
        }
    }
}

impl Playing {
    fn is_over(&self, position: u64) -> bool {
        let awaits_sound = self.header.is_some() && self.played_to.is_none();
        self.wave.as_ref().map_or(self.track.is_none() && !awaits_sound, |wave| wave.has_ended(position))
    }

    /// The readers of WAV and FLAC hold sound back until more bytes come or the file ends, and an index is
    /// sought from the end. So these see a file that ends with the bytes that have come.
    fn view<'a>(
        &mut self,
        shared: &'a Mutex<Input>,
        input: &Input,
        is_resumed: bool,
        is_indexed: bool,
    ) -> View<'a> {
        let (start, unread) = (input.position, input.unread());
        let mut ready = (is_indexed || self.format == Format::Flac).then_some(unread.len());
        if let Some(wave) = &mut self.wave {
            wave.samples_end.take_if(|end| is_resumed && *end <= start);
            self.header = Some(wave.header(*ready.insert(wave.ready(start, unread))));
        }
        let (header, offset) =
            self.header.as_ref().map(|header| self.format.bridge(header, unread)).unwrap_or_default();
        let length = ready.map(|ready| offset + ready as u64);
        let is_seekable = is_indexed || self.format == Format::Mp4;
        View { input: shared, header, start, offset, length, is_seekable, cursor: 0 }
    }
}

/// Whether an MP4's sound comes before its index.
fn has_late_index(input: &mut Input) -> bool {
    let first = |bytes: &[u8]| match bytes.windows(4).find(|name| matches!(*name, b"mdat" | b"moov")) {
        None if bytes.len() < HELD_BYTES => None,
        name => Some(name != Some(b"moov")),
    };
    input.decide(first).unwrap_or(true)
}
