use cos_engine::ports::speech::duration_of;
use cos_fixtures::recording::ffmpeg;
use cos_speech::audio::wav;
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;

const PICTURE: &str = "-f lavfi -i testsrc=s=64x64:r=10:d=1";

#[test]
fn every_format_gives_the_sound_at_its_place_and_its_length() {
    let expected = read_whole(&glide(16_000, 1.0, "-f wav"));
    let video = |options| format!("{PICTURE} {options}");
    let cases = [
        (8_000, "-c:a pcm_u8 -f wav".into()),
        (11_025, "-ac 2 -f wav".into()),
        (44_101, "-c:a pcm_s32le -f wav".into()),
        (96_000, "-c:a pcm_s24le -ac 6 -f wav".into()),
        (48_000, "-c:a pcm_f32le -ac 2 -f wav".into()),
        (16_000, "-c:a pcm_f64le -f wav".into()),
        (8_000, "-c:a pcm_mulaw -f wav".into()),
        (8_000, "-c:a pcm_alaw -f wav".into()),
        (16_000, "-c:a adpcm_ima_wav -block_size 128 -f wav".into()),
        (16_000, "-c:a adpcm_ms -block_size 128 -f wav".into()),
        (16_000, "-rf64 always -write_bext 1 -f wav".into()),
        (44_100, "-ac 2 -write_id3v1 1 -metadata title=Réunion -f mp3".into()),
        (8_000, "-q:a 5 -id3v2_version 0 -f mp3".into()),
        (44_100, video("-map 0 -map 1 -frames:v 1 -c:v png -f mp3")),
        (44_100, "-ac 2 -f ipod".into()),
        (48_000, "-movflags faststart -f ipod".into()),
        (44_100, "-c:a alac -f ipod".into()),
        (44_100, video("-map 1 -map 0 -c:v mpeg4 -f mp4")),
        (44_100, video("-map 1 -map 0 -c:v mpeg4 -f mov")),
        (44_100, "-ac 2 -f flac".into()),
        (16_000, "-c:a flac -f ogg".into()),
        (44_100, "-c:a libvorbis -ac 2 -f ogg".into()),
        (48_000, "-c:a libopus -ac 2 -f ogg".into()),
        (48_000, "-c:a libopus -ac 6 -f ogg".into()),
        (48_000, "-c:a libopus -f webm".into()),
        (48_000, video("-map 1 -map 0 -c:v mpeg4 -c:a libopus -f matroska")),
        (48_000, "-c:a pcm_f32le -f matroska".into()),
        (44_100, "-ac 2 -f aiff".into()),
        (44_100, "-f caf".into()),
        (44_100, "-c:a alac -f caf".into()),
    ];
    for (rate, options) in cases {
        let read = try_read(&glide(rate, 1.0, &options)).unwrap_or_else(|error| panic!("{options}: {error}"));
        assert_eq!(read.loss, None, "{options}");
        // The 1,024 frames that an AAC encoder adds before the sound, and as many after it, are left on.
        let is_aac =
            ["ipod", "mp4", "mov"].iter().any(|it| options.ends_with(it)) && !options.contains("alac");
        let lead_in = if is_aac { 1024 * SAMPLES_PER_SECOND / rate as usize } else { 0 };
        let samples = &read.samples[lead_in..];
        assert!(samples.len().abs_diff(expected.len()) <= 25 * MILLISECOND, "{options}: {}", samples.len());
        let likeness = likeness(samples, &expected);
        assert!(likeness > 0.98, "{options}: {likeness}");
        let error = read.duration.map(|duration| duration.abs_diff(duration_of(samples.len())));
        assert!(error.is_some_and(|error| error.as_millis() <= 25), "{options}: {error:?}");
    }
}

#[test]
fn the_tiny_packets_of_silence_are_not_taken_for_damage() {
    for (rate, options) in STREAMING {
        println!("{options}");
        let samples = read_whole(&record(&format!("gt(t\\,2)*lt(t\\,3)*{GLIDE}"), rate, 6.0, options));
        assert!(
            samples.len().abs_diff(6 * SAMPLES_PER_SECOND) <= 130 * MILLISECOND,
            "{options}: {}",
            samples.len()
        );
    }
}

