use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use cos_engine::{ids::EndpointId, limits, refusal::Refusal};
use cos_proto::v1::{ListTurnsRequest, Turn, TurnState};
use tonic::Status;

use super::ask::{Setting, submit};
use crate::{
    arrivals::{Arrivals, catch_up},
    attach, client,
    follow::follow,
    home::Home,
    hosting::Purpose,
    keyboard::{Keyboard, Typed},
    session::Session,
    show::{self, Out, safe},
};

const ATTACH: &str = "/attach ";

#[derive(Args, Default)]
pub struct Chat {
    #[command(flatten)]
    setting: Setting,
}

impl Chat {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        Session::run(home, Purpose::RunTurns, out, async |session| {
            let mut arrivals = None;
            if out.is_interactive() {
                greet(session).await?;
                arrivals = Some(session.persist(Arrivals::from_now).await?);
            }
            catch_up(session, home).await?;
            if out.is_interactive() {
                self.carry_on(session, out).await?;
            }
            let keyboard = Keyboard::new()?;
            let (mut status, mut attached) = (ExitCode::SUCCESS, Vec::new());
            let mut printer = None;
            loop {
                let show = arrivals
                    .as_ref()
                    .filter(|_| !session.is_temporary())
                    .map(|_| printer.get_or_insert_with(|| keyboard.printer()));
                let watch = async {
                    if let Some((arrivals, show)) = arrivals.as_mut().zip(show) {
                        arrivals.watch(session.client(), show).await;
                    }
                    std::future::pending().await
                };
                let typed = tokio::select! {
                    typed = keyboard.message(if out.is_interactive() { "> " } else { "" }) => typed?,
                    never = watch => never,
                };
                match typed {
                    Typed::Line(line) if matches!(line.trim(), "/quit" | "/exit") => break,
                    Typed::Line(line) if line.trim().starts_with(ATTACH) => {
                        if let Err(cause) =
                            add_file(session, &line.trim()[ATTACH.len()..], &mut attached).await
                        {
                            aside!("Not attached: {}.", safe::text(&client::explain(&cause)));
                            // A script's next line would be a question about a file that is not there.
                            if !out.is_interactive() {
                                return Ok(ExitCode::FAILURE);
                            }
                        }
                    }
                    Typed::Line(line) if !line.trim().is_empty() => {
                        if self.say(session, out, line, std::mem::take(&mut attached)).await?
                            != ExitCode::SUCCESS
                            && !out.is_interactive()
                        {
                            status = ExitCode::FAILURE;
                        }
                    }
                    Typed::Line(_) => {}
                    Typed::Interrupt => aside!("Ctrl-D leaves."),
                    Typed::End => break,
                }
            }
            Ok(status)
        })
        .await
    }

    /// With no server, the turns that an earlier command left unfinished are this one's work.
    async fn carry_on(&self, session: &mut Session, out: Out) -> Result<()> {
        if !session.has_own_server() {
            return Ok(());
        }
        let Setting { conversation, place, .. } = &self.setting;
        let conversation = conversation.clone().or_else(|| place.conversation()).unwrap_or_default();
        let request = ListTurnsRequest { conversation, before: 0, limit: limits::TURNS_PER_PAGE as u32 };
        let page = session.persist(async |client| Ok(client.turns().list(request.clone()).await?)).await?;
        let is_left = |turn: &Turn| {
            let has_ended =
                matches!(turn.state(), TurnState::Completed | TurnState::Failed | TurnState::Cancelled);
            !has_ended && !turn.held && turn.endpoint == EndpointId::HOST.to_string()
        };
        for turn in page.into_inner().turns.into_iter().rev().filter(is_left) {
            aside!("Carrying on with message {}: {}", turn.number, safe::text(&turn.text));
            follow(session, out, turn).await?;
            aside!();
        }
        Ok(())
    }

    async fn say(
        &self,
        session: &mut Session,
        out: Out,
        text: String,
        attached: Vec<String>,
    ) -> Result<ExitCode> {
        let status = match submit(session, text, attached, None, &self.setting).await {
            Ok(turn) => follow(session, out, turn).await?,
            // One refused message does not end the conversation.
            Err(refusal) if refusal.is::<Status>() && !client::is_disconnect(&refusal) => {
                aside!("Not sent: {}.", safe::text(&client::explain(&refusal)));
                ExitCode::FAILURE
            }
            Err(error) => return Err(error),
        };
        if out.is_interactive() {
            aside!();
        }
        Ok(status)
    }
}

async fn add_file(session: &mut Session, path: &str, attached: &mut Vec<String>) -> Result<()> {
    anyhow::ensure!(attached.len() < limits::ATTACHMENTS_PER_TURN, Refusal::TooManyAttachments);
    attached.push(attach::upload(session, &attach::pasted_path(path)).await?);
    aside!("It goes with your next message.");
    Ok(())
}

async fn greet(session: &mut Session) -> Result<()> {
    let status = session.persist(async |client| Ok(client.status().await?)).await?;
    aside!("cos {}. Ctrl-C cancels a turn, and Ctrl-D leaves.", status.version);
    show::status::remarks(&status).iter().for_each(|remark| aside!("{}", safe::text(remark)));
    aside!();
    Ok(())
}
