//! Packets to samples, by symphonia and libopus.

use cos_engine::ports::speech::SAMPLES_PER_SECOND;
use opus::MSDecoder;
use symphonia_bundle_flac::FlacDecoder;
use symphonia_bundle_mp3::MpaDecoder;
use symphonia_codec_aac::AacDecoder;
use symphonia_codec_adpcm::AdpcmDecoder;
use symphonia_codec_alac::AlacDecoder;
use symphonia_codec_pcm::PcmDecoder;
use symphonia_codec_vorbis::VorbisDecoder;
use symphonia_core::{
    audio::Channels,
    codecs::audio::{AudioCodecId, AudioCodecParameters, AudioDecoder, AudioDecoderOptions, well_known::*},
    packet::PacketRef,
    units::{Duration, Timestamp},
};

use crate::limits::CHANNELS;

pub const AAC_RATES: [u32; 13] =
    [96_000, 88_200, 64_000, 48_000, 44_100, 32_000, 24_000, 22_050, 16_000, 12_000, 11_025, 8_000, 7_350];
/// The longest that an Opus packet can be: 120 ms.
const OPUS_FRAMES: usize = SAMPLES_PER_SECOND * 120 / 1000;

/// How a track is encoded. The bytes are the codec's own header.
#[derive(Clone, PartialEq)]
pub enum Encoding {
    Pcm(Pcm),
    Adpcm {
        id: AudioCodecId,
        rate: u32,
        channels: u16,
        frames_per_block: u16,
    },
    Mp3,
    Aac {
        rate: u32,
        channels: u16,
    },
    Alac(Vec<u8>),
    Flac(Vec<u8>),
    Vorbis(Vec<u8>),
    /// From the version on, where Ogg and MP4 differ only in fields that the decoder does not need.
    Opus(Vec<u8>),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Pcm {
    pub id: AudioCodecId,
    pub rate: u32,
    pub channels: u16,
}

impl Encoding {
    pub fn pcm(is_float: bool, sample_bytes: usize, rate: u32, channels: u16) -> Option<Self> {
        let id = match (is_float, sample_bytes) {
            (false, 1) => CODEC_ID_PCM_U8,
            (false, 2) => CODEC_ID_PCM_S16LE,
            (false, 3) => CODEC_ID_PCM_S24LE,
            (false, 4) => CODEC_ID_PCM_S32LE,
            (true, 4) => CODEC_ID_PCM_F32LE,
            (true, 8) => CODEC_ID_PCM_F64LE,
            _ => return None,
        };
        Some(Self::Pcm(Pcm { id, rate, channels }))
    }

    /// Of HE-AAC only the core is decoded. It has the lower half of the spectrum, where speech is.
    pub fn aac(config: &[u8]) -> Option<Self> {
        let bits = u16::from_be_bytes(*config.first_chunk()?);
        let rate = *AAC_RATES.get(usize::from(bits >> 7 & 15))?;
        matches!(bits >> 11, 2 | 5 | 29).then_some(Self::Aac { rate, channels: bits >> 3 & 15 })
    }

    /// Whether its bytes are the very samples that we want.
    pub fn is_plain(&self) -> bool {
        *self == Self::Pcm(Pcm { id: CODEC_ID_PCM_S16LE, rate: SAMPLES_PER_SECOND as u32, channels: 1 })
    }
}

pub enum Codec {
    Symphonia(Box<dyn AudioDecoder>),
    Opus { decoder: MSDecoder, channels: usize },
}

impl Codec {
    pub fn new(encoding: &Encoding) -> Option<Self> {
        let options = &AudioDecoderOptions::default();
        let decoder: Box<dyn AudioDecoder> = match *encoding {
            Encoding::Opus(ref head) => return opus(head),
            Encoding::Pcm(Pcm { id, rate, channels }) => {
                Box::new(PcmDecoder::try_new(&shaped(id, rate, channels)?, options).ok()?)
            }
            Encoding::Adpcm { id, rate, channels, frames_per_block } => {
                let mut parameters = shaped(id, rate, channels)?;
                let frames = frames_per_block.into();
                parameters.with_frames_per_block(frames).with_max_frames_per_packet(frames);
                Box::new(AdpcmDecoder::try_new(&parameters, options).ok()?)
            }
            Encoding::Aac { rate, channels } => {
                Box::new(AacDecoder::try_new(&shaped(CODEC_ID_AAC, rate, channels)?, options).ok()?)
            }
            Encoding::Mp3 => Box::new(MpaDecoder::try_new(&headed(CODEC_ID_MP3, &[]), options).ok()?),
            Encoding::Alac(ref head) => {
                Box::new(AlacDecoder::try_new(&headed(CODEC_ID_ALAC, head), options).ok()?)
            }
            Encoding::Flac(ref head) => {
                Box::new(FlacDecoder::try_new(&headed(CODEC_ID_FLAC, head), options).ok()?)
            }
            Encoding::Vorbis(ref head) => {
                Box::new(VorbisDecoder::try_new(&headed(CODEC_ID_VORBIS, head), options).ok()?)
            }
        };
        Some(Self::Symphonia(decoder))
    }

    /// Replaces `interleaved` with the packet's samples, and gives their rate and number of channels.
    pub fn decode(&mut self, packet: &[u8], interleaved: &mut Vec<f32>) -> Option<(u32, usize)> {
        match self {
            Self::Symphonia(decoder) => {
                let frames = Duration::new(decoder.codec_params().frames_per_block.unwrap_or(0));
                let decoded = decoder.decode_ref(&PacketRef::new(0, Timestamp::ZERO, frames, packet)).ok()?;
                decoded.copy_to_vec_interleaved(interleaved);
                Some((decoded.spec().rate(), decoded.spec().channels().count()))
            }
            Self::Opus { decoder, channels } => {
                interleaved.resize(OPUS_FRAMES * *channels, 0.0);
                let frames = decoder.decode_float(packet, interleaved, false).ok()?;
                interleaved.truncate(frames * *channels);
                Some((SAMPLES_PER_SECOND as u32, *channels))
            }
        }
    }
}

fn shaped(id: AudioCodecId, rate: u32, channels: u16) -> Option<AudioCodecParameters> {
    let mut parameters = AudioCodecParameters::new();
    parameters.for_codec(id).with_sample_rate(rate).with_channels(Channels::Discrete(channels));
    (1..=CHANNELS).contains(&channels.into()).then_some(parameters)
}

fn headed(id: AudioCodecId, head: &[u8]) -> AudioCodecParameters {
    let mut parameters = AudioCodecParameters::new();
    parameters.for_codec(id).with_extra_data(head.into());
    parameters
}

fn opus(head: &[u8]) -> Option<Codec> {
    let channels = usize::from(*head.get(1)?);
    let layout = if *head.get(10)? == 0 { &[1, u8::from(channels == 2), 0, 1] } else { &head[11..] };
    let ([streams, coupled], mapping) = layout.split_first_chunk()?;
    let decoder = MSDecoder::new(SAMPLES_PER_SECOND as u32, *streams, *coupled, mapping.get(..channels)?);
    Some(Codec::Opus { decoder: decoder.ok()?, channels })
}
