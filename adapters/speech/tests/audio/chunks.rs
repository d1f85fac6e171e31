use cos_engine::ports::speech::Codecs;
use cos_speech::audio::{Formats, wav};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;

/// Slices of up to 1, 10, 1,000 or 10,000 bytes, by the seed.
fn slices(mut file: &[u8], seed: u64) -> Vec<&[u8]> {
    let (mut random, longest) = (StdRng::seed_from_u64(seed), [1, 10, 1_000, 10_000][seed as usize % 4]);
    let mut slices = Vec::new();
    while !file.is_empty() {
        slices.extend(file.split_off(..random.random_range(1..=longest).min(file.len())));
    }
    slices
}

/// The samples of each chunk.
#[track_caller]
fn decode(chunks: &[&[u8]]) -> Vec<Vec<i16>> {
    let mut decoder = Formats.decoder();
    chunks.iter().map(|chunk| decoder.push(chunk.to_vec())).collect::<Result<_, _>>().unwrap()
}

#[track_caller]
fn assert_all_but_a_moment(found: &[i16], whole: &[i16]) {
    assert!(
        whole.starts_with(found) && whole.len() - found.len() <= 5 * MILLISECOND,
        "{} of {}",
        found.len(),
        whole.len()
    );
}

#[test]
fn a_file_in_arbitrary_slices_decodes_to_the_same_samples_as_the_whole() {
    let others = [
        (44_100, "-ac 2 -f ipod"),
        (44_100, "-movflags faststart -f ipod"),
        (48_000, "-c:a libopus -movflags frag_keyframe -frag_duration 250000 -f mp4"),
        (44_100, "-write_xing 0 -write_id3v1 1 -metadata title=x -f mp3"),
        (8_000, "-f aiff"),
    ];
    for (rate, options) in STREAMING.into_iter().chain(others) {
        let file = glide(rate, 1.0, options);
        let whole = read_whole(&file);
        for seed in 1..8 {
            println!("{options}, seed {seed}");
            assert_all_but_a_moment(&decode(&slices(&file, seed)).concat(), &whole);
        }
    }
}

#[test]
fn a_browsers_clusters_of_unknown_size_change_nothing() {
    const CLUSTER: &[u8] = b"\x1F\x43\xB6\x75";
    let sized = glide(48_000, 2.0, &LIVE_WEBM.replace("30000", "500"));
    let (mut rest, mut live) = (sized.as_slice(), Vec::new());
    for _ in 0..4 {
        live.extend(rest.split_off(..find(rest, CLUSTER) + CLUSTER.len()).unwrap());
        live.extend(b"\x01\xFF\xFF\xFF\xFF\xFF\xFF\xFF");
        rest = &rest[rest[0].leading_zeros() as usize + 1..];
    }
    live.extend(rest);
    let whole = read_whole(&sized);
    assert!(read_whole(&live) == whole);
    for seed in 0..24 {
        assert!(decode(&slices(&live, seed)).concat() == whole, "seed {seed}");
    }
}

#[test]
fn whole_wav_chunks_are_exact_even_after_a_gap() {
    let mut decoder = Formats.decoder();
    for samples in [vec![1, -2, i16::MAX], vec![], vec![i16::MIN; 100_000]] {
        assert!(Formats.begins_file(&wav(&samples)));
        assert_eq!(decoder.push(wav(&samples)).unwrap(), samples);
        decoder.skip();
    }
}

#[test]
fn a_whole_file_in_a_chunk_loses_nothing_to_resampling() {
    for options in ["-f wav", "-f flac", "-f mp3", "-f ipod", "-c:a libvorbis -f ogg"] {
        let file = glide(44_100, 0.5, options);
        let (whole, chunks) = (read_whole(&file), decode(&[&file, &file]));
        assert!(whole.len() >= SAMPLES_PER_SECOND / 2 && chunks[0] == chunks[1], "{options}");
        // Ogg's reader does not tell that a page was the last.
        match options.ends_with("ogg") {
            true => assert_all_but_a_moment(&chunks[0], &whole),
            false => assert!(chunks[0] == whole, "{options}"),
        }
    }
}

#[test]
fn only_a_files_start_begins_it() {
    for (rate, options) in STREAMING {
        let file = glide(rate, 1.0, &format!("-id3v2_version 0 {options}"));
        let starts: Vec<_> = (0..file.len()).filter(|start| Formats.begins_file(&file[*start..])).collect();
        assert_eq!(starts, if options.ends_with("adts") { vec![] } else { vec![0] }, "{options}");
    }
}