#[test]
fn the_large_pictures_of_a_video_are_passed_over() {
    let picture = "-f lavfi -i testsrc=s=640x480:r=5:d=2,noise=alls=100:allf=t -c:v mpeg4 -q:v 1";
    for options in
        ["-movflags faststart -f mp4", "-movflags empty_moov -frag_duration 1000000 -f mp4", "-f matroska"]
    {
        let samples = read_whole(&glide(16_000, 2.0, &format!("{picture} -c:a aac {options}")));
        assert!(
            samples.len().abs_diff(2 * SAMPLES_PER_SECOND) <= 130 * MILLISECOND,
            "{options}: {}",
            samples.len()
        );
    }
}

#[test]
fn our_own_wav_comes_back_exactly() {
    let samples = [i16::MIN, -1, 0, 1, i16::MAX];
    assert_eq!(read_whole(&wav(&samples)), samples);
}

#[test]
fn a_live_recording_has_no_duration() {
    let read = try_read(&glide(48_000, 1.0, LIVE_WEBM)).unwrap();
    assert_eq!((read.duration, read.loss), (None, None));
    assert!(read.samples.len() >= SAMPLES_PER_SECOND);
}

#[test]
fn a_wav_whose_length_was_never_written_is_read_to_its_end() {
    let samples = read_whole(&glide(16_000, 1.0, "-f wav"));
    for (file_length, data_length) in
        [(0, 0), (36, 0), (u32::MAX, u32::MAX), (0x7FFF_F024, 0x7FFF_F000), (1036, 1000)]
    {
        let mut file = wav(&samples);
        file[4..8].copy_from_slice(&file_length.to_le_bytes());
        file[40..44].copy_from_slice(&u32::to_le_bytes(data_length));
        assert!(read_whole(&file) == samples, "{data_length}");
    }
}

#[test]
fn tags_and_junk_after_a_wav_are_not_heard() {
    let trailers: [&[u8]; 4] =
        [b"\n", b"LIST\x04\0\0\0INFO", b"saved by a recorder", &[b"TAG".as_slice(), &[b' '; 125]].concat()];
    for trailer in trailers {
        assert_eq!(read_whole(&[&wav(&[1, 2]), trailer].concat()), [1, 2]);
    }
}

#[test]
fn files_that_were_joined_are_read_one_after_the_other() {
    let parts = [(48_000, "-c:a libopus -f ogg"), (22_050, "-c:a libvorbis -ac 2 -f ogg"), (8_000, "-f mp3")];
    let parts = parts.map(|(rate, options)| glide(rate, 0.5, options));
    assert!(read_whole(&parts.concat()) == parts.map(|part| read_whole(&part)).concat());
}

#[test]
fn a_silent_or_inverted_channel_does_not_silence_the_other() {
    let expected = read_whole(&glide(16_000, 1.0, "-f wav"));
    let peak = |samples: &[i16]| samples.iter().copied().max().unwrap();
    for channels in [format!("0|{GLIDE}"), format!("{GLIDE}|0"), format!("{GLIDE}|-{GLIDE}")] {
        for options in ["-f wav", "-c:a libopus -f ogg"] {
            let samples = read_whole(&record(&channels, 48_000, 1.0, options));
            assert!(likeness(&samples, &expected) > 0.98, "{channels} {options}");
            assert!(peak(&samples) > peak(&expected) / 3, "{channels} {options}");
        }
    }
}

#[test]
fn a_wav_may_have_more_channels_than_there_are_loudspeakers() {
    let expected = read_whole(&glide(16_000, 1.0, "-f wav"));
    for (channels, rate, codec) in [(19, 16_000, "s16le"), (32, 48_000, "s24le"), (64, 16_000, "f32le")] {
        let copies: String = (0..channels).map(|channel| format!("|c{channel}=c0")).collect();
        let options = format!("-af pan={channels}C{copies} -c:a pcm_{codec} -f wav");
        let samples = read_whole(&glide(rate, 1.0, &options));
        assert_eq!(samples.len(), expected.len(), "{channels}");
        assert!(likeness(&samples, &expected) > 0.98, "{channels}");
    }
}

