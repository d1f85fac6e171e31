//! Where a container puts what it finds: tracks, packets, and word of what was lost.

use std::{
    mem,
    panic::{AssertUnwindSafe, catch_unwind},
    time::Duration,
};

use cos_engine::ports::speech::duration_of;

use super::{
    codec::{Codec, Encoding},
    mono::Mono,
};

const UNKNOWN_ENCODING: &str = "its sound is in an encoding that is not supported; convert it to FLAC or WAV";

#[derive(Default)]
pub struct Sound {
    track: Option<Track>,
    samples: Vec<i16>,
    taken: usize,
    /// Why there is no track to play.
    pub refusal: Option<&'static str>,
    pub losses: usize,
    pub first_loss: Option<Duration>,
}

impl Sound {
    /// Begins a track, whose first `lead_in` is the encoder's and not the recording's.
    pub fn open(&mut self, encoding: Option<Encoding>, lead_in: Duration) {
        self.track = encoding.and_then(|encoding| Track::new(encoding, lead_in));
        self.refusal = self.track.is_none().then_some(UNKNOWN_ENCODING);
    }

    pub fn refuse(&mut self, reason: &'static str) {
        (self.track, self.refusal) = (None, Some(reason));
    }

    pub fn is_open(&self) -> bool {
        self.track.is_some()
    }

    /// What comes after `end`, counted from before the lead-in, is the encoder's padding.
    pub fn end_at(&mut self, end: Option<Duration>) {
        if let Some(track) = &mut self.track {
            track.end = end;
        }
    }

    pub fn play(&mut self, packet: &[u8]) {
        if !self.try_play(packet) {
            self.lose();
        }
    }

    pub fn try_play(&mut self, packet: &[u8]) -> bool {
        self.track.as_mut().and_then(|track| track.play(packet, &mut self.samples)).is_some()
    }

    pub fn close(&mut self) {
        if let Some(mono) = self.track.take().and_then(|track| track.mono) {
            mono.finish(&mut self.samples);
        }
    }

    /// Leaves a track that has no end. What the resampler holds back is dropped, or it would belong
    /// to the chunk that begins the next file only when the one before was decoded too.
    pub fn abandon(&mut self) {
        (self.track, self.refusal) = (None, None);
    }

    pub fn lose(&mut self) {
        self.losses += 1;
        self.first_loss.get_or_insert(duration_of(self.taken + self.samples.len()));
    }

    pub fn ready(&self) -> usize {
        self.samples.len()
    }

    pub fn total(&self) -> usize {
        self.taken + self.samples.len()
    }

    pub fn take(&mut self) -> Vec<i16> {
        self.taken += self.samples.len();
        mem::take(&mut self.samples)
    }
}

struct Track {
    encoding: Encoding,
    codec: Codec,
    mono: Option<Mono>,
    decoded: Vec<f32>,
    frames: u64,
    lead_in: Duration,
    end: Option<Duration>,
}

impl Track {
    fn new(encoding: Encoding, lead_in: Duration) -> Option<Self> {
        let codec = codec_for(&encoding)?;
        Some(Self { encoding, codec, mono: None, decoded: Vec::new(), frames: 0, lead_in, end: None })
    }

    fn play(&mut self, packet: &[u8], out: &mut Vec<i16>) -> Option<()> {
        if self.encoding.is_plain() {
            out.extend(packet.as_chunks().0.iter().map(|sample| i16::from_le_bytes(*sample)));
            return Some(());
        }
        let Ok(shape) = catch_unwind(AssertUnwindSafe(|| self.codec.decode(packet, &mut self.decoded)))
        else {
            self.codec = codec_for(&self.encoding)?;
            return None;
        };
        let (rate, channels) = shape?;
        let mono = match &mut self.mono {
            Some(mono) if mono.takes(rate, channels) => mono,
            other => other.insert(Mono::new(rate, channels)?),
        };
        let count = (self.decoded.len() / channels) as u64;
        let offset = |time: Duration| {
            let frame = (time.as_secs_f64() * f64::from(rate)).round() as u64;
            frame.saturating_sub(self.frames).min(count) as usize * channels
        };
        let wanted = offset(self.lead_in)..offset(self.end.unwrap_or(Duration::MAX));
        mono.push(self.decoded.get(wanted).unwrap_or_default(), out);
        self.frames += count;
        Some(())
    }
}

fn codec_for(encoding: &Encoding) -> Option<Codec> {
    catch_unwind(|| Codec::new(encoding)).ok()?
}
