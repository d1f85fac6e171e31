use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use cos_proto::v1;

use crate::{
    home::Home,
    session::Session,
    show::{self, Out},
};

const PREVIEW_LETTERS: usize = 60;

#[derive(Args)]
pub struct ListTurns {
    /// Only those of this conversation
    #[arg(long)]
    conversation: Option<String>,
    /// How many to show
    #[arg(long, default_value_t = 20)]
    limit: u32,
}

impl ListTurns {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        let mut request = v1::ListTurnsRequest {
            conversation: self.conversation.unwrap_or_default(),
            before: 0,
            limit: self.limit,
        };
        Session::manage(home, out, async |client| {
            while request.limit > 0 {
                let page = client.turns().list(request.clone()).await?.into_inner();
                page.turns
                    .iter()
                    .try_for_each(|turn| out.print(|| show::turn::json(turn, &[]), || line(turn)))?;
                request.before = page.next_before;
                request.limit =
                    if page.next_before == 0 { 0 } else { request.limit - page.turns.len() as u32 };
            }
            Ok(ExitCode::SUCCESS)
        })
        .await
    }
}

fn line(turn: &v1::Turn) -> String {
    let words =
        if show::days::is_reminder(turn) && !turn.reply.is_empty() { &turn.reply } else { &turn.text };
    let preview: String = words.lines().next().unwrap_or_default().chars().take(PREVIEW_LETTERS).collect();
    format!("{:>5}  {}  {:9}  {preview}", turn.number, turn.turn_id, show::turn::state(turn))
}
