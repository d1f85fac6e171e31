//! Shows the reminders, briefs and jobs' replies that arrive during a chat, or arrived since the last message.

use anyhow::Result;
use cos_engine::{ids::EndpointId, limits};
use cos_proto::v1::{self, Origin, TurnState, event::Change, feed_item::Item, subscribe_request::Start};
use tokio::time::sleep;

use crate::{
    client::{self, Client},
    config::Config,
    home::Home,
    session::Session,
    show::{days, gate, safe, timestamp},
};

const RECONNECT_INTERVAL: std::time::Duration = std::time::Duration::from_secs(2);
/// How many turns back it looks for the owner's last message.
const LOOK_BACK: usize = 5000;
/// Of the briefs and jobs' replies that were missed. Every reminder is shown.
const MISSED_REPLIES: usize = 10;

/// A message from this machine counts as having seen all before it, so whatever sends one calls this first.
pub async fn catch_up(session: &mut Session, home: &Home) -> Result<()> {
    let is_temporary = session.is_temporary();
    let news = session.persist(async |client| {
        let mut news = missed(client).await?;
        if is_temporary {
            news.extend(overdue(client, home).await?);
        }
        Ok(news)
    });
    match news.await {
        Ok(news) => news.iter().for_each(|it| aside!("{}\n", safe::text(it))),
        Err(error) if client::is_disconnect(&error) => return Err(error),
        Err(error) => aside!("Missed reminders cannot be shown: {}.", safe::text(&client::explain(&error))),
    }
    Ok(())
}

/// A sentence for each reminder that a server would have delivered by now.
pub async fn overdue(client: &Client, home: &Home) -> Result<Vec<String>> {
    let mut all = client.schedules().list(v1::ListSchedulesRequest {}).await?.into_inner().schedules;
    all.retain(days::is_overdue);
    if all.is_empty() {
        return Ok(Vec::new());
    }
    let zone = Config::load(home)?.time_zone()?;
    Ok(all.iter().map(|it| days::overdue(it, &zone)).collect())
}

/// Those that ended after the owner's last message from this machine, oldest first.
async fn missed(client: &Client) -> Result<Vec<String>> {
    let is_scheduled = |turn: &v1::Turn| turn.origin() == Origin::Schedule;
    let is_own = |turn: &&v1::Turn| {
        !is_scheduled(turn) && turn.lane.is_empty() && turn.endpoint == EndpointId::HOST.as_str()
    };
    let (mut request, mut turns, mut read) = (v1::ListTurnsRequest::default(), Vec::new(), 0);
    let last_message = loop {
        let page = client.turns().list(request.clone()).await?.into_inner();
        let own = page.turns.iter().find(is_own).map(|turn| timestamp(turn.accepted_at));
        read += page.turns.len();
        turns.extend(page.turns.into_iter().filter(is_scheduled));
        if own.is_some() || page.next_before == 0 || read >= LOOK_BACK {
            break own.flatten();
        }
        (request.before, request.limit) = (page.next_before, limits::TURNS_PER_PAGE as u32);
    };
    turns.retain(|it| timestamp(it.ended_at) > last_message && !it.forgotten);
    let mut replies = 0;
    turns.retain(|it| {
        replies += usize::from(!days::is_reminder(it));
        days::is_reminder(it) || replies <= MISSED_REPLIES
    });
    let more = replies.saturating_sub(MISSED_REPLIES);
    let more =
        (more > 0).then(|| format!("Earlier briefs and jobs' replies: {more}. `cos turns` lists them."));
    Ok(more.into_iter().chain(turns.iter().rev().map(days::arrival)).collect())
}

/// Where in the feed a chat stands. It only reads on while the chat waits for a line, so nothing cuts into a reply.
pub struct Arrivals {
    cursor: String,
}

impl Arrivals {
    pub async fn from_now(client: &Client) -> Result<Self> {
        Ok(Self { cursor: client.status().await?.cursor })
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
