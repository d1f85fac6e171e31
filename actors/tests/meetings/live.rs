use cos_actors::{FeedItem, NewMeeting, Start, Subscription, Until};
use cos_engine::{
    event::Event,
    meeting::{self, Kind},
    ports::speech::Lane,
    record::Entity,
};

use crate::rig::*;

#[test]
fn provisional_words_come_first_and_the_passage_takes_their_place() {
    let rig = Rig::new();
    rig.life(async |cos| {
        let id = cos.begin("it", Kind::Meeting).await;
        let following = Subscription { meeting: Some(id), captions: true, ..Subscription::default() };
        let mut feed = cos.runtime.subscribe(&cos.host, following).await.unwrap();
        let mut next_words = async || loop {
            let (kind, lines) = match feed.next().await.unwrap().unwrap() {
                FeedItem::Caption(caption) => ("provisional", caption.lines.clone()),
                FeedItem::Stored(stored) => match &stored.event {
                    Event::Meeting(meeting::Event::Recognised { passage, words }) => {
                        ("passage", words.get().unwrap().lines_from(passage.start_ms).collect())
                    }
                    _ => continue,
                },
                _ => continue,
            };
            return (
                kind,
                lines
                    .iter()
                    .map(|line| format!("{} {}", line.start_ms, line.text))
                    .collect::<Vec<_>>()
                    .join(", "),
            );
        };
        cos.put(id, 0, &say(1..3), "").await.unwrap();
        assert_eq!(next_words().await, ("provisional", "0 w1, 300 w2".into()));
        cos.put(id, 1, &say(3..6), "").await.unwrap();
        assert_eq!(next_words().await, ("passage", "0 w1, 300 w2, 600 w3, 900 w4".into()));
        assert_eq!(next_words().await, ("provisional", "1199 w5".into()));
    });
}

#[test]
fn no_provisional_words_are_made_for_nobody() {
    let (rig, chunks) = (Rig::new(), sliced(1..20));
    rig.life(async |cos| cos.save(cos.record("it", &chunks, 0..chunks.len()).await).await);
    assert!(rig.speech.windows.lock().iter().all(|(lane, _)| *lane == Lane::Committed));
}

#[test]
fn only_the_owners_devices_reach_meetings() {
    Rig::new().life(async |cos| {
        let (id, local) = (cos.record("it", &[say([1])], [0]).await, cos.runtime.local_caller());
        cos.save(id).await;
        assert!(cos.runtime.meeting(&local, id, Until::Now, |_| ()).await.is_err());
        assert!(cos.runtime.meetings(&local, (None, None), |_| Some(())).await.is_err());
        assert!(
            cos.runtime
                .begin_meeting(&local, NewMeeting { key: "it".into(), ..NewMeeting::default() })
                .await
                .is_err()
        );

        cos.runtime.halt(&cos.host).await.unwrap();
        let everything = Subscription { start: Start::Beginning, captions: true, ..Subscription::default() };
        let mut feed = cos.runtime.subscribe(&local, everything).await.unwrap();
        while let Some(FeedItem::Stored(stored)) = feed.next().await.unwrap() {
            assert_ne!(stored.record.header.entity, Entity::Meeting(id));
            if stored.record.header.entity == Entity::Broker {
                return;
            }
        }
        panic!("the feed never reached the halt");
    });
}

#[test]
fn the_list_is_newest_first_in_pages() {
    let rig = Rig::new();
    let mut ids =
        rig.life(async |cos| vec![cos.begin("a", Kind::Meeting).await, cos.begin("b", Kind::Meeting).await]);
    rig.life(async |cos| {
        ids.push(cos.begin("c", Kind::Dictation).await);
        cos.put(ids[0], 0, &say([1]), "").await.unwrap();
        let first = cos.runtime.meetings(&cos.host, (None, Some(2)), |it| Some(it.id)).await.unwrap();
        let rest = cos.runtime.meetings(&cos.host, (first.next, Some(2)), |it| Some(it.id)).await.unwrap();
        assert_eq!((first.meetings, rest.meetings, rest.next), (vec![ids[2], ids[1]], vec![ids[0]], None));
    });
}
