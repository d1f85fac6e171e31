//! Whatever a disk gives back, decoding it ends in a value or an error.

use std::sync::LazyLock;

use cos_engine::{
    codec,
    event::Event,
    ids::{Hash, Seq},
    log::{
        Format,
        frames::{Frame, Frames},
        salvage::ArchiveFile,
    },
    record::{Body, Page, Record},
};
use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};

use crate::scratch::*;

static FILE: LazyLock<Vec<u8>> =
    LazyLock::new(|| Home::with(&["one", &"two".repeat(50), "three"]).archive_bytes());

fn last_page() -> &'static [u8] {
    &FILE[page_offsets(&FILE)[2] + 8..]
}

fn noise() -> impl Strategy<Value = Vec<u8>> {
    vec(prop_oneof![any::<u8>(), 0..4u8, 250..=255u8], 0..200)
}

fn mangled(bytes: &'static [u8]) -> impl Strategy<Value = Vec<u8>> {
    (vec(any::<(Index, u8)>(), 0..4), any::<Option<Index>>()).prop_map(move |(changes, end)| {
        let mut bytes = bytes.to_vec();
        changes.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
        bytes.truncate(end.map_or(usize::MAX, |end| end.index(bytes.len())));
        bytes
    })
}

fn read_page(bytes: &[u8]) {
    let Ok(page) = Page::decode(bytes) else { return };
    page.records.iter().for_each(|record| drop(Event::read(record, None)));
    assert!(Page::could_be(&page.encode()));
    page.follows(page.first().previous(), Hash::default());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn pages(bytes in prop_oneof![noise(), mangled(last_page())]) {
        read_page(&bytes);
    }

    #[test]
    fn well_packed_noise(plain in noise(), first in prop_oneof![Just(0), Just(u64::MAX), any::<u64>()]) {
        read_page(&[codec::encode(&(first, Hash::default(), plain.len())), lz4_flex::block::compress(&plain)].concat());
    }

    #[test]
    fn records(facts in noise(), seq: u64) {
        if let Ok(record) = Record::from_parts(Seq(seq), [&[1], &facts[..]].concat(), Body::Empty) {
            prop_assert!(record.header.previous.is_none_or(|previous| previous < record.seq()));
            drop(Event::read(&record, None));
        }
    }

    #[test]
    fn files(bytes in prop_oneof![noise(), mangled(&FILE)]) {
        drop(Format::parse(&bytes, "file".as_ref()));
        if let Ok(mut frames) = Frames::new(&bytes[..], "file".as_ref()) {
            while let Frame::Whole(payload) = frames.next_frame().unwrap() {
                prop_assert!(FILE.windows(payload.len()).any(|written| written == payload));
            }
        }
        prop_assert!(ArchiveFile::new(bytes, "file".as_ref()).unwrap().count() <= 7);
    }
}
