//! What a client waits for.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use cos_benches::figures::{median, percentile};
use cos_fixtures::home::Home;
use tokio::time::sleep;

use crate::{
    link::Link,
    recording::{CHUNK_SECONDS, Recording},
};

const ACKNOWLEDGEMENTS: usize = 200;
const BETWEEN_CHUNKS: Duration = Duration::from_millis(10);
/// In chunks. They end at different points of a window.
const LIVE_LENGTHS: [usize; 6] = [3, 4, 5, 6, 7, 8];

pub async fn measure(home: &Home, recording: &Recording) -> Result<()> {
    let server = home.serve();
    let mut chunks = recording.chunks.iter().cycle();
    println!("| Wait | Median | p99 or worst |\n| --- | --- | --- |");

    // It loads the model.
    let first = Link::begin(home, &server, "first").await?;
    first.put(0, &recording.chunks[0]).await?;
    first.save(1, false).await?;

    let mut saves = Vec::new();
    for length in LIVE_LENGTHS {
        let link = Link::begin(home, &server, &format!("live {length}")).await?;
        let _provisional_words = link.follow().await?;
        for (number, chunk) in chunks.by_ref().take(length).enumerate() {
            // Only the end is at the pace of speech: by then the server has caught up, as it would have live.
            if number + 1 == length {
                sleep(Duration::from_secs(CHUNK_SECONDS as u64)).await;
            }
            link.put(number, chunk).await?;
        }
        let began = Instant::now();
        ensure!(!link.save(length, false).await?.transcript.is_empty(), "a live meeting has no transcript");
        saves.push(began.elapsed().as_secs_f64());
    }
    println!(
        "| Saving a live meeting | {:.2} s | {:.2} s |",
        median(saves.clone()),
        saves.into_iter().fold(0.0, f64::max)
    );

    // Without chunk 0 nothing is recognised for 20 s. With it, the recogniser falls further behind with each chunk.
    for (recognition, first_number) in [("idle", 1), ("busy", 0)] {
        let (link, mut waits) = (Link::begin(home, &server, recognition).await?, Vec::new());
        for (number, chunk) in (first_number..).zip(chunks.by_ref().take(ACKNOWLEDGEMENTS)) {
            let began = Instant::now();
            link.put(number, chunk).await?;
            waits.push(began.elapsed().as_secs_f64() * 1000.0);
            sleep(BETWEEN_CHUNKS).await;
        }
        println!(
            "| A 160 KB chunk, with recognition {recognition} | {:.2} ms | {:.2} ms |",
            median(waits.clone()),
            percentile(waits, 99)
        );
    }
    Ok(())
}
