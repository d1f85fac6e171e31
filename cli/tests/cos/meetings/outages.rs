use cos_fixtures::{disk::Disk, recording::ffmpeg};
use cos_proto::v1::{MeetingState, event::Change, feed_item::Item};
use tonic::Code;

use super::*;

#[tokio::test]
async fn webm_slices_through_kills_and_a_late_chunk_give_the_words_of_the_whole_file() {
    let home = listening_home("");
    let plain = scratch_file(&home, "plain.wav", &wav(&[speech(), speech()].concat()));
    let file = ffmpeg(&format!("-i {plain} -c:a libopus -b:a 32k -live 1 -f webm"));
    let slices: Vec<_> = file.chunks(file.len().div_ceil(13)).collect();
    let lives: [&[usize]; 3] = [&[5, 1, 12, 1], &[0, 3, 2, 4], &[11, 6, 8, 5, 9, 10]];
    let mut acknowledged = std::collections::BTreeSet::new();
    for numbers in lives {
        let server = home.serve();
        let api = Api::host(&home, &server);
        let meeting = begin(&api, "it").await;
        assert_eq!(held(&meeting), Vec::from_iter(acknowledged.clone()));
        for &number in numbers {
            assert_eq!(
                put(&api, &meeting, number, slices[number]).await.unwrap(),
                acknowledged.insert(number)
            );
        }
        server.kill();
    }

    let server = home.serve();
    let api = Api::host(&home, &server);
    let meeting = begin(&api, "it").await;
    assert_eq!(put(&api, &meeting, 3, slices[4]).await.unwrap_err().code(), Code::AlreadyExists);
    let early = save(&api, &meeting, 13).await;
    assert_eq!(early.receipt.unwrap().gaps, [v1::ChunkRange { first: 7, last: 7 }]);
    assert!(
        early.transcript.trim_end_matches('.').ends_with("Friday"),
        "the words after the gap are there: {}",
        early.transcript
    );
    put(&api, &meeting, 7, slices[7]).await.unwrap();
    let revised = save(&api, &meeting, 13).await;
    assert_eq!((revised.state(), &revised.path), (MeetingState::Saved, &early.path));
    assert!(revised.lines.is_sorted_by(|one, next| one.end_ms <= next.start_ms), "{:?}", revised.lines);

    let whole = begin(&api, "whole").await;
    put(&api, &whole, 0, &file).await.unwrap();
    assert_heard(&[SENTENCES, SENTENCES].concat(), &revised.transcript);
    assert!(word_error_rate(&save(&api, &whole, 1).await.transcript, &revised.transcript) < 0.05);
}

#[tokio::test]
async fn the_feed_has_provisional_words_and_then_the_passage() {
    let home = listening_home("");
    let server = home.serve();
    let api = Api::host(&home, &server);
    let meeting = begin(&api, "it").await;
    let request = v1::SubscribeRequest {
        meeting_id: meeting.meeting_id.clone(),
        provisional: true,
        ..Default::default()
    };
    let mut feed = api.feed(request).await.unwrap();
    let text = |lines: &[v1::TranscriptLine]| {
        lines.iter().map(|line| line.text.as_str()).collect::<Vec<_>>().join(" ")
    };

    put(&api, &meeting, 0, &wav(&say(SENTENCES[1]))).await.unwrap();
    loop {
        match feed.next().await.unwrap().unwrap() {
            Item::Provisional(words) => break assert_heard(&SENTENCES[1..2], &text(&words.lines)),
            Item::Event(event) => assert!(event.change.is_none() && event.meeting_id == meeting.meeting_id),
            other => panic!("{other:?}"),
        }
    }
    save(&api, &meeting, 1).await;
    let Some(Change::Passage(passage)) =
        feed.events_until(|it| it.change.is_some()).await.pop().unwrap().change
    else {
        panic!()
    };
    assert_heard(&SENTENCES[1..2], &text(&passage.lines));
}

#[tokio::test]
#[ignore = "needs root on Linux, and a loop device"]
async fn on_real_disks_acknowledged_chunks_survive_power_cuts_and_a_full_disk() {
    let (disk, listening) = (Disk::new(48), listening_home(""));
    let config = fs::read(listening.path("config.toml")).unwrap();
    let home = listening.at(disk.folder().join("cos"));
    fs::write(home.path("config.toml"), config).unwrap();
    fs::File::open(home.path("config.toml")).unwrap().sync_all().unwrap();
    let chunks: Vec<_> = speech().chunks(20_000).map(wav).collect();

    // After a plain kill, the next server builds on writes that only the page cache has.
    let mut sent = 0;
    for (count, is_cut) in [(1, true), (2, false), (1, true), (chunks.len() - 5, true)] {
        let server = home.serve();
        let api = Api::host(&home, &server);
        let meeting = begin(&api, "it").await;
        assert_eq!(held(&meeting), Vec::from_iter(0..sent));
        for (number, chunk) in chunks.iter().enumerate().skip(sent).take(count) {
            put(&api, &meeting, number, chunk).await.unwrap();
        }
        sent += count;
        server.kill();
        if is_cut {
            disk.cut_power();
        }
    }

    let server = home.serve();
    let api = Api::host(&home, &server);
    let meeting = begin(&api, "it").await;
    disk.fill(2 << 20);
    assert_eq!(
        put(&api, &meeting, sent, &wav(&silence(120.0))).await.unwrap_err().code(),
        Code::ResourceExhausted
    );
    disk.free();
    put(&api, &meeting, sent, &chunks[sent]).await.unwrap();
    let saved = save(&api, &meeting, chunks.len()).await;
    assert_eq!(saved.receipt.map(|it| (it.gaps, it.unreadable)), Some((vec![], vec![])));
    assert_heard(&SENTENCES, &saved.transcript);
}
