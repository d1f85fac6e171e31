//! The same recording, sent cleanly and sent badly.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use cos_fixtures::{home::Home, speech::word_error_rate};
use cos_proto::v1;
use rand::{RngExt, rngs::StdRng, seq::SliceRandom};
use tokio::time::{sleep, timeout};

use crate::{link::Link, recording::Recording};

const DROPPED: f64 = 0.1;
const REPEATED: f64 = 0.1;
const LONGEST_LIFE_MS: u64 = 6000;

pub async fn measure(
    [clean, bad]: [&Home; 2],
    recording: &Recording,
    kills: usize,
    random: &mut StdRng,
) -> Result<bool> {
    println!("\n| Upload | Seconds | Revisions | Word errors |\n| --- | --- | --- | --- |");
    let report = |name: String, began: Instant, meeting: v1::Meeting| {
        let (receipt, errors) = (
            meeting.receipt.unwrap_or_default(),
            100.0 * word_error_rate(&recording.words, &meeting.transcript),
        );
        ensure!(
            receipt.gaps.is_empty() && receipt.chunks as usize == recording.chunks.len(),
            "chunks are missing"
        );
        ensure!(meeting.lines.is_sorted_by(|one, next| one.end_ms <= next.start_ms), "a time goes backwards");
        println!("| {name} | {:.0} | {} | {errors:.2}% |", began.elapsed().as_secs_f64(), receipt.revision);
        Ok(errors)
    };
    let began = Instant::now();
    let of_clean = report("In order".into(), began, finish(clean, recording).await?)?;
    let began = Instant::now();
    send_badly(bad, recording, kills, random).await?;
    let of_bad = report(
        format!("Shuffled, repeated and dropped, with {kills} × `kill -9`"),
        began,
        finish(bad, recording).await?,
    )?;
    Ok((of_bad - of_clean).abs() <= 1.0)
}

/// Each life of the server gets the next stretch of the recording and what was dropped before, in any order.
/// Halfway, the meeting is saved too early. Every other kill comes while chunks are in flight.
async fn send_badly(home: &Home, recording: &Recording, kills: usize, random: &mut StdRng) -> Result<()> {
    let mut acknowledged = Vec::new();
    for life in 1..=kills {
        let server = home.serve();
        let link = Link::begin(home, &server, "it").await?;
        ensure!(acknowledged.iter().all(|number| link.holds(*number)), "an acknowledged chunk was lost");
        let made = recording.chunks.len() * life / kills;
        let mut numbers: Vec<_> = (0..made)
            .filter(|number| random.random_bool(if link.holds(*number) { REPEATED } else { 1.0 - DROPPED }))
            .collect();
        numbers.shuffle(random);
        let is_in_flight = life % 2 == 0;
        let lifetime = Duration::from_millis(
            random.random_range(..if is_in_flight { numbers.len() as u64 + 1 } else { LONGEST_LIFE_MS }),
        );
        let sending = async {
            for number in numbers {
                link.put(number, &recording.chunks[number]).await?;
                acknowledged.push(number);
            }
            if life == kills / 2 {
                link.save(made, true).await?;
            }
            sleep(lifetime).await;
            anyhow::Ok(())
        };
        timeout(lifetime, sending).await.unwrap_or(Ok(()))?;
        server.kill();
    }
    Ok(())
}

/// Sends what the server lacks, in order, and saves.
async fn finish(home: &Home, recording: &Recording) -> Result<v1::Meeting> {
    let server = home.serve();
    let link = Link::begin(home, &server, "it").await?;
    for (number, chunk) in recording.chunks.iter().enumerate().filter(|(number, _)| !link.holds(*number)) {
        link.put(number, chunk).await?;
    }
    ensure!(link.count_meetings().await? == 1, "there is more than one meeting");
    link.save(recording.chunks.len(), false).await
}
