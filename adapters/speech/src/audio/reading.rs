//! One reader's packets. It does not tell where it is, so each packet is sought in the input.

use std::time::Duration;

use parking_lot::Mutex;
use symphonia::core::{
    errors::Error,
    formats::{FormatReader, TrackType},
    packet::Packet,
};

use super::{
    contained,
    input::{Halt, Input},
    marks::{Format, find},
    player::Playing,
    track::Track,
};
use crate::limits::{HELD_BYTES, IDLE_PACKETS, PACKET_BYTES};

const NO_SOUND_TRACK: &str = "it has no sound track, and so no audio";
pub const UNKNOWN_ENCODING: &str =
    "its sound is in an encoding that is not supported; convert it with `ffmpeg -i FILE out.flac`";
/// Only so much of a packet is surely in one piece, in Ogg.
const SOUGHT_BYTES: usize = 255;
/// A shorter packet may be found too early, by chance.
const DISTINCT_BYTES: usize = 8;
/// How close a WebM file's last packet is to its stated length.
const NEAR_SECONDS: f64 = 0.25;

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Finished,
    /// The file does not say whether there is more.
    Open,
    CutShort,
}

pub struct Reading<'a> {
    input: &'a Mutex<Input>,
    file: &'a mut Playing,
    is_resumed: bool,
    /// An index finds its packets, and the input does not move.
    is_indexed: bool,
    has_packets: bool,
    /// How far behind the reader the input may be.
    lag: usize,
}

impl<'a> Reading<'a> {
    pub fn new(input: &'a Mutex<Input>, file: &'a mut Playing, is_resumed: bool, is_indexed: bool) -> Self {
        Self { input, file, is_resumed, is_indexed, has_packets: false, lag: 0 }
    }

    /// Nothing if it gave no packet.
    pub fn play(mut self, mut reader: Box<dyn FormatReader + '_>) -> Option<Ending> {
        let (id, end) =
            self.open(&*reader).map_err(|reason| self.input.lock().report.refusal = Some(reason)).ok()?;
        let ending = self.packets(&mut *reader, id, end);
        let input = self.input.lock();
        if self.lag > 0
            && (ending == Ending::Finished || ending == Ending::Open && input.halt == Some(Halt::End))
        {
            // What is unread has been played, so nothing must go on from there.
            self.file.header = None;
        }
        let is_broken_off =
            ending == Ending::Open && self.lag == 0 && self.file.format.is_broken_off(input.unread());
        self.has_packets.then_some(if is_broken_off { Ending::CutShort } else { ending })
    }

    fn packets(&mut self, reader: &mut dyn FormatReader, id: u32, end: Option<u64>) -> Ending {
        let (format, length, clock) = (self.file.format, duration(reader), reader.media_info().time_base);
        let allowance = if reader.tracks().len() > 1 { HELD_BYTES } else { PACKET_BYTES };
        let (mut idle, mut is_near_end) = (0, end.is_none());
        loop {
            self.input.lock().allowance = if self.has_packets { allowance } else { HELD_BYTES };
            let packet = match contained(|| reader.next_packet()) {
                Some(Ok(Some(packet))) if idle < IDLE_PACKETS => packet,
                Some(Ok(None) | Err(Error::ResetRequired))
                    if matches!(format, Format::Aiff | Format::Caf | Format::Ogg) =>
                {
                    return Ending::Finished;
                }
                Some(Ok(None)) if is_near_end => return Ending::Open,
                // Even a whole WebM file ends in an error, when it is read as a stream.
                Some(Err(Error::IoError(_))) if is_near_end && format == Format::Webm => return Ending::Open,
                _ => return Ending::CutShort,
            };
            let Some(has_sound) = self.take(&packet, packet.track_id == id) else { return Ending::CutShort };
            idle = if has_sound { 0 } else { idle + 1 };
            let reached = packet.pts.saturating_add(packet.dur);
            if let (Format::Webm, Some(length), Some(clock)) = (format, length, clock) {
                is_near_end =
                    clock.calc_time_saturating(reached).as_secs_f64() + NEAR_SECONDS > length.as_secs_f64();
            } else if let Some(end) = end.filter(|_| packet.track_id == id) {
                let left = i128::from(end) - i128::from(reached.get());
                if left <= 0 {
                    return Ending::Finished;
                }
                // Some encoders of MP3 count their summary as a frame.
                is_near_end = format == Format::Mp3 && left <= packet.dur.get().into();
            }
        }
    }

