//! Sound that a chunk holds and that does not come out is always reported, so that its audio is kept.

use cos_engine::ports::speech::Codecs;
use cos_fixtures::recording::ffmpeg;
use cos_speech::audio::Formats;

fn noise(options: &str) -> Vec<u8> {
    ffmpeg(&format!("-f lavfi -i anoisesrc=d=14:r=16000:a=0.3:seed=1 {options}"))
}

#[test]
fn a_chunk_that_is_partly_damaged_says_so() {
    for options in ["-f flac", "-f mp3", "-c:a libopus -f ogg", "-c:a libopus -f webm"] {
        let (mut file, mut decoder) = (noise(options), Formats.decoder());
        decoder.push(file.clone()).unwrap();
        assert_eq!((decoder.loss(), decoder.held_back()), (None, None), "{options}");

        let quarter = file.len() / 4;
        file[quarter..].fill(0);
        let is_refused = decoder.push(file).is_err();
        assert!(is_refused || decoder.loss().is_some() || decoder.held_back().is_some(), "{options}");
    }
}

#[test]
fn slices_of_an_m4a_whose_index_never_comes_are_not_taken_for_silence() {
    let (file, mut decoder) = (noise("-f ipod"), Formats.decoder());
    let refusals =
        file.chunks(file.len().div_ceil(5)).take(4).filter(|slice| decoder.push(slice.to_vec()).is_err());
    assert!(refusals.count() > 0 || decoder.held_back().is_some());
}

#[test]
fn a_stream_that_stops_anywhere_has_lost_nothing_to_speak_of() {
    for options in ["-c:a libopus -live 1 -f webm", "-f wav", "-f mp3"] {
        let (file, mut decoder) = (noise(options), Formats.decoder());
        for slice in file.chunks(file.len() / 7) {
            decoder.push(slice.to_vec()).unwrap();
            assert_eq!((decoder.loss(), decoder.held_back()), (None, None), "{options}");
        }
    }
}