#[test]
fn a_recorder_may_restart_anywhere_and_each_chunk_keeps_its_samples() {
    let files = STREAMING.iter().filter(|(_, options)| !options.ends_with("adts"));
    let files: Vec<_> = files.map(|(rate, options)| glide(*rate, 0.6, options)).collect();
    for (seed, second) in (0..).zip(files.iter().chain(&files)) {
        println!("seed {seed}");
        let mut random = StdRng::seed_from_u64(seed);
        let first = &files[random.random_range(0..files.len())];
        let (before, after) = (&first[..random.random_range(64..first.len())], slices(second, seed));
        let alone = decode(&after);
        // Until a header is known for one, its bytes go to the file before.
        let header_chunks = (1..).find(|count| Formats.begins_file(&after[..*count].concat())).unwrap();
        let mut decoder = Formats.decoder();
        let results: Vec<_> =
            [before].iter().chain(&after).map(|chunk| decoder.push(chunk.to_vec())).collect();
        let kept: Vec<_> = results.into_iter().skip(header_chunks).map(Result::unwrap).collect();
        assert!(kept == alone[header_chunks - 1..]);
    }
}

#[test]
fn decoding_resumes_soon_after_a_gap() {
    for (rate, options) in STREAMING.into_iter().chain([(16_000, "-c:a pcm_f32le -ac 2 -f wav")]) {
        let file = glide(rate, 4.0, options);
        let whole = read_whole(&file);
        for seed in 0..4 {
            let mut decoder = Formats.decoder();
            decoder.push(file[..file.len() / 2].into()).unwrap();
            decoder.skip();
            let rest = slices(&file[file.len() * 3 / 5 + seed..], seed as u64);
            let found: Vec<_> =
                rest.into_iter().flat_map(|slice| decoder.push(slice.into()).expect(options)).collect();
            assert!(found.len() > whole.len() * 3 / 10, "{options}, seed {seed}: {}", found.len());
            // The padding at the end may be left on, so a stretch near the end is sought around its place.
            let (end, sought) = (found.len() - 2000, &whole[whole.len() - 6000..][..400]);
            let best =
                (end - 6000..end - 3000).map(|start| likeness(&found[start..], sought)).fold(0.0, f64::max);
            assert!(best > 0.99, "{options}, seed {seed}: {best}");
        }
    }
}

#[test]
fn a_gap_may_come_before_the_first_packet() {
    let cases: [(_, &[u8], _); 4] = [
        (LIVE_WEBM, b"\x1F\x43\xB6\x75", 0),
        (FRAGMENTED_MP4, b"mdat", 0),
        ("-f wav", b"data", 8),
        ("-f flac", b"fLaC", 100),
    ];
    for (options, mark, further) in cases {
        let (file, mut decoder) = (glide(16_000, 2.0, options), Formats.decoder());
        assert_eq!(decoder.push(file[..find(&file, mark) + further].into()).unwrap(), [0; 0], "{options}");
        decoder.skip();
        let found = decoder.push(file[file.len() * 2 / 3..].into()).expect(options);
        assert!(found.len() > SAMPLES_PER_SECOND / 5, "{options}: {}", found.len());
    }
}

#[test]
fn slices_whose_header_never_came_are_an_error() {
    for (rate, options) in
        STREAMING.into_iter().filter(|(_, it)| !it.ends_with("mp3") && !it.ends_with("adts"))
    {
        let file = glide(rate, 2.0, options);
        for before in [None, Some(wav(&[1, 2]))] {
            let mut decoder = Formats.decoder();
            before.into_iter().for_each(|before| assert_eq!(decoder.push(before).unwrap(), [1, 2]));
            decoder.skip();
            for slice in file[file.len() / 2..].chunks_exact(1000) {
                let error = decoder.push(slice.into()).expect_err(options);
                assert!(error.0.contains("beginning is missing"), "{options}: {error}");
            }
            assert_eq!(decoder.push(wav(&[3])).unwrap(), [3]);
        }
    }
}

#[test]
fn bytes_that_are_no_audio_are_an_error_and_the_next_file_is_read() {
    let mut decoder = Formats.decoder();
    for junk in [b"hello".to_vec(), vec![0; 3200], b"<html>Sign in to use this network</html>".into()] {
        let error = decoder.push(junk).unwrap_err();
        assert!(error.0.contains("no audio"), "{error}");
        assert_eq!(decoder.push(wav(&[7])).unwrap(), [7]);
    }
}

#[test]
fn a_chunk_of_more_than_an_hour_is_refused() {
    let mut file = wav(&[]);
    file.resize(44 + 2 * (3600 * SAMPLES_PER_SECOND + 1), 0);
    let mut decoder = Formats.decoder();
    assert!(decoder.push(file).unwrap_err().0.contains("more than an hour"));
    assert_eq!(decoder.push(wav(&[7])).unwrap(), [7]);
}