    /// The id of the first sound track, and the time at which it ends if the file says so exactly.
    fn open(&mut self, reader: &dyn FormatReader) -> Result<(u32, Option<u64>), &'static str> {
        let (mut input, format) = (self.input.lock(), self.file.format);
        let track = reader.first_track(TrackType::Audio).ok_or(NO_SOUND_TRACK)?;
        let parameters = track.codec_params.as_ref().and_then(|all| all.audio()).ok_or(UNKNOWN_ENCODING)?;
        if !self.file.track.as_ref().is_some_and(|track| track.takes(parameters)) {
            let hidden_channels = self.file.wave.as_ref().and_then(|wave| wave.hidden_channels);
            self.file.track = Some(Track::new(parameters, hidden_channels).ok_or(UNKNOWN_ENCODING)?);
        }
        input.report.has_track = true;
        let is_fragmented = format == Format::Mp4
            && !self.is_indexed
            && (self.is_resumed || find(input.unread(), b"mvex").is_some());
        let has_end = matches!(format, Format::Flac | Format::Mp3 | Format::Mp4) && !is_fragmented;
        let end = track.duration.map(|length| length.get().saturating_add(track.padding.unwrap_or(0).into()));
        Ok((track.id, end.filter(|end| has_end && *end > 0)))
    }

    /// Whether the packet gave sound. Nothing if the reader must stop.
    fn take(&mut self, packet: &Packet, is_ours: bool) -> Option<bool> {
        let (mut input, format, length) = (self.input.lock(), self.file.format, packet.data.len());
        if input.halt == Some(Halt::Abandoned) {
            return None;
        }
        // An MP4's tracks are not read in the order of their bytes.
        if length == 0 || !is_ours && format == Format::Mp4 {
            return Some(false);
        }
        if !self.has_packets && !self.is_resumed && !self.is_indexed {
            self.file.header = format.header(input.unread());
            self.lag = self.file.header.as_ref().map_or(0, Vec::len);
        }
        let at =
            if self.is_indexed { 0 } else { find(input.unread(), &packet.data[..length.min(SOUGHT_BYTES)])? };
        if self.has_packets && at > format.framing().saturating_add(self.lag) {
            return None;
        }
        let samples = if is_ours { self.file.track.as_mut()?.play(packet) } else { Some(Vec::new()) };
        // A part of a FLAC frame may pass its checksum, by chance.
        if samples.is_none() && format == Format::Flac && at + length == input.unread().len() {
            return None;
        }
        let passed = self.file.played_to.map_or(0, |played_to| input.position + at as u64 - played_to);
        // Only in a row of frames can a new reader go on with nothing lost.
        let is_seamless = passed <= Format::Adts.framing() as u64;
        if samples.is_none() || !self.has_packets && !is_seamless {
            input.report.lose();
        }
        if !self.is_indexed {
            input.pass(at + length);
        }
        let is_vague = length < DISTINCT_BYTES && matches!(format, Format::Ogg | Format::Webm);
        self.lag = if is_vague { self.lag + format.framing() } else { 0 };
        (self.has_packets, self.file.played_to) = (true, Some(input.position));
        // The next MP3 frames may be of another rate, which takes a new track.
        let Some(samples) = samples else { return (format != Format::Mp3).then_some(false) };
        (input.report.strays, input.report.junk) = (0, 0);
        input.give(samples);
        Some(is_ours)
    }
}

/// What a file says of its length, or the reader's estimate.
pub fn duration(reader: &dyn FormatReader) -> Option<Duration> {
    let about = reader.media_info();
    let time = about.time_base?.calc_duration(about.duration?)?;
    Duration::try_from_secs_f64(time.as_secs_f64()).ok().filter(|length| !length.is_zero())
}
