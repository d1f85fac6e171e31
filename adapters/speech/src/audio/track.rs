//! Packets to samples, by symphonia and libopus.

use cos_engine::ports::speech::SAMPLES_PER_SECOND;
use opus::MSDecoder;
use symphonia::core::{
    codecs::audio::{AudioCodecId, AudioCodecParameters, AudioDecoder, well_known::*},
    packet::Packet,
};

use super::{contained, marks::array, mono::Mono};
use crate::limits::{CHANNELS, PACKET_FRAMES};

/// The longest that an Opus packet can be: 120 ms.
const OPUS_FRAMES: usize = SAMPLES_PER_SECOND * 120 / 1000;
/// Opus counts time at 48 kHz, whatever it is decoded to.
const OPUS_TICKS_PER_FRAME: usize = 48_000 / SAMPLES_PER_SECOND;

/// It outlives the readers of a file, so that a new one makes no break in the sound.
pub struct Track {
    parameters: AudioCodecParameters,
    codec: Codec,
    /// The real number, if the codec takes them all for one.
    hidden_channels: Option<usize>,
    /// Then a packet may end inside a frame, whose start waits here.
    unmixed: Vec<f32>,
    mono: Option<Mono>,
}

enum Codec {
    /// The bytes are the very samples that we want.
    Plain,
    Symphonia(Box<dyn AudioDecoder>),
    Opus {
        decoder: MSDecoder,
        channels: usize,
        lead_in: usize,
    },
}

impl Track {
    pub fn new(parameters: &AudioCodecParameters, hidden_channels: Option<usize>) -> Option<Self> {
        let is_plain = hidden_channels.is_none()
            && shape(parameters) == (CODEC_ID_PCM_S16LE, Some(SAMPLES_PER_SECOND as u32), Some(1));
        let codec = if is_plain { Codec::Plain } else { contained(|| Codec::new(parameters.clone()))?? };
        let track =
            Self { parameters: parameters.clone(), codec, hidden_channels, unmixed: Vec::new(), mono: None };
        (hidden_channels <= Some(CHANNELS)).then_some(track)
    }

    pub fn takes(&self, parameters: &AudioCodecParameters) -> bool {
        shape(&self.parameters) == shape(parameters)
    }

    pub fn play(&mut self, packet: &Packet) -> Option<Vec<i16>> {
        if let Codec::Plain = self.codec {
            return Some(packet.data.as_chunks().0.iter().copied().map(i16::from_le_bytes).collect());
        }
        let Some(decoded) = contained(|| self.codec.decode(packet)) else {
            self.codec = Self::new(&self.parameters, self.hidden_channels)?.codec;
            return None;
        };
        let ((interleaved, rate, channels), mut samples) = (decoded?, Vec::new());
        let channels = self.hidden_channels.unwrap_or(channels);
        let mono = match &mut self.mono {
            Some(mono) if mono.takes(rate, channels) => mono,
            other => other.insert(Mono::new(rate, channels)?),
        };
        self.unmixed.extend(interleaved);
        let whole = self.unmixed.len() / channels * channels;
        mono.push(self.unmixed.drain(..whole).as_slice(), &mut samples);
        Some(samples)
    }

    pub fn finish(self) -> Vec<i16> {
        let mut samples = Vec::new();
        self.mono.into_iter().for_each(|mono| mono.finish(&mut samples));
        samples
    }
}

fn shape(parameters: &AudioCodecParameters) -> (AudioCodecId, Option<u32>, Option<usize>) {
    (parameters.codec, parameters.sample_rate, parameters.channels.as_ref().map(|channels| channels.count()))
}

impl Codec {
    fn new(mut parameters: AudioCodecParameters) -> Option<Self> {
        let head = parameters.extra_data.as_deref().unwrap_or_default();
        match parameters.codec {
            CODEC_ID_OPUS => return Self::opus(head.strip_prefix(b"OpusHead")?),
            // The library refuses HE-AAC, so it is told only of the core. That has the lower half of the
            // spectrum, where speech is.
            CODEC_ID_AAC
                if let Some(bits) = array(head, 0).map(u16::from_be_bytes)
                    && matches!(bits >> 11, 2 | 5 | 29) =>
            {
                parameters.extra_data = Some((2 << 11 | bits & 0x7FF).to_be_bytes().into());
            }
            _ => {}
        }
        let frames = parameters.max_frames_per_packet.max(parameters.frames_per_block);
        let decoder =
            || symphonia::default::get_codecs().make_audio_decoder(&parameters, &<_>::default()).ok();
        (frames <= Some(PACKET_FRAMES)).then(decoder)?.map(Self::Symphonia)
    }

    fn opus(head: &[u8]) -> Option<Self> {
        let [version, channels, first, second, .., family] = array::<11>(head, 0)?;
        // MP4's header, which is version 0, has the other byte order.
        let lead_in = u16::from_le_bytes(if version == 0 { [second, first] } else { [first, second] });
        let (channels, lead_in) = (usize::from(channels), usize::from(lead_in) / OPUS_TICKS_PER_FRAME);
        let layout = if family == 0 { &[1, u8::from(channels == 2), 0, 1] } else { &head[11..] };
        let ([streams, coupled], mapping) = layout.split_first_chunk()?;
        let decoder = MSDecoder::new(SAMPLES_PER_SECOND as u32, *streams, *coupled, mapping.get(..channels)?);
        Some(Self::Opus { decoder: decoder.ok()?, channels, lead_in })
    }

    /// The interleaved samples, their rate and their number of channels.
    fn decode(&mut self, packet: &Packet) -> Option<(Vec<f32>, u32, usize)> {
        let mut interleaved = Vec::new();
        match self {
            Self::Plain => None,
            Self::Symphonia(decoder) => {
                let decoded = decoder.decode(packet).ok()?;
                decoded.copy_to_vec_interleaved(&mut interleaved);
                Some((interleaved, decoded.spec().rate(), decoded.spec().channels().count()))
            }
            Self::Opus { decoder, channels, lead_in } => {
                interleaved.resize(OPUS_FRAMES * *channels, 0.0);
                let frames = decoder.decode_float(&packet.data, &mut interleaved, false).ok()?;
                let end = frames.saturating_sub(packet.trim_end.get() as usize / OPUS_TICKS_PER_FRAME);
                interleaved.truncate(end * *channels);
                interleaved.drain(..end.min(*lead_in) * *channels);
                *lead_in = lead_in.saturating_sub(frames);
                Some((interleaved, SAMPLES_PER_SECOND as u32, *channels))
            }
        }
    }
}