#[test]
fn sound_too_high_to_keep_is_not_folded_into_speech() {
    let samples = read_whole(&record("sin(2*PI*9000*t)", 48_000, 0.2, "-f wav"));
    assert!(samples[100..samples.len() - 100].iter().all(|sample| sample.abs() < 100));
}

#[test]
fn a_file_with_no_audio_is_an_error_that_says_so() {
    let m4a = glide(16_000, 1.0, "-f ipod");
    let cases = [
        Vec::new(),
        "Minutes of the meeting\n".repeat(100).into(),
        vec![0; 5000],
        wav(&[]),
        [wav(&[]), b"LIST\x04\0\0\0INFO".into()].concat(),
        wav(&[1])[..30].into(),
        ffmpeg(&format!("{PICTURE} -c:v mpeg4 -f mp4")),
        ffmpeg(&format!("{PICTURE} -c:v mpeg4 -f matroska")),
        m4a[..find(&m4a, b"moov") - 100].into(),
    ];
    for (number, bytes) in cases.iter().enumerate() {
        let error = try_read(bytes).err().unwrap_or_else(|| panic!("case {number} was read"));
        assert!(error.0.contains("no audio"), "case {number}: {error}");
    }
    for options in ["-c:a ac3 -f matroska", "-c:a ac3 -f wav"] {
        let error = try_read(&glide(48_000, 0.2, options)).err().unwrap();
        assert!(error.0.contains("not supported; convert it with `ffmpeg"), "{options}: {error}");
    }
    assert!(AudioFile::open("/no/such.wav").err().unwrap().0.contains("/no/such.wav"));
}

#[test]
fn a_file_that_is_cut_short_gives_what_it_has_and_says_so() {
    for (rate, options) in STREAMING.into_iter().chain([(16_000, "-movflags faststart -f ipod")]) {
        let file = glide(rate, 3.0, options);
        let (whole, cut) = (read_whole(&file), try_read(&file[..file.len() * 4 / 5 + 1]).unwrap());
        assert!(cut.loss.is_some_and(|loss| loss.contains("cut short")), "{options}");
        let kept = cut.samples.len() - 5 * MILLISECOND;
        assert!(kept > whole.len() / 3 && cut.samples[..kept] == whole[..kept], "{options}");
    }
}

#[test]
fn a_damaged_file_is_read_on_after_the_damage_and_says_so() {
    for (rate, options) in STREAMING.into_iter().filter(|(_, options)| !options.ends_with("wav")) {
        let mut file = glide(rate, 4.0, options);
        let (whole, start) = (read_whole(&file), file.len() * 2 / 3);
        file[start..start + 600].fill(b'w');
        let read = try_read(&file).unwrap();
        assert!(read.loss.is_some_and(|loss| loss.contains("damaged")), "{options}");
        assert!(read.samples.len() > whole.len() * 3 / 4, "{options}: {}", read.samples.len());
    }
}

#[test]
fn no_bytes_make_it_panic() {
    let others = [(8_000, "-f ipod"), (8_000, "-c:a alac -f ipod"), (8_000, "-c:a adpcm_ms -f wav")];
    for (rate, options) in STREAMING.into_iter().chain(others) {
        let file = glide(rate, 0.3, options);
        for seed in 0..30 {
            let (mut random, mut file) = (StdRng::seed_from_u64(seed), file.clone());
            for _ in 0..random.random_range(1..6) {
                let reach = [64, 1024, file.len()][random.random_range(0..3)].min(file.len() - 4);
                let (start, length) = (random.random_range(0..reach), random.random_range(1..=4));
                file[start..start + length].fill([0, 0xFF, random.random()][random.random_range(0..3)]);
            }
            println!("{options}, seed {seed}");
            if let Ok(read) = try_read(&file) {
                assert!(!read.samples.is_empty());
            }
        }
    }
}
