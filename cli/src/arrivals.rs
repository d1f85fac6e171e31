//! Shows the reminders, briefs and jobs' replies that arrive during a chat, or arrived since the last one.

use anyhow::Result;
use cos_engine::ids::EndpointId;
use cos_proto::v1::{self, Origin, TurnState, event::Change, feed_item::Item, subscribe_request::Start};
use tokio::time::sleep;

use crate::{
    client::{self, Client},
    show::{days, gate, safe},
};

const RECONNECT_INTERVAL: std::time::Duration = std::time::Duration::from_secs(2);
/// How many turns back it looks when a chat begins.
const MISSED_TURNS: u32 = 20;

/// Where in the feed a chat stands. It only reads on while the chat waits for a line, so nothing cuts into a reply.
pub struct Arrivals {
    cursor: String,
}

impl Arrivals {
    /// Shows those that came after the owner's last message from this machine.
    pub async fn catch_up(client: &Client) -> Result<Self> {
        let cursor = client.status().await?.cursor;
        let request = v1::ListTurnsRequest { limit: MISSED_TURNS, ..Default::default() };
        let turns = client.turns().list(request).await?.into_inner().turns;
        let is_scheduled = |turn: &&v1::Turn| turn.origin() == Origin::Schedule;
        let since =
            turns.iter().take_while(|turn| is_scheduled(turn) || turn.endpoint != EndpointId::HOST.as_str());
        let missed: Vec<_> =
            since.filter(is_scheduled).filter(|it| it.ended_at.is_some() && !it.forgotten).collect();
        missed.iter().rev().for_each(|turn| aside!("{}\n", safe::text(&days::arrival(turn))));
        Ok(Self { cursor })
    }

    /// It ends only if the feed refuses, as it does after a restore.
    pub async fn watch(&mut self, client: &Client, mut show: impl FnMut(String)) {
        loop {
            match self.read(client, &mut show).await {
                Err(error) if !client::is_disconnect(&error) => {
                    return show(format!(
                        "Reminders no longer show here: {}.",
                        safe::text(&client::explain(&error))
                    ));
                }
                _ => sleep(RECONNECT_INTERVAL).await,
            }
        }
    }

    async fn read(&mut self, client: &Client, show: &mut impl FnMut(String)) -> Result<()> {
        let request =
            v1::SubscribeRequest { start: Some(Start::Cursor(self.cursor.clone())), ..Default::default() };
        let mut feed = client.feed().subscribe(request).await?.into_inner();
        while let Some(item) = feed.message().await? {
            let Some(Item::Event(event)) = item.item else { continue };
            match event.change {
                Some(Change::TurnEnded(turn))
                    if turn.origin() == Origin::Schedule && turn.state() != TurnState::Cancelled =>
                {
                    show(safe::text(&days::arrival(&turn)).to_string());
                }
                Some(Change::GateOpened(it))
                    if client.turn(&it.turn_id, false).await?.origin() == Origin::Schedule =>
                {
                    show(safe::text(&gate::with_advice(&it)).to_string());
                }
                _ => {}
            }
            self.cursor = event.cursor;
        }
        Ok(())
    }
}
